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
    assert not lags.is_catching_up
    lags.note("files", rows)
    assert lags.is_catching_up
    lags.note("files", Delivery("", Batch(), read_through=129))
    clock.now = 133
    lags.expect(["files"])
    assert shown() == {"files": 4}
    assert not lags.is_catching_up


def test_catching_up_ends_as_soon_as_each_late_source_is_read_to_its_end(clock):
    lags, rows = health.SourceLags(), Stepped().delivery_of(TP)
    lags.expect(["files", "topic"])
    clock.now = 130
    for name in "files", "topic":
        lags.note(name, rows)
    lags.note("files", Delivery("", Batch(), read_through=130))
    lags.note("topic", Delivery("", Batch(), read_through=110))
    assert lags.is_catching_up
    lags.note("topic", Delivery("", Batch(), read_through=130))
    lags.note("topic", rows)
    assert not lags.is_catching_up


def test_a_late_source_that_stops_bringing_rows_is_no_longer_catching_up(clock):
    lags = health.SourceLags()
    lags.expect(["topic"])
    clock.now = 130
    lags.note("topic", Stepped().delivery_of(TP))
    assert lags.is_catching_up
    clock.now = 133
    assert not lags.is_catching_up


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
