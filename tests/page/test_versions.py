"""A version together with a segment, against counts of the rows. No browser is needed."""

import numpy as np
import polars as pl
import pytest

from monitor.outputs.page.data import live_data
from monitor.outputs.page.selected import Selected
from monitor.times import iso
from tests.support.stepped import FN, START, TP, Stepped, counts_of

RANDOM, SIZE = np.random.default_rng(0), 3000
ROWS = pl.DataFrame(
    {
        "id": np.arange(SIZE).astype(str),
        "model_version": RANDOM.choice(["v1", "v2"], SIZE),
        "g": RANDOM.choice(["a", "b", "c"], SIZE),
        "label": RANDOM.integers(2, size=SIZE),
        "luck": RANDOM.random(SIZE),
    }
).with_columns(  # v1 fails in a, and v2 in b
    is_wrong=pl.col("luck")
    < 0.1 + 0.4 * (pl.col("model_version") + pl.col("g")).is_in(["v1a", "v2b"])
)
ROWS = ROWS.with_columns(prediction=(pl.col("label") + pl.col("is_wrong")) % 2)


def parts_of(monitor, query, *reader):
    data = live_data(monitor.durable.snapshot(), query, *reader)
    return data | {key[0]: part for key, part in data["parts"]}


def counted(rows):
    cells = (1, 1), (0, 1), (1, 0), (0, 0)
    return tuple(len(rows.filter(label=label, prediction=flag)) for label, flag in cells)


@pytest.mark.parametrize("tags", [False, True])
def test_counts_segments_trend_and_cases_are_of_both_after_late_labels_and_a_restart(
    tmp_path, tags
):
    config = f"{{segments: [g], windows: [24h, 100], alerts: [], {'tags: [1, 2]' * tags}}}"
    monitor = Stepped(config, tmp_path)
    events = ROWS.drop("luck", "is_wrong").to_dicts()
    for event in events if tags else ():
        event |= {key: ["1"] * event[key] for key in ("label", "prediction")}
    monitor.send(*(event | {"label": None} for event in events))
    monitor.wait(7200)
    monitor.send(*({"id": event["id"], "label": event["label"]} for event in events))
    monitor.store.close()
    monitor = Stepped(config, tmp_path, monitor.seconds + 1)

    def from_disk(snapshot, name, asked):
        return monitor.durable.history({"model": name, "version": "v2", "since": "1d"})()

    rows, since = ROWS.filter(model_version="v2", g="b"), iso(START * 10**6)
    chosen = {"version": "v2", "field": "g", "segment": "b", "class": "1", "basis": "labeled"}
    for span, reader, wanted in [
        ({"window": "24h"}, (), rows),
        ({"window": "100"}, (), rows.tail(100)),
        ({"since": since}, (), rows),
        ({"since": since}, (from_disk,), rows),
    ]:
        data = parts_of(monitor, chosen | span, *reader)
        assert counts_of(data["figures"]["classes"][0]) == counted(wanted)
        found = Selected(monitor.durable.snapshot(), chosen | span, *reader).wrong_cases.listed()
        assert {case["id"] for case in found["cases"]} == {
            *wanted.filter("is_wrong", label=1)["id"]
        }
        assert data["board"]["uncounted"] == []
    board, (tp, _, fn, _) = data["board"], counted(rows)
    assert data["trend"]["lines"][0]["values"] == [pytest.approx(tp / (tp + fn))]
    assert {row["segment"]: counts_of(row) for row in board["segments"]} == {
        g: counted(ROWS.filter(model_version="v2", g=g)) for g in "abc"
    }
    assert [row["segment"] for row in board["segments"] if row["worse"]] == ["b"]
    assert list(monitor.window("24h")["segments"]) == ["g", "version"]


def test_a_segment_of_a_version_is_estimated_by_the_age_of_that_version():
    """Recall is 0.8 throughout. A miss is reported after one to eight hours."""
    monitor, due = Stepped("{segments: [g], windows: [24h], alerts: []}"), {}
    for hour in range(48):
        made = {"model_version": "v1" if hour < 40 else "v2"}
        monitor.send(
            *(
                made | {"id": f"{hour}-{n}", "g": n // 40, "score": 0.9 if n % 5 else 0.1}
                for n in range(160)
            )
        )
        for n in range(160):
            delay = 0 if n % 5 else 1 + n // 5 % 8
            due.setdefault(hour + delay, []).append({"id": f"{hour}-{n}", "label": 1})
        monitor.wait(60)
        monitor.send(*due.pop(hour))
        monitor.wait(3540)
    for version in "v1", "v2":
        figures = parts_of(monitor, {"version": version, "segment": "1", "since": "20h"})["figures"]
        assert figures["classes"][0]["recall"] == pytest.approx(0.8, abs=0.03)
    assert figures["labeled"]["classes"][0]["recall"] > 0.88
    trend = parts_of(monitor, {"version": "v2", "window": "24h"})["trend"]
    assert trend["since"][0] > (START + 39 * 3600) * 10**6


def test_it_says_when_some_pairs_have_no_place_and_forgets_them_with_their_segment():
    monitor = Stepped("{segments: [g], max_segments: 5, windows: [1h], alerts: []}")
    monitor.send(*(TP | {"model_version": f"v{n // 5}", "g": n % 5} for n in range(25)))
    boards = (parts_of(monitor, {"version": name})["board"] for name in ("v3", "v4"))
    assert [board["uncounted"] for board in boards] == [[], ["g"]]
    monitor.change(lambda driver: driver.forget_segment("default", "g", "2"))
    assert [
        row["segment"] for row in parts_of(monitor, {"version": "v0"})["board"]["segments"]
    ].count("2") == 0
    assert parts_of(monitor, {"version": "v9"})["lacks_version"]


def test_a_model_without_versions_keeps_nothing_by_version():
    monitor = Stepped("{segments: [g]}")
    monitor.send(FN | {"g": "a"})
    assert list(monitor.durable.engine.models["default"].counts.segments) == [None, "g"]
