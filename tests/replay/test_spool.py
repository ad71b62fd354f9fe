"""What a replay leaves out, or learns ahead, must change no result."""

import json
import random
from collections import Counter
from contextlib import closing

import numpy as np
import polars as pl
import pytest

from monitor.app.replay import run, spool
from monitor.inputs.reader import Reader
from monitor.join.runs.store import RunStore
from monitor.times import SECOND
from tests.support.processes import json_lines
from tests.support.reading import mapping, report


def spool_of(rows):
    found = spool.Spool(mapping().monitoring)
    for row in rows:
        found.add(Reader(mapping()).feed(json_lines([row]).encode()), lambda line: ("", line))
    found.finish(now=10**15)
    return closing(found)


def test_spooled_scores_come_back_bit_for_bit():
    scores = [0.1, -0.0, 0.0, 5e-324, 1 - 2**-53]
    rows = [{"timestamp": 9 - at, "label": 1, "score": score} for at, score in enumerate(scores)]
    read = [Reader(mapping()).feed(json_lines([row]).encode()).events[0].values[0] for row in rows]
    with spool_of(rows) as spooled:
        [batch] = spooled.batches()
    assert batch.events[0].values[0].tobytes() == np.concatenate(read[::-1]).tobytes()


def random_halves(chance, rows, ids):
    def half():
        row = {"id": f"i{chance.randrange(ids)}"}
        row |= chance.choice([{"score": 0.9}, {"score": 0.1}, {"label": 0}, {"label": 1}] * 2)
        row = {"id": row["id"], "retract": True} if chance.random() < 0.1 else row
        row |= chance.choice([{"model": "a"}, {"model": "b"}, {}])
        return row | chance.choice([{"timestamp": chance.randrange(1, 100)}, {}])

    return [half() for _ in range(rows)]


def time_from_partners(row, rows):
    timed = [each for each in rows if each["id"] == row["id"] and "timestamp" in each]
    if "retract" in row:
        return max((each["timestamp"] for each in timed), default=None)
    predictions = [each for each in timed if "score" in each]
    model = row.get("model", "default" if "score" in row else None)
    own = [each for each in predictions if each.get("model", "default") == model]
    return min((each["timestamp"] for each in own or predictions or timed), default=None)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_rows_get_their_partners_times_and_repeated_ids_are_known(monkeypatch, seed):
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 100)
    rows = random_halves(random.Random(seed), rows=300, ids=100)
    with spool_of(rows) as spooled:
        times = dict(pl.concat(spooled.joined_rows_by_id()).select("row", "time").iter_rows())
        repeated = spooled.repeated_ids
    expected = {
        number: time * SECOND
        for number, row in enumerate(rows, 1)
        if (time := row.get("timestamp") or time_from_partners(row, rows))
    }
    assert {number: times[number] for number in expected} == expected
    counts = Counter(row["id"] for row in rows)
    assert repeated.may_hold(pl.Series([*counts])).tolist() == [n > 2 for n in counts.values()]


@pytest.mark.parametrize("late_share", [0.01, 0.5])
def test_a_report_equals_one_whose_join_remembers_every_id(tmp_path, monkeypatch, late_share):
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 200)
    chance, rows = random.Random(1), []
    for at in range(1, 600):
        rows.append({"id": f"i{at}", "timestamp": at, "score": chance.random()})
        for _ in range(1 + (chance.random() < late_share)):
            delay = chance.randrange(400) * (chance.random() < late_share)
            rows.append({"id": f"i{at}", "timestamp": at + delay, "label": chance.randrange(2)})
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    found = report(path, label_wait="300s")
    monkeypatch.setattr(run, "ReplayStore", lambda db, *_: RunStore(db, None))
    assert found == report(path, label_wait="300s")
    assert found["models"]["default"]["windows"]["all"]["events"] > 500


def untimed_halves(chance, ids, order):
    rows = [
        {name: value for name, value in row.items() if name != "timestamp"}
        for row in random_halves(chance, rows=1500, ids=ids)
    ]
    rows += [{"id": "often", "label": chance.randrange(2)} for _ in range(150)]
    rows += [{"id": "often", "score": 0.9}, *[{"score": 0.2, "label": 1}] * 50]
    chance.shuffle(rows)
    rows.sort(key=lambda row: order * ("score" in row))
    return [row | {"region": chance.choice("xyz")} for row in rows]


