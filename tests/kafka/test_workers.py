import itertools
import signal
import time

import pytest

from tests.kafka.traffic import MODELS, assert_same_auc, counts_of, give, traffic
from tests.kafka.workers import Worker
from tests.support.processes import eventually
from tests.support.stepped import Stepped


class Cluster:
    def __init__(self, broker, folder, settings):
        self.broker, self._folder, self.workers = broker, folder, []
        self.topics = [broker.topic("predictions"), broker.topic("labels")]
        self.group, self.single = broker.name("monitor"), Stepped(settings)
        self.results = broker.topic("results")
        client = {"session.timeout.ms": 6000, "heartbeat.interval.ms": 500}
        kafka = {"brokers": broker.address, "topics": self.topics, "group": self.group}
        self.config = f"""{settings}
sources: [{{kafka: {kafka | {"client": client}}}}]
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
        expected, deadline = counts_of(self.single.scrape()), time.monotonic() + 120
        while (found := counts_of(server.scrape())) != expected and time.monotonic() < deadline:
            time.sleep(0.3)
        assert found == expected, [worker.log for worker in self.workers]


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
        time.sleep(0.25)

    for _ in range(14):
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

    assert [second.stop(), third.stop()] == [0, 0]
    results = cluster.results
    written = sum(end for _, end in cluster.broker.ends(results))
    eventually(lambda: cluster.broker.committed(f"{cluster.group}-serve", results) == written)
    assert counts_of(server.scrape()) == counts_of(cluster.single.scrape())
    assert_same_auc(server.scrape(), cluster.single.scrape())


def test_waits_end_on_quiet_keys_and_a_worker_that_was_frozen_goes_on(cluster, serve):
    cluster = cluster("windows: [all]\nlabel_wait: 2s\nunlabeled: negative")
    worker, server = cluster.start_worker(), serve(config=cluster.config)
    for ids in (range(40), range(100, 140)):
        cluster.send([{"id": n, "score": n % 4 / 4} for n in ids], [{"id": -ids[1], "label": 1}])
        cluster.single.wait(3)
        cluster.wait_until_same(server)
        if ids[0] == 0:
            worker.process.send_signal(signal.SIGSTOP)
            time.sleep(8)  # longer than its session
            worker.process.send_signal(signal.SIGCONT)
    assert server.scrape().value("classifier_assumed_negative_total") == 80
