"""History that reaches a running monitor, as it does by HTTP."""

from tests.alerts.watched import Watched, positives

CONFIG = "alerts: [{name: Misses, spike: false_negatives}]"
HOUR, DAY = 3600, 86_400


def dated(monitor, count, rate, ago, span):
    """Spread over the `span` that ended so long ago."""
    start = monitor.seconds - ago - span
    rows = enumerate(positives(count, rate))
    return [row | {"timestamp": start + span * n / count} for n, row in rows]


def live(monitor, steps, rate, step=HOUR, lag=0):
    for _ in range(steps):
        monitor.wait(step)
        monitor.send(*dated(monitor, 200, rate, lag, step))


def test_a_past_incident_neither_pages_nor_hides_a_new_one():
    monitor = Watched(CONFIG)
    for count, rate, ago, span in (3000, 0.1, 30, 30), (500, 0.5, 25, 5), (2500, 0.1, 0, 25):
        monitor.send(*dated(monitor, count, rate, ago * DAY, span * DAY))
        monitor.wait(1)
    live(monitor, 5, 0.1)
    assert monitor.story == []
    assert sum(monitor.counts("10000")) == 7000
    live(monitor, 1, 0.5)
    monitor.wait(60)
    assert monitor.story == ["firing"]


def test_healthy_history_does_not_resolve_an_incident():
    monitor = Watched(CONFIG)
    live(monitor, 10, 0.1)
    live(monitor, 2, 0.5)
    monitor.send(*dated(monitor, 5000, 0.1, 30 * DAY, 30 * DAY))
    assert monitor.story == ["firing"]
    live(monitor, 10, 0.1)
    assert monitor.story == ["firing", "resolved"]


def test_a_feed_that_always_lags_is_tested_and_its_late_misses_are_usual():
    monitor = Watched(CONFIG)

    def send(days, misses):
        for _ in range(4 * days):
            monitor.wait(DAY / 4)
            late, now = dated(monitor, 200, misses, 20 * DAY, HOUR), {"timestamp": monitor.seconds}
            monitor.send(*(r if r["score"] < 0.5 else r | now for r in late))

    send(5, 0.1)
    assert monitor.story == []
    send(1, 0.5)
    assert monitor.story == ["firing"]
