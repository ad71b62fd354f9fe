"""Every output can be made of every kind of model, however few or odd its events are."""

import json
import random

import pytest

from monitor.outputs.page.data import live_data
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report
from tests.support.stepped import START

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = {
    "binary": ({"compare": [{"champion": "a", "challenger": "b"}]}, [0, 1], None),
    "classes": ({"classes": ["x", "y", "z"], "top_k": [2]}, ["x", "y", "z"], 3),
    "tags": ({"tags": ["x", "y"], "unlabeled": "negative"}, [[], ["x"], ["x", "y"]], 2),
}


def events_of(chance, size, labels, scores):
    for n in range(size):
        known = {"id": n // 2, "model": "ab"[n % 2], "timestamp": START + 9000 * n // size}
        score = [chance.random() for _ in range(scores)] if scores else chance.random()
        output = (
            {"score": score} if chance.random() < 0.9 else {"prediction": chance.choice(labels)}
        )
        given = {
            "g": chance.choice("pq"),
            "f": chance.choice([None, 1, n]),
            "w": chance.randrange(3),
        }
        yield known | output | given
        for _ in range(chance.choice([0, 1, 1, 2])):
            yield known | chance.choice([{"retract": True}, *({"label": y} for y in labels)])


@pytest.mark.long
@pytest.mark.parametrize(("size", "weight"), [(1, None), (300, "w")])
@pytest.mark.parametrize("kind", KINDS)
def test_no_output_fails(tmp_path, kind, size, weight):
    settings, *form = KINDS[kind]
    config = settings | {
        "clock": "event",
        "windows": ["1h", 20],
        "segments": ["g"],
        "features": ["f"],
    }
    config |= {"fields": {"weight": weight}, "label_wait": "30m"}
    config["alerts"] = [{"name": "Drift", "drift": "scores", "per": "g"}]
    events = list(events_of(random.Random(size), size, *form))
    files = files_of(tmp_path, events, config)
    assert "Model a" in report(*files, "--by", "day")
    assert json.loads(report(*files, "--format", "json", "--curves", "--since", "2030-01"))[
        "curves"
    ]
    assert "<html" in report(*files, "--format", "html")

    monitor = Watched(json.dumps(config), tmp_path / "state", START + 9000)
    monitor.send(*events)
    monitor.change(lambda driver: driver.forget_segment("a", "g", events[0]["g"]))
    monitor = monitor.restarted(json.dumps(config), tmp_path / "state", after=60)
    assert "NaN" not in monitor.scrape().text
    for snapshot, window in (
        (monitor.durable.snapshot(), "20"),
        (monitor.durable.history({"since": "1d"})(), "range"),
    ):
        for query in {}, {"model": "a"}, {"model": "a", "class": "x", "segment": "q"}:
            assert json.dumps(live_data(snapshot, query | {"window": window}), allow_nan=False)
