import threading
from types import SimpleNamespace

import pytest

from monitor.app.service import health
from monitor.app.service.writer import Writer
from monitor.events.batch import Batch
from monitor.inputs.sources.base import Delivery
from tests.support.stepped import TP, Stepped


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100)
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def test_a_sources_lag_is_the_age_of_its_watermark(clock):
    lags, rows = health.SourceLags(), Stepped().delivery_of(TP)

    def shown():
        return {s.labels["source"]: s.value for s in next(lags.collect()).samples}

    lags.expect(["files", "topic"])
    clock.now = 130
    assert shown() == {"files": 30, "topic": 30}
    lags.note("files", rows)
    lags.note("files", Delivery("", Batch(), read_through=129))
    clock.now = 133
    lags.expect(["files"])
    assert shown() == {"files": 4}


def test_the_queues_depth_is_what_the_writer_has_yet_to_take():
    monitor = Stepped()
    writer = Writer(monitor.durable, send=lambda entries: None)
    stored = [writer.deliver(monitor.delivery_of(TP)) for _ in range(2)]
    assert writer.queue_depth == 2
    threading.Thread(target=writer.run).start()
    try:
        assert [each.result(60).accepted for each in stored] == [1, 1]
        assert writer.queue_depth == 0
    finally:
        writer.stop()
        writer.finished.result(60)
