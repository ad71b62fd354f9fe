"""At `max_models`, the same models give way wherever a batch ends, and in a report too."""

import random

import pytest

from monitor.app.replay import spool
from tests.support.processes import json_lines
from tests.support.reading import report
from tests.support.stepped import START, TP, Stepped

CONFIG = "max_models: 2\nwindows: [1h, all]"


def events_of(status):
    return {name: model["windows"]["all"]["events"] for name, model in status["models"].items()}


@pytest.mark.parametrize("batches", [["ca"], ["c", "a"]])
def test_a_model_gives_way_even_if_its_next_event_is_in_the_same_batch(batches):
    monitor = Stepped(CONFIG)
    for name in "ab":
        monitor.send(*[TP | {"model": name}] * 5)
        monitor.wait(7200)
    for names in batches:
        monitor.send(*(TP | {"model": name} for name in names))
    assert events_of(monitor.status()) == {"c": 1, "a": 1}
    assert not any(monitor.status()["rejected"].values())


@pytest.mark.parametrize("seed", range(3))
def test_a_report_keeps_the_models_that_one_event_at_a_time_does(tmp_path, monkeypatch, seed):
    chance, monitor, rows, time = random.Random(seed), Stepped(CONFIG), [], START
    for _ in range(40):
        time += (pause := chance.choice([10, 900, 2500, 5000]))
        rows.append(TP | {"model": chance.choice("abcd"), "timestamp": time})
        monitor.wait(pause)
        monitor.send(rows[-1])
    live = monitor.status()
    assert live["rejected"]["too_many_models"]
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    for rows_in_memory in 7, 1000:
        monkeypatch.setattr(spool, "ROWS_IN_MEMORY", rows_in_memory)
        found = report(path, max_models=2, windows=["1h", "all"])
        assert events_of(found) == events_of(live)
