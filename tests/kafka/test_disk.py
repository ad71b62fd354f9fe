"""A worker whose disk has outlived its topics, or the changelog's tombstones."""

import os
import time

from monitor.app.cluster.disk import drop_stale
from tests.kafka.broker import Broker
from tests.kafka.workers import Worker
from tests.support.processes import Scrape, eventually

CONFIG = """
sources: [{kafka: {brokers: "%s", topics: events, group: g,
  client: {session.timeout.ms: 4000, heartbeat.interval.ms: 200}}}]
workers: {results: results, partitions: 4}
"""


def test_a_kept_disk_and_new_topics(mock, tmp_path):
    def run(broker, folder, events):
        broker.send(broker.create("events"), events)
        worker = Worker(broker, CONFIG % broker.address + "\n", tmp_path / folder)
        try:
            eventually(lambda: broker.committed("g", "events") == len(events))
            eventually(lambda: sum(end for _, end in broker.ends("results")))
            eventually(lambda: all(end for _, end in broker.ends("changelog__g--g-by-id--default")))
            assert worker.get("/-/ready").is_success
            scrape = Scrape(worker.get("/metrics").text)
            assert scrape.value("classifier_worker_partitions") == 4
        finally:
            status = worker.stop()
        assert status == 0, worker.log
        return worker

    run(mock, "kept", [{"id": n, "score": 0.9} for n in range(400)])
    new = Broker(address=None)
    try:
        # Another worker has begun the new changelog.
        changelog = "changelog__g--g-by-id--default"
        headers = {"__column_family__": "default", "__processed_tp_offsets__": '{"g-by-id": 0}'}
        new.send(new.create(changelog), [None] * 4, key=b"j|gone", headers=headers)
        worker = run(new, "kept", [{"label": 1, "score": 0.9}])
        assert worker.log.count("belongs to topics that have been replaced") == 1
    finally:
        new.close()


def test_a_copy_that_may_have_missed_a_tombstone_is_dropped(tmp_path):
    for partition, days in enumerate([1, 4, 4]):
        (folder := tmp_path / str(partition)).mkdir()
        (folder / "LOG").touch()
        for path in folder / "LOG", folder:
            os.utime(path, (time.time() - days * 86_400,) * 2)
    drop_stale(tmp_path, in_use=[2], tombstone_seconds=7 * 86_400)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0", "2"]
