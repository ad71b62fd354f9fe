"""A monitor that is restarted again and again shows what an undisturbed one shows."""

import random

import pytest

from monitor.store import codec, journal
from tests.support.stepped import TP, Stepped

CONFIG = "{windows: [5m, 1h, 24h, 50, all], segments: [region], features: [x], label_wait: 2h}"


def restarted(monitor, folder):
    monitor.store.close()
    return Stepped(CONFIG, folder, monitor.seconds)


def test_scores_that_two_windows_shared_outlive_the_shorter_one(tmp_path):
    monitor = Stepped(CONFIG, tmp_path)
    monitor.send(*(TP | {"score": n / 30_000} for n in range(30_000)))
    monitor = restarted(monitor, tmp_path)
    monitor.wait(600)
    monitor.store.journal.request_checkpoint()
    monitor.wait(0)
    monitor = restarted(monitor, tmp_path)
    assert [monitor.window(name)["events"] for name in ("5m", "1h")] == [0, 30_000]


def some_events(chance):
    def event():
        scored = {"score": chance.random(), "x": chance.random(), "region": chance.choice("abc")}
        label, id_ = {"label": chance.randrange(2)}, {"id": chance.randrange(150)}
        return chance.choice([scored | label, scored | id_, label | id_])

    return [event() for _ in range(chance.randrange(1, 100))]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_restarts_between_any_checkpoints_change_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(codec, "_LARGEST_INLINE", 0)  # small arrays are then kept as large ones are
    monkeypatch.setattr(journal, "_LONGEST_JOURNAL", 2)
    chance = random.Random(seed)
    steady, disturbed = Stepped(CONFIG), Stepped(CONFIG, tmp_path)
    for _ in range(40):
        events, seconds = some_events(chance), chance.choice([1, 1, 200, 2000])
        if chance.random() < 0.3:
            disturbed = restarted(disturbed, tmp_path)
        for monitor in (steady, disturbed):
            monitor.wait(seconds)
            monitor.send(*events)
    expected, found = (each.status()["models"]["default"] for each in (steady, disturbed))
    assert found["windows"] == expected["windows"]
    assert found["label_feed"] == expected["label_feed"]
