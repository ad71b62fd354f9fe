"""When the source says that it has caught up."""

import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager

from prometheus_client import CollectorRegistry

from monitor.config.loading import config_of
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.kafka.health import KafkaMetrics
from monitor.inputs.sources.kafka.messages import EventMessages
from monitor.inputs.sources.kafka.offsets import EndOffsets
from monitor.inputs.sources.kafka.topics import Topics
from monitor.inputs.sources.kafka.watermark import TopicsWatermark
from tests.kafka import raw
from tests.kafka.broker import value_of
from tests.support.processes import eventually

HIT = {"label": 1, "score": 0.9}


class Received:
    def __init__(self):
        self.rows, self.positions = 0, {}
        self.watermarks, self.outages = [], []  # with the rows delivered until then

    def __call__(self, delivery):
        self.rows += delivery.batch.accepted
        self.positions |= delivery.positions
        if delivery.read_through is not None:
            self.watermarks.append((delivery.read_through, self.rows))
        if delivery.unreachable:
            self.outages.append(self.rows)
        (stored := Future()).set_result(None)
        return stored


@contextmanager
def reading(broker, topics, positions=None):
    config = config_of({"sources": [{"kafka": {"brokers": broker.address, "topics": topics}}]})
    (source,), received, stop = config.sources, Received(), threading.Event()
    unpack = EventMessages(mapping_of(config, source), list).unpack
    run = Topics(source.kafka, unpack, KafkaMetrics(CollectorRegistry())).run
    thread = threading.Thread(target=run, args=(received, positions or {}, stop))
    thread.start()
    try:
        yield received
    finally:
        stop.set()
        thread.join()


def test_each_watermark_follows_all_that_was_written_before_it_under_steady_traffic(broker):
    topics = [broker.topic("events"), broker.topic("empty")]
    broker.send(topics[0], [HIT] * 20_000)
    written = [(time.monotonic(), 20_000)]

    def send_more():
        broker.send(topics[0], [HIT] * 8)
        written.append((time.monotonic(), written[-1][1] + 8))

    with reading(broker, topics) as received:
        eventually(lambda: send_more() or len(received.watermarks) >= 3, 20)
    for watermark, rows in received.watermarks:
        assert rows >= max(count for at, count in written if at <= watermark)
    assert not received.outages


def test_it_catches_up_with_partitions_that_end_in_a_transaction_marker_or_a_gap(mock):
    topic = mock.topic("events")
    mock.send(topic, [HIT] * 2, partition=0)
    raw.append(mock.address, topic, 0, raw.commit_marker())
    raw.append(mock.address, topic, 1, raw.commit_marker())
    raw.append(mock.address, topic, 2, raw.compacted(value_of(HIT), removed=3))
    assert [end for _, end in mock.ends(topic)] == [3, 1, 4, 0]
    with reading(mock, [topic]) as received:
        assert eventually(lambda: received.watermarks, 20)[0][1] == 3
    assert [offset for _, offset in sorted(received.positions.items())] == [3, 1, 4, 0]


def test_a_stored_offset_beyond_the_end_of_a_recreated_topic_is_not_taken_as_caught_up(broker):
    topic = broker.topic("events")
    broker.send(topic, [HIT] * 8)
    with reading(broker, [topic]) as received:
        eventually(lambda: received.watermarks)
    with reading(broker, [topic], dict.fromkeys(received.positions, 50)) as received:
        assert eventually(lambda: received.watermarks)[0][1] == 8


def test_a_missing_topic_is_unreachable_after_the_others_backlog_until_it_is_created(broker):
    present, missing = broker.topic("events"), broker.name("missing")
    broker.send(present, [HIT] * 5000)
    with reading(broker, [missing, present]) as received:
        eventually(lambda: received.outages, 20)
        created_at = time.monotonic()
        broker.create(missing)
        eventually(lambda: received.watermarks)
    assert received.outages == [5000]
    assert received.watermarks[0][0] > created_at - 1  # it may have been asking just then


def test_a_partition_that_fails_midway_is_no_longer_waited_for_and_an_outage_is_told_once():
    watermark, good, bad = TopicsWatermark(received := Received()), ("good", 0), ("bad", 0)
    watermark.note(EndOffsets("", {good: 5, bad: 5}, {}), asked_at=1)
    watermark.note(EndOffsets("", {good: 6}, {"bad": "no leader"}), asked_at=2)
    watermark.advance({good: 4})
    assert received.outages == []
    for asked_at in (3, 4):
        watermark.advance({good: 6})
        watermark.note(EndOffsets("", {good: 6}, {"bad": "no leader"}), asked_at)
    watermark.advance({good: 6})
    assert (received.outages, received.watermarks) == ([0], [])
    watermark.note(EndOffsets("", {good: 6, bad: 5}, {}), asked_at=5)
    watermark.advance({good: 6, bad: 5})
    watermark.abandon()
    assert (received.outages, received.watermarks) == ([0, 0], [(5, 0)])


def test_a_broker_that_goes_away_is_told_as_unreachable(mock, monkeypatch):
    monkeypatch.setattr("monitor.inputs.sources.kafka.offsets.REQUEST_TIMEOUT", 1)
    with reading(mock, [mock.topic("events")]) as received:
        eventually(lambda: received.watermarks)
        mock.close()
        gone_at = time.monotonic()
        eventually(lambda: received.outages)
    assert received.watermarks[-1][0] < gone_at
