import pytest

from monitor.counts.breakdown import Breakdown
from monitor.engine.driver import Driver
from tests.end_to_end.test_catching_up import backfilled
from tests.support.stepped import FN, START, TP, Stepped

CONFIG = "{windows: [1h, all], alerts: [{name: Low, metric: recall, window: all, below: 0.1}]}"


@pytest.mark.parametrize("stored", [True, False])
def test_a_batch_that_raises_is_rejected_whole_and_its_neighbours_count_once(
    tmp_path, monkeypatch, caplog, stored
):
    add = Breakdown.add

    def fail_on_one_score(breakdown, batch):
        add(breakdown, batch)
        if 0.666 in batch.outcomes.values[0]:
            raise ZeroDivisionError

    monkeypatch.setattr(Breakdown, "add", fail_on_one_score)
    monitor = Stepped(CONFIG, tmp_path if stored else None)
    monitor.send(TP, {"id": 1, "score": 0.9})
    monitor.durable.take(monitor.delivery_of(FN, {"id": 2, "score": 0.9}))  # not yet committed
    receipt = monitor.send(TP | {"score": 0.666}, {"id": 1, "label": 0})
    monitor.send({"id": 1, "label": 1}, {"id": 2, "label": 1})

    assert (receipt.accepted, receipt.rejected) == (0, 2)
    assert monitor.status()["rejected"] == {"internal_error": 2}
    assert monitor.counts("1h") == monitor.counts("all") == (3, 0, 1, 0)
    assert monitor.feed()["corrections"] == 0
    assert "test line 1 to test line 2" in caplog.text
    assert "ZeroDivisionError" in caplog.text


def test_a_wait_whose_end_raises_is_quarantined_and_time_goes_on(monkeypatch):
    add = Breakdown.add

    def fail_on_assumed_negatives(breakdown, batch):
        add(breakdown, batch)
        if breakdown.schema.summarizers["scores 1:"].labeled and not batch.outcomes.labeled.all():
            raise ZeroDivisionError

    monkeypatch.setattr(Breakdown, "add", fail_on_assumed_negatives)
    monitor = Stepped(CONFIG[:-1] + ", label_wait: 1m, unlabeled: negative}")
    monitor.send({"id": 1, "score": 0.1})
    monitor.seconds += 120
    assert monitor.send(TP).accepted == 1
    assert (monitor.counts(), monitor.status()["rejected"]) == ((1, 0, 0, 0), {"internal_error": 1})


def fail(*_):
    raise ZeroDivisionError


def test_a_backfill_starts_again_without_a_batch_that_raises(monkeypatch):
    monkeypatch.setattr(Breakdown, "add", fail)
    backfilled(monitor := Stepped(CONFIG), TP | {"timestamp": START - 60})
    assert monitor.status()["rejected"] == {"internal_error": 1}


def test_a_backfill_ends_if_even_its_rejections_raise(monkeypatch):
    monitor, calls = Stepped(CONFIG), []

    def fail_thrice(*_):
        calls.append(None)
        raise ZeroDivisionError if len(calls) < 3 else KeyboardInterrupt

    monkeypatch.setattr(Driver, "apply", fail_thrice)
    with pytest.raises(BaseException) as raised:
        backfilled(monitor, TP | {"timestamp": START - 60})
    assert raised.type is ZeroDivisionError
