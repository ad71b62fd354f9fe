"""A live sender whose clock or time zone is off, under the default settings."""

import random

import pytest

from tests.support.stepped import FN, TP, Stepped

HOUR = 3600
WINDOWS = "windows: [5m, 1h, 24h, all]"


def send(monitor, hours_off, *events):
    dated = (event | {"timestamp": monitor.seconds + hours_off * HOUR} for event in events)
    assert monitor.send(*dated).rejected == 0


def notes(monitor):
    return " ".join(monitor.status()["models"]["default"]["interpretation"]["notes"])


def test_rows_dated_ahead_count_at_their_arrival_and_empty_no_window(caplog):
    monitor = Stepped(WINDOWS)
    send(monitor, 0, TP)
    monitor.send(TP)
    assert not notes(monitor)
    send(monitor, 9, FN)
    assert monitor.counts("5m") == (2, 0, 1, 0)
    assert "dated 9h after their arrival" in notes(monitor)
    assert "dated 9h after their arrival" in caplog.text
    monitor.wait(400)
    assert (monitor.window("5m")["events"], monitor.counts("1h")) == (0, (2, 0, 1, 0))


def test_rows_dated_behind_are_kept_and_a_note_names_the_windows_that_lack_them(tmp_path, caplog):
    monitor = Stepped(WINDOWS, tmp_path)
    send(monitor, 0, TP)
    send(monitor, -5, FN)
    assert [monitor.counts(name) for name in ("1h", "24h")] == [(1, 0, 0, 0), (1, 0, 1, 0)]
    assert "not in the last 5m, 1h." in caplog.text
    monitor.store.close()
    monitor = Stepped(WINDOWS, tmp_path)
    assert "dated 5h before their arrival" in notes(monitor)
    monitor.wait(HOUR + 1)
    send(monitor, 0, TP)
    assert not notes(monitor)


@pytest.mark.parametrize("predictions_off", [-8, 0, 8])
@pytest.mark.parametrize("labels_off", [-8, 0, 8])
def test_labels_meet_their_predictions_whatever_the_two_clocks(predictions_off, labels_off):
    monitor = Stepped(WINDOWS + "\nlabel_wait: 1h")
    send(monitor, predictions_off, {"id": 1, "score": 0.1})
    monitor.wait(60)
    send(monitor, labels_off, {"id": 1, "label": 1})
    assert monitor.counts("24h") == (0, 0, 1, 0)


@pytest.mark.parametrize("hours_off", [-8, 0, 8])
def test_a_break_pages_and_so_does_silence_but_only_once_nothing_arrives(hours_off):
    rules = "alerts: [{name: Spike, spike: false_negatives}, {name: Silent, silent_for: 10m}]"
    monitor, chance = Stepped(rules), random.Random(0)

    def run(minutes, missed):
        for _ in range(minutes):
            send(monitor, hours_off, *(FN if chance.random() < missed else TP for _ in range(100)))
            monitor.wait(60)
        return [each.subject.labels["alert"] for each in monitor.notified]

    assert run(20, missed=0.1) == []
    assert run(3, missed=0.7) == ["Spike"]
    monitor.wait(600)
    assert monitor.notified[-1].subject.labels["alert"] == "Silent"
    assert monitor.window("5m")["events"] == 0
