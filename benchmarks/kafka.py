"""The Kafka source beside a consumer loop with river, and what workers join and store.

The broker is librdkafka's mock, in this process, unless KAFKA_BROKERS names a real one.
"""

import random
import signal
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from itertools import count

import polars as pl
from confluent_kafka import Consumer, Message, TopicPartition
from rocksdict import Options, Rdict

from benchmarks.baselines import RiverLoop
from benchmarks.rig import fresh_monitor, medians, rates, scratch, show
from benchmarks.traffic import as_lines, known_counts, labeled_events, shown_counts
from tests.kafka.broker import PARTITIONS, Broker
from tests.kafka.workers import Worker
from tests.support.processes import eventually

EVENTS, TOPICS = 1_500_000, 15  # the mock holds about 5 MB in a partition
LOOP_EVENTS = 200_000
PAIRS = 50_000
_WARM_UP = 1000  # pairs
_WORKER_RUNS = 7  # each takes two seconds, of which waiting for a fetch is a varying part


def source():
    events = labeled_events(EVENTS)
    with closing(Broker()) as broker, scratch() as folder:
        topics, config = [broker.topic("events") for _ in range(TOPICS)], folder / "monitor.yaml"
        for topic, some in zip(topics, events.iter_slices(EVENTS // TOPICS), strict=True):
            broker.send(topic, as_lines(some).splitlines())
        broker.assert_nothing_dropped()

        def measure():
            config.write_text("")
            kafka = {"brokers": broker.address, "topics": topics, "group": broker.name("bench")}
            with fresh_monitor("--config", config) as monitor:
                config.write_text(f"sources: [{{kafka: {kafka}}}]")
                began = time.perf_counter()
                monitor.process.send_signal(signal.SIGHUP)  # so that starting up is not timed
                _wait_for(monitor, known_counts(events))
                return EVENTS / (time.perf_counter() - began), _loop_rate(broker, topics)

        ours, loop = medians(measure)
    show("Kafka source, 4 segments", rates(ours, loop), ours / loop, at_least=1.5)


def _loop_rate(broker, topics):
    """With batched reads and the monitor's fetch setting, timed from its first messages."""
    settings = {"bootstrap.servers": broker.address, "fetch.queue.backoff.ms": 10}
    with closing(Consumer(settings | {"group.id": "loop", "enable.auto.commit": False})) as reader:
        reader.assign([TopicPartition(t, n, 0) for t in topics for n in range(PARTITIONS)])
        reader.consume(1000, 60)
        loop, taken, began = RiverLoop(), 0, time.perf_counter()
        while taken < LOOP_EVENTS:
            messages = reader.consume(1000, 1)
            loop.take(map(bytes.decode, map(Message.value, messages)))
            taken += len(messages)
        return taken / (time.perf_counter() - began)


def _wait_for(monitor, counts, every=0.3):
    deadline = time.monotonic() + 300
    while (shown := shown_counts(monitor)).sum() < counts.sum():
        assert time.monotonic() < deadline, monitor.log
        time.sleep(every)  # a scrape is work for the monitor too
    assert (shown == counts).all()


class _WorkerGroup:
    """Workers with stored state, and the monitor that shows their results."""

    def __init__(self, stack, size):
        self._broker = broker = stack.enter_context(closing(Broker()))
        folder = stack.enter_context(scratch())
        self._topics = [broker.topic("predictions"), broker.topic("labels")]
        client = {"session.timeout.ms": 10_000}
        kafka = {"brokers": broker.address, "topics": self._topics, "client": client}
        (config := folder / "monitor.yaml").write_text(
            "segments: [region]\n"
            f"sources: [{{kafka: {kafka | {'group': broker.name('bench')}}}}]\n"
            f"workers: {{results: {broker.topic('results')}, partitions: {PARTITIONS}}}\n"
        )
        self._workers = [
            Worker(broker, config.read_text(), folder / str(n), hurried=False) for n in range(size)
        ]
        for worker in self._workers:
            stack.callback(worker.kill)
        self._monitor = stack.enter_context(fresh_monitor("--config", config))
        self._seeds, self._counts = count(1), 0
        eventually(lambda: all(worker.stores() for worker in self._workers), 120)
        self.join(_WARM_UP)

    def join(self, pairs):
        """Messages a second, from a backlog of predictions and labels to the monitor's counts."""
        events = self._events(pairs)
        labels = events.select("id", "model", "label").sample(fraction=1, shuffle=True, seed=1)
        self._counts += known_counts(events)
        self._backlog(events.drop("label"), labels)
        began = time.perf_counter()
        _wait_for(self._monitor, self._counts, every=0.1)
        return 2 * pairs / (time.perf_counter() - began)

    def hold(self, predictions):
        self._backlog(self._events(predictions).drop("label"))
        pending = "classifier_pending_predictions"
        eventually(lambda: self._monitor.scrape().value(pending) == predictions, 300)

    def stored_bytes(self):
        """Stops the workers, and measures their stores once compacted."""
        stores = [store for worker in self._workers for store in worker.stores()]
        assert not any(worker.stop() for worker in self._workers)
        for store in stores:
            with closing(Rdict(str(store), Options(raw_mode=True))) as database:
                database.flush()
                database.compact_range(None, None)
        return sum(table.stat().st_size for store in stores for table in store.glob("*.sst"))

    def _events(self, rows):
        pick = random.Random(seed := next(self._seeds))
        ids = [str(uuid.UUID(int=pick.getrandbits(128))) for _ in range(rows)]
        return labeled_events(rows, seed=seed).drop("timestamp").with_columns(id=pl.Series(ids))

    def _backlog(self, *frames):
        values = [as_lines(frame).splitlines() for frame in frames]
        self._signal(signal.SIGSTOP)
        for topic, some in zip(self._topics, values, strict=False):
            self._broker.send(topic, some)
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        for worker in self._workers:
            worker.process.send_signal(number)


@contextmanager
def _cluster(size):
    with ExitStack() as stack:
        yield _WorkerGroup(stack, size)


def workers():
    with _cluster(2) as cluster:
        (two,) = medians(lambda: [cluster.join(PAIRS)], _WORKER_RUNS)
    with _cluster(1) as cluster:
        (one,) = medians(lambda: [cluster.join(PAIRS)], _WORKER_RUNS)
        labeled = cluster.stored_bytes() / (_WORKER_RUNS * PAIRS + _WARM_UP)
    with _cluster(1) as cluster:
        cluster.hold(PAIRS)
        pending = (cluster.stored_bytes() - labeled * _WARM_UP) / PAIRS
    show("Messages joined, two workers and one", rates(two, one), two / one)
    show("A worker's state for an id", "a pending prediction", pending, unit=" B")
    show("", "once it has its label", labeled, unit=" B")


def main():
    source()
    workers()
