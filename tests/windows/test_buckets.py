"""The bucket store, against direct counts."""

import random

import pytest

from monitor.counts.summaries.losses import Losses
from tests.support.stepped import TP, Stepped

SECONDS = {"70s": 70, "7m": 420, "1h": 3600}


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1))
def test_windows_that_come_and_go_hold_what_was_counted_since_they_came(seed):
    """Their steps do not divide each other, and labels are corrected across each change.

    One that is removed goes on counting, so it returns with all since it first came.
    """
    chance, came, shown, labels = random.Random(seed), {"7m": 0}, ["7m"], {}
    monitor = Stepped("{windows: [7m], alerts: []}")
    for step in range(1, 160):
        monitor.wait(chance.choice([1, 5, 40]))
        if step % 20 == 0:
            shown = chance.sample(sorted(SECONDS), 2)
            came = dict.fromkeys(shown, step) | came
            monitor.configure(f"{{windows: [{', '.join(shown)}], alerts: []}}")
        id_ = chance.choice([step, chance.randrange(1, step + 1)])
        label = 1 - labels[id_][0] if id_ in labels else 1
        labels[id_] = label, monitor.seconds, step
        monitor.send({"id": id_, "score": 0.9}, {"id": id_, "label": label})
        for name in shown:
            since = came[name]
            width, now = SECONDS[name] * 10**6 // 60, monitor.seconds * 10**6
            first = (now - SECONDS[name] * 10**6) // width * width
            held = [
                y for y, at, counted in labels.values() if at * 10**6 >= first and counted >= since
            ]
            assert monitor.counts(name)[:2] == (sum(held), len(held) - sum(held))


def test_a_row_is_summarized_once_for_all_windows_and_history(monkeypatch, tmp_path):
    rows, summarize = [], Losses.summarize

    def counted(kind, given, segments):
        rows.append(len(given.sign))
        return summarize(kind, given, segments)

    monkeypatch.setattr(Losses, "summarize", counted)
    monitor = Stepped("{windows: [5m, 1h, 24h, all], clock: event}", tmp_path)
    ages = [age for age in (0, 1000, 50_000, 10**6) for _ in range(2100)]
    monitor.send(*(TP | {"timestamp": monitor.seconds - age} for age in ages))
    assert [monitor.window(name)["events"] for name in ("5m", "1h", "24h")] == [2100, 4200, 6300]
    assert monitor.status(since="30d")["models"]["default"]["windows"]["range"]["events"] == 8400
    assert sum(rows) == 8400