@pytest.mark.long
@pytest.mark.parametrize(
    ("ids", "order"),
    [(750, -1), (200, 0), (750, 1)],
    ids=["predictions first", "mixed", "labels first"],
)
def test_a_report_without_timestamps_equals_one_that_moves_no_row(
    tmp_path, monkeypatch, ids, order
):
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 100)
    monkeypatch.setattr("monitor.inputs.files.BLOCK_LINES", 70)
    rows = untimed_halves(random.Random(ids), ids, order)
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    rule = {"name": "Low", "metric": "recall", "below": 0.45, "window": 40}
    settings = {"windows": [40], "segments": ["region"], "alerts": [rule]}

    def rounded_report():  # segments that are met in another order are summed in another order
        text = json.dumps(report(path, **settings))
        return json.loads(text, parse_float=lambda number: round(float(number), 10))

    found = rounded_report()
    monkeypatch.setattr(spool.Spool, "allow_moving_rows", lambda _: None)
    monkeypatch.setattr(run, "ReplayStore", lambda db, *_: RunStore(db, None))
    assert found == rounded_report()
    assert found["models"]["a"]["windows"]["all"]["events"] > 20
    assert found["backtest"]["incidents"]


def test_pairs_without_timestamps_never_wait_in_the_join(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 100)
    monkeypatch.setattr("monitor.inputs.files.BLOCK_LINES", 70)
    stored = []
    monkeypatch.setattr(RunStore, "put", lambda _, rows: stored.extend(rows["id"].to_text()))
    ids = [f"i{number}" for number in range(1000)]
    rows = [{"id": id_, "score": 0.9} for id_ in [*ids, "alone"]]
    rows += [{"id": id_, "label": 1} for id_ in random.Random(0).sample(ids, len(ids))]
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    assert report(path)["models"]["default"]["windows"]["all"]["events"] == len(ids)
    assert stored == ["alone"]


@pytest.mark.long
@pytest.mark.parametrize("timed", [True, False])
def test_a_report_is_the_same_in_one_part_and_in_many(tmp_path, monkeypatch, timed):
    monkeypatch.setattr("monitor.inputs.files.BLOCK_LINES", 70)
    chance = random.Random(1)
    rows = random_halves(chance, 1200, ids=500) if timed else untimed_halves(chance, 500, 0)
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    found = report(path, windows=[40], label_wait="30s")
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 60)
    assert found == report(path, windows=[40], label_wait="30s")
    monkeypatch.setattr("monitor.app.replay.partitions._MOST_OPEN", 3)  # so it partitions twice
    assert found == report(path, windows=[40], label_wait="30s")
    assert found["models"]["a"]["windows"]["all"]["events"] > 20


def test_without_timestamps_the_first_names_in_the_file_get_the_places(tmp_path):
    rows = [{"id": name, "score": 0.9, "region": name} for name in "xyzw"]
    rows += [{"id": name, "label": 1} for name in "xy"]
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    found = report(path, segments=["region"], max_segments=2)["models"]["default"]
    segments = found["windows"]["all"]["segments"]["region"]
    assert [segments[name]["events"] for name in "xy"] == [1, 1]

    rows = [{"id": name, "score": 0.9, "model": name} for name in "ab"] + [{"id": "a", "label": 1}]
    path.write_text(json_lines(rows))
    assert report(path, max_models=1)["models"]["a"]["windows"]["all"]["events"] == 1


@pytest.mark.long
def test_names_past_the_last_code_are_kept_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 60)
    monkeypatch.setattr("monitor.inputs.files.BLOCK_LINES", 20)
    rows = random_halves(random.Random(2), 400, ids=150)
    rows = [row | {"region": f"r{at // 50}"} for at, row in enumerate(rows)]
    (path := tmp_path / "events.jsonl").write_text(json_lines(rows))
    found = report(path, segments=["region"], label_wait="30s")
    monkeypatch.setattr("monitor.app.replay.frames._UNCODED", 5)
    assert found == report(path, segments=["region"], label_wait="30s")
    assert len(found["models"]["a"]["windows"]["all"]["segments"]["region"]) > 5
