import socket
import threading
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from monitor.app.service.service import Service
from monitor.app.service.sources import SourceRunner
from monitor.config.loading import config_of
from tests.support.in_process import in_process
from tests.support.processes import Scrape, eventually
from tests.support.stepped import Stepped

HIT, MISS = {"label": 1, "score": 0.9}, {"label": 1, "score": 0.1}


def config_for(address, topics, group="monitor", client=None, **settings):
    kafka = {"brokers": address, "topics": topics, "group": group, "client": client or {}}
    return config_of({"sources": [{"kafka": kafka}], **settings})


@contextmanager
def running(config):
    service = Service(config)
    service.start()
    try:
        yield service
    finally:
        service.stop()
    assert not service.failure.done(), service.failure.exception()


def scrape(service):
    return Scrape(generate_latest(service.registry).decode())


def counted(service):
    models = service.writer.snapshot().result().models.values()
    return sum(model.feed.count("labeled", name) for model in models for name in "01")


def outcomes(server):
    return sum(server.scrape().values("classifier_outcomes_total"))


def test_every_message_counts_once_after_kill_9(broker, serve):
    topics, group = [broker.topic("predictions"), broker.topic("labels")], broker.name("monitor")
    config = f"""
        state_dir: state
        sources: [{{kafka: {{brokers: "{broker.address}", topics: {topics}, group: {group}}}}}]
    """
    rounds, size = 0, 100

    def produce():
        nonlocal rounds
        ids, rounds = range(rounds * size, (rounds + 1) * size), rounds + 1
        broker.send(topics[0], [*({"id": n, "score": n % 4 / 4} for n in ids), b"{", None])
        broker.send(topics[1], [{"id": n, "label": 1} for n in reversed(ids)])

    server = serve(config=config)
    # A commit follows a poll, so by then it has read more than it has stored.
    eventually(lambda: produce() or broker.committed(group, topics[0]))
    server.kill()
    produce()
    server = serve(config=config)
    produce()
    eventually(lambda: broker.committed(group, topics[0]) == rounds * (size + 2))
    eventually(lambda: broker.committed(group, topics[1]) == rounds * size)
    found = server.scrape()
    assert found.value("classifier_outcomes_total", outcome="true_positive") == rounds * size / 2
    assert found.value("classifier_outcomes_total", outcome="false_negative") == rounds * size / 2
    assert set(found.values("classifier_duplicates_total")) == {0}
    assert found.value("classifier_rejected_events_total", reason="malformed") == 2 * rounds
    eventually(lambda: server.scrape().values("classifier_kafka_lag_messages") == [0] * 8)
    assert found.values("classifier_kafka_up") == [1, 1]
    assert server.stop() == 0


@pytest.mark.parametrize("clock", ["arrival", "event"])
def test_labels_written_during_downtime_count_before_any_wait_ends(
    clock, broker, tmp_path, monkeypatch
):
    monkeypatch.setattr("monitor.app.service.watermarks._LONGEST_RETRY", 0)  # for HTTP senders
    config = f"windows: [all]\nlabel_wait: 10m\nunlabeled: negative\nclock: {clock}\n"
    an_hour_ago, topic = int(time.time()) - 3600, broker.topic("labels")
    before = Stepped(config, tmp_path / "state", seconds=an_hour_ago)
    before.send(*({"id": n, "score": n % 4 / 4, "timestamp": an_hour_ago} for n in range(120)))
    before.store.close()
    broker.send(topic, [{"id": n, "label": 1, "timestamp": an_hour_ago + 60} for n in range(100)])

    kafka = {"brokers": broker.address, "topics": topic, "group": broker.name("monitor")}
    config += f"state_dir: {tmp_path / 'state'}\nsources: [{{kafka: {kafka}}}]"
    with in_process(config) as server:
        eventually(lambda: outcomes(server) == 120)
        kinds = ("true_positive", "false_negative", "false_positive", "true_negative")
        found = [server.scrape().value("classifier_outcomes_total", outcome=kind) for kind in kinds]
    assert found == [50, 50, 10, 10]


def test_offsets_reach_kafka_only_once_they_are_stored_and_lag_shows_meanwhile(broker):
    topic, group = broker.topic("events"), broker.name("monitor")
    broker.send(topic, [HIT] * 1000, partition=0)
    futures, registry, room = [], CollectorRegistry(), threading.Event()

    def deliver(delivery, _source):
        futures.append((Future(), delivery.batch.accepted))
        if sum(rows for _, rows in futures) > 100:  # the first batch is of 100
            room.wait()
        return futures[-1][0]

    def lag():
        found = Scrape(generate_latest(registry).decode())
        return found.value("classifier_kafka_lag_messages", partition="0")

    sources = SourceRunner(deliver, print, (), registry)
    sources.start(sources.sources_of(config_for(broker.address, topic, group)), {})
    try:
        eventually(lambda: sum(rows for _, rows in futures) > 100)
        assert 900 <= lag() < 1000
        room.set()
        eventually(lambda: lag() == 0)
        assert broker.committed(group, topic) == 0
        for future, _ in futures:
            future.set_result(None)
        eventually(lambda: broker.committed(group, topic) == 1000)
    finally:
        room.set()
        sources.stop()


