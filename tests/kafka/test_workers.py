import itertools
import signal
import time
from contextlib import closing, suppress

import msgspec
import pytest
from confluent_kafka import Consumer

from tests.kafka.broker import PARTITIONS
from tests.kafka.traffic import MODELS, assert_same_auc, counts_of, give, traffic
from tests.kafka.workers import Worker
from tests.support.processes import eventually
from tests.support.stepped import Stepped

# Each rebalance of the mock takes a session. With one of 2.5 s, it at times never ends.
CLIENT = {"session.timeout.ms": 4000, "heartbeat.interval.ms": 200}


class Cluster:
    def __init__(self, broker, folder, settings):
        self.broker, self._folder, self.workers = broker, folder, []
        self.topics = [broker.topic("predictions"), broker.topic("labels")]
        self.group, self.single = broker.name("monitor"), Stepped(settings)
        self.results = broker.topic("results")
        kafka = {"brokers": broker.address, "topics": self.topics, "group": self.group}
        self.config = f"""{settings}
sources: [{{kafka: {kafka | {"client": CLIENT}}}}]
workers: {{results: {self.results}, partitions: 4}}
"""

    def start_worker(self):
        folder = self._folder / f"worker-{len(self.workers)}"
        self.workers.append(Worker(self.broker, self.config, folder))
        return self.workers[-1]

    def send(self, predictions, labels):
        for topic, events in zip(self.topics, (predictions, labels), strict=True):
            self.broker.send(topic, events)
            give(self.single, events)

    def wait_until_same(self, server):
        expected = counts_of(self.single.scrape())
        with suppress(AssertionError):  # the next line shows the difference
            eventually(lambda: counts_of(server.scrape()) == expected, 120)
        assert counts_of(server.scrape()) == expected, [worker.log for worker in self.workers]

    def wait_for_a_batch(self):
        before = self.broker.ends(f"{self.group}-by-id")
        eventually(lambda: self.broker.ends(f"{self.group}-by-id") != before)

    def wait_until_evicted(self):
        """Another member gets all the partitions only once the group has dropped its worker."""
        settings = {"bootstrap.servers": self.broker.address, "group.id": self.group, **CLIENT}
        assigned = []
        with closing(Consumer(settings | {"enable.auto.commit": False})) as member:
            member.subscribe(self.topics[:1], on_assign=lambda _, found: assigned.extend(found))
            eventually(lambda: member.poll(0) is None and len(assigned) >= PARTITIONS)


@pytest.fixture
def cluster(broker, tmp_path):
    made = []
    yield lambda settings: made.append(Cluster(broker, tmp_path, settings)) or made[-1]
    for worker in made[0].workers:
        worker.kill()
        print(worker.log)
        assert "Traceback" not in worker.log


def test_two_workers_one_killed_and_a_third_joining_count_as_one_process_does(cluster, serve):
    cluster = cluster(MODELS)
    first, second = cluster.start_worker(), cluster.start_worker()
    server = serve(config=cluster.config + "state_dir: state")
    eventually(lambda: first.stores() and second.stores(), 120)
    corrections, late, starts = [], [], itertools.count(0, 300)

    def send_more():
        """Half of the labels come a round later, so that they need what was saved."""
        start = next(starts)
        predictions, labels, corrected = traffic(range(start, start + 300), seed=start)
        cluster.send(predictions, labels[::2] + late)
        late[:] = labels[1::2]
        corrections.extend(corrected)
        cluster.wait_for_a_batch()

    for _ in range(6):
        send_more()
    eventually(lambda: send_more() or sum(server.scrape().values("classifier_outcomes_total")))
    first.kill()
    for _ in range(4):
        send_more()
    server.kill()
    server = serve(config=cluster.config + "state_dir: state")
    cluster.wait_until_same(server)

    third = cluster.start_worker()
    for _ in range(4):
        send_more()
    eventually(third.stores, 120)
    cluster.send([], late)
    cluster.wait_until_same(server)
    cluster.send([], corrections)
    cluster.wait_until_same(server)

    for worker in second, third:  # together, so that neither waits for a rebalance
        worker.process.terminate()
    assert [second.process.wait(60), third.process.wait(60)] == [0, 0]
    results = cluster.results
    written = sum(end for _, end in cluster.broker.ends(results))
    eventually(lambda: cluster.broker.committed(f"{cluster.group}-serve", results) == written)
    assert counts_of(server.scrape()) == counts_of(cluster.single.scrape())
    assert_same_auc(server.scrape(), cluster.single.scrape())


def test_a_worker_frozen_past_the_wait_routes_the_labels_before_it_ends_any(cluster, serve):
    cluster = cluster("windows: [all]\nlabel_wait: 6s\nunlabeled: negative")
    worker, server = cluster.start_worker(), serve(config=cluster.config)
    cluster.send([{"id": n, "score": n % 4 / 4} for n in range(120)], [])
    eventually(lambda: cluster.broker.committed(cluster.group, cluster.topics[0]) == 120, 120)
    worker.process.send_signal(signal.SIGSTOP)
    waits_are_over = time.monotonic() + 7
    cluster.send([], [{"id": n, "label": 1} for n in range(-1, 100)])
    cluster.wait_until_evicted()
    eventually(lambda: time.monotonic() > waits_are_over)
    worker.process.send_signal(signal.SIGCONT)
    cluster.single.wait(7)
    cluster.wait_until_same(server)
    outcomes = ("true_positive", "false_negative", "false_positive", "true_negative")
    found = [server.scrape().value("classifier_outcomes_total", outcome=o) for o in outcomes]
    assert found == [50, 50, 10, 10]


def test_a_worker_stops_at_a_batch_of_a_newer_version_and_leaves_it_in_the_topic(cluster):
    cluster = cluster("")
    by_id = f"{cluster.group}-by-id"
    cluster.broker.create(by_id)
    cluster.broker.send(by_id, [msgspec.msgpack.encode({"version": 3})], partition=0, key=b"j")
    worker = cluster.start_worker()
    assert worker.process.wait(120) == 2
    assert f"the message at offset 0 of {by_id}[0] is of version 3" in worker.log
    assert cluster.broker.committed(cluster.group, by_id, [0]) == 0
