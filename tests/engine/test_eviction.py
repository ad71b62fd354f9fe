"""Which segments keep their place depends on the rows alone."""

import random

import pytest
import yaml

from tests.support.reports import files_of, report_json
from tests.support.stepped import FN, START, TP, Stepped

CONFIG = "{segments: [g], max_segments: 2, windows: [1h, 5, all], clock: event, label_wait: 3h}"


def by_segment(status):
    windows = status["models"]["default"]["windows"]
    return {
        (name, segment): figures["events"]
        for name in ("5", "all")
        for segment, figures in windows[name]["segments"]["g"].items()
    }


def played(requests):
    monitor = Stepped(CONFIG)
    for events in requests:
        monitor.wait(events[0]["timestamp"] - monitor.seconds)
        monitor.send(*events)
    return by_segment(monitor.status())


def test_a_new_and_an_idle_value_together_or_apart(tmp_path):
    a, b, c, again = (
        TP | {"g": name, "timestamp": START + at}
        for name, at in (("a", 0), ("b", 1), ("c", 9000), ("a", 9000))
    )
    together = played([[a], [b], [c, again]])
    assert together == played([[a], [b], [c], [again]])
    assert together == by_segment(
        report_json(*files_of(tmp_path, [a, b, c, again], yaml.safe_load(CONFIG)))
    )
    assert {key[1]: events for key, events in together.items()} == {"a": 1, "c": 1}


@pytest.mark.parametrize("seed", range(3))
def test_any_batches_agree_with_report(tmp_path, seed):
    chance, now, instants = random.Random(seed), START, []
    for _ in range(25):
        now += chance.choice([1, 600, 4000])
        names = chance.choices("abcde", k=chance.randrange(1, 5))
        instants.append([chance.choice([TP, FN]) | {"g": g, "timestamp": now} for g in names])
    events = [event for instant in instants for event in instant]
    expected = played([[event] for event in events])
    assert played(instants) == expected
    assert by_segment(report_json(*files_of(tmp_path, events, yaml.safe_load(CONFIG)))) == expected