def test_stored_offsets_win_over_the_groups_which_serve_a_monitor_without_state(broker, tmp_path):
    topic, group = broker.topic("events"), broker.name("monitor")
    broker.send(topic, [HIT] * 10)
    with running(config_for(broker.address, topic, group, state_dir=tmp_path)) as service:
        eventually(lambda: counted(service) == 10)
    broker.send(topic, [MISS] * 5)
    with running(config_for(broker.address, topic, group)) as service:
        eventually(lambda: broker.committed(group, topic) == 15)
        assert counted(service) == 5
    with running(config_for(broker.address, topic, group, state_dir=tmp_path)) as service:
        eventually(lambda: counted(service) == 15)


def test_a_rejected_message_is_shown_by_its_partition_and_offset(broker):
    topic = broker.topic("events")
    broker.send(topic, [HIT, HIT, None, HIT | {"timestamp": "2999-01-01"}, HIT], partition=2)
    with running(config_for(broker.address, topic, max_future="5m")) as service:
        eventually(lambda: counted(service) == 3)
        rows = service.writer.snapshot().result().recent_rejections
    assert [(row.source, row.line, row.reason) for row in rows] == [
        (f"{topic}[2]", 2, "malformed"),
        (f"{topic}[2]", 3, "future_timestamp"),
    ]


def test_it_can_start_at_the_end_and_a_reload_neither_skips_nor_repeats(broker):
    old, new = broker.topic("old"), broker.topic("new")
    broker.send(old, [MISS] * 7)
    latest = {"auto.offset.reset": "latest"}
    with running(config_for(broker.address, [old, new], client=latest)) as service:
        eventually(lambda: scrape(service).values("classifier_kafka_up") == [1, 1])
        broker.send(old, [HIT] * 3)
        service.reload(lambda: config_for(broker.address, old, client=latest))
        broker.send(old, [HIT] * 2)
        eventually(lambda: broker.committed("monitor", old) == 12)
        assert counted(service) == 5
        assert scrape(service).values("classifier_kafka_up") == [1]


def test_messages_lost_to_retention_are_reported_and_the_rest_is_read(mock, tmp_path, caplog):
    topic = mock.topic("events")
    config = config_for(mock.address, topic, state_dir=tmp_path)
    mock.send(topic, [HIT] * 10, partition=0)
    with running(config) as service:
        eventually(lambda: counted(service) == 10)
    mock.send(topic, [HIT | {"padding": "x" * 10_000}] * 800, partition=0)
    first, end = mock.ends(topic)[0]
    assert first > 10
    with running(config) as service:
        eventually(lambda: counted(service) == 10 + end - first)
        assert scrape(service).value("classifier_kafka_lost_messages_total") == first - 10
    assert f"lost {first - 10} messages of {topic}[0]" in caplog.text


class Gate:
    """A loopback port that refuses connections until it is opened to the broker."""

    def __init__(self):
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._socket.getsockname()[1]}"

    def open_to(self, address):
        host, port = address.split(":")
        self._socket.listen()

        def pump(source, target):
            with suppress(OSError), source:
                while data := source.recv(65536):
                    target.sendall(data)

        def accept():
            with suppress(OSError):
                while True:
                    pair = self._socket.accept()[0], socket.create_connection((host, int(port)))
                    for ends in (pair, pair[::-1]):
                        threading.Thread(target=pump, args=ends, daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def close(self):
        self._socket.close()


def test_a_broker_that_is_down_shows_and_is_retried_while_the_rest_serves(mock, serve):
    topic = mock.topic("events")
    mock.send(topic, [HIT] * 8)
    with closing(Gate()) as gate:
        config = f"""
            sources:
              - kafka:
                  brokers: {gate.address}
                  topics: {topic}
                  client: {{sasl.password: "${{PASSWORD}}"}}
        """
        server = serve(config=config, env={"PASSWORD": "hunter2"})
        eventually(lambda: "Connection refused" in server.log)
        assert f"cannot read topic {topic} from {gate.address}" in server.log
        assert server.scrape().value("classifier_kafka_up") == 0
        assert server.post([MISS]).status_code == 200

        gate.open_to(mock.address)
        eventually(lambda: outcomes(server) == 9)
        assert server.scrape().value("classifier_kafka_up") == 1

        mock.close()
        eventually(lambda: server.scrape().value("classifier_kafka_up") == 0)
        assert server.scrape().values("classifier_kafka_lag_messages") == []
        assert "hunter2" not in server.log + server.scrape().text
        assert server.stop() == 0
    assert "Traceback" not in server.log


def test_client_settings_reach_librdkafka(mock, tmp_path, caplog):
    tls = {"security.protocol": "ssl", "ssl.ca.location": str(tmp_path / "missing.pem")}
    with running(config_for(mock.address, "events", client=tls)):
        eventually(lambda: "ssl.ca.location failed" in caplog.text)
