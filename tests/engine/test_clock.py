"""The system clock jumps, and the monitor loses nothing."""

import pytest

from monitor.times import iso
from tests.alerts.watched import Watched
from tests.support.stepped import FN, START, TP

DAY = 86_400
CONFIG = """
windows: [60s, 7d]
label_wait: 1h
unlabeled: negative
alerts:
  - {name: Low, metric: recall, window: 60s, below: 0.5, for: 10s}
  - {name: Silent, silent_for: 5m}
"""


def assert_works(monitor):
    """Windows age, rules fire, and times are today's."""
    monitor.wait(70)
    assert monitor.window("60s")["events"] == 0
    monitor.send(FN)
    monitor.wait(11)
    last = monitor.notified[-1]
    assert (last.subject.name, last.state) == ("Low", "firing")
    assert monitor.status()["time"][:19] == iso((monitor.seconds + monitor.skew) * 10**6)[:19]


@pytest.mark.parametrize("jump", [DAY, -DAY])
@pytest.mark.parametrize("restart", [False, True])
def test_a_jump_of_two_seconds_changes_nothing_and_is_logged(tmp_path, caplog, jump, restart):
    monitor = Watched(CONFIG, tmp_path)
    monitor.send(TP, {"id": 1, "score": 0.9})
    monitor.skew = jump
    monitor.wait(1)
    monitor.send(TP)
    monitor.wait(1)
    monitor.skew = 0
    monitor = monitor.restarted(CONFIG, tmp_path) if restart else monitor
    monitor.send({"id": 1, "label": 1})
    assert (monitor.counts("60s"), monitor.notified) == ((3, 0, 0, 0), [])
    assert "the system clock jumped 24h" in caplog.text
    assert_works(monitor)


@pytest.mark.parametrize("limit", ["", "max_future: 5m"])
def test_an_event_dated_by_the_clock_that_jumped_counts_now(limit):
    monitor = Watched(CONFIG + limit)
    monitor.skew = DAY
    assert monitor.send(TP | {"timestamp": START + DAY}).accepted == 1
    monitor.skew = 0
    assert_works(monitor)


def test_a_jump_that_lasts_is_followed():
    monitor = Watched(CONFIG)
    monitor.send(TP)
    monitor.skew = DAY
    for _ in range(3):
        monitor.wait(31)
    assert_works(monitor)


def test_state_from_a_clock_that_was_ahead_goes_on_today(tmp_path, caplog):
    monitor = Watched(CONFIG, tmp_path, START + DAY)
    monitor.send(TP, {"id": 1, "score": 0.1}, {"id": 1, "label": 0}, {"id": 2, "score": 0.9})
    monitor = monitor.restarted(CONFIG, tmp_path, after=-DAY)
    assert "the clock went back" in caplog.text
    assert monitor.window("60s")["events"] == 2
    assert_works(monitor)
    monitor = monitor.restarted(CONFIG, tmp_path)
    monitor.send({"id": 1, "label": 1}, {"id": 2, "label": 1})
    assert monitor.feed()["corrections"] == 1
    assert monitor.counts("60s") == (1, 0, 2, 0)
    assert monitor.window("7d")["events"] >= 4


def test_a_start_before_the_system_clock_has_been_set_keeps_the_windows(tmp_path):
    monitor = Watched(CONFIG, tmp_path)
    monitor.send(TP)
    monitor.store.close()
    monitor = Watched(CONFIG, tmp_path, seconds=5)
    monitor.skew = START
    monitor.wait(1)
    assert monitor.counts("60s") == (1, 0, 0, 0)
