"""Each case counts once, whoever sends it and however often."""

from datetime import UTC, datetime, timedelta
from itertools import permutations, product

import pytest

from monitor import Monitor
from monitor.join import rules
from tests.support.reports import report, report_json
from tests.support.stepped import FN, START, TP, Stepped, counts_of

WEEKLY = "id,timestamp,score / c1,2025-01-06,0.9 / c1,2025-01-13,0.1"
WEEKLY_LABELS = "id,timestamp,label / c1,2025-01-08,1 / c1,2025-01-15,0"
NO_SCORES = "id,label,prediction / 1,1,1 / 1,1,1 / 2,0,1 / 1,1,1"


def files(folder, *tables):
    paths = [folder / f"{number}.csv" for number in range(len(tables))]
    for path, table in zip(paths, tables, strict=True):
        path.write_text(table.replace(" / ", "\n") + "\n")
    return paths


def rows_of(table):
    header, *lines = (line.split(",") for line in table.split(" / "))
    return [dict(zip(header, line, strict=True)) for line in lines]


def counts(*arguments):
    return counts_of(report_json(*arguments)["models"]["default"]["windows"]["all"]["classes"]["1"])


def words(*arguments):
    return " ".join(report(*arguments).split())


CASES = {
    "overlapping exports": (
        ["id,timestamp,label,score / 1,2030-01-01,1,0.9" + " / 2,2030-01-01,1,0.2" * 3],
        (1, 0, 1, 0),
    ),
    "a snapshot with a changed label": (
        [f"id,timestamp,label,score / 1,2030-01-01,1,0.9 / 2,2030-01-01,{y},0.2" for y in (1, 0)],
        (1, 0, 0, 1),
    ),
    "ids that restart in each fold": (
        ["id,fold,label,score / 0,0,1,0.9 / 1,0,0,0.2 / 0,1,1,0.8 / 1,1,1,0.3"],
        (2, 0, 1, 1),
    ),
    "ids of over 512 bytes": (
        ["id,label,score" + "".join(f" / {'x' * 600}{end},1,0.9" for end in "aab")],
        (2, 0, 0, 0),
    ),
    "a customer who is scored weekly": ([WEEKLY, WEEKLY_LABELS], (1, 0, 0, 1)),
    "weekly events with one score": (
        ["id,timestamp,label,score / c,2025-01-06,0,0.9 / c,2025-01-13,1,0.9"],
        (1, 1, 0, 0),
    ),
    "a retry with a later time": (
        ["id,timestamp,label,score / 1,2025-01-06T10:00,1,0.9 / 1,2025-01-06T10:02,1,0.9"],
        (1, 0, 0, 0),
    ),
    "a score at single precision": (
        ["id,label,score / 1,1,0.9 / 1,1,0.8999999761581421"],
        (1, 0, 0, 0),
    ),
    "an event and then its correction": (
        ["id,label,score / 1,1,0.9", "id,label / 1.0,0"],
        (0, 1, 0, 0),
    ),
    "neither a score nor a time": ([NO_SCORES], (3, 1, 0, 0)),
    "ids that have lost digits": (["id,label,score" + " / 1.2e+17,1,0.9" * 2], (2, 0, 0, 0)),
}


@pytest.mark.parametrize(("tables", "expected"), CASES.values(), ids=CASES)
def test_a_report_and_a_monitor_that_restarts_count_each_case_once(tmp_path, tables, expected):
    assert counts(*files(tmp_path, *tables)) == expected
    for row in (row for table in tables for row in rows_of(table)):
        monitor = Stepped("{windows: [all, 10], alerts: []}", tmp_path / "state")
        monitor.send(row)
        found = monitor.counts(), monitor.counts("10")
        monitor.store.close()
    assert found == (expected, expected)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (2, 3, 0, 1), (0, 2, 3, 1), (3, 1, 2, 0)])
def test_a_dated_label_finds_its_prediction_in_any_order(order):
    monitor, rows = Stepped("windows: [all]"), rows_of(WEEKLY) + rows_of(WEEKLY_LABELS)
    for at in order:
        monitor.send(rows[at])
    assert (monitor.counts(), monitor.feed()["warning"]) == ((1, 0, 0, 1), None)


def test_what_the_rows_leave_open_gets_a_note_and_has_a_setting(tmp_path):
    (path,) = files(tmp_path, NO_SCORES)
    assert "2 labeled events repeated the id" in (text := words(path))
    assert "`repeated_ids: same_case`" in text
    assert counts(path, "--repeated-ids", "same_case") == (1, 1, 0, 0)
    assert "repeated the id" not in words(path, "--repeated-ids", "separate")
    (path,) = files(tmp_path, *CASES["overlapping exports"][0])
    assert "2 rows repeated an earlier case" in words(path)
    assert counts(path, "--repeated-ids", "separate") == (1, 0, 3, 0)


@pytest.mark.parametrize(
    ("predictions", "labels", "note"),
    [
        ("id,score / 1,0.9 / 1,0.1", "id,label / 1,1 / 1,0", "no times tell which"),
        (WEEKLY, "id,label / c1,1 / c1,0", "no times tell which"),
        (WEEKLY.replace("0.1", "0.9"), "id,timestamp,label / c1,2025-02-01,1", "as its retry"),
        (
            WEEKLY.replace(",0.", "T09:00,0."),
            "id,timestamp,label / c1,2025-01-06,1 / c1,2025-01-13,0",
            "1 label had only a date",
        ),
        (
            "id,timestamp,score,label,labeler / c,2025-01-06,.9,1,a",
            "id,timestamp,score,label,labeler / c,2025-02-13,.9,0,a",
            "replaced its label",
        ),
    ],
)
def test_a_label_that_could_be_for_two_predictions_gets_a_note(tmp_path, predictions, labels, note):
    assert note in words(*files(tmp_path, predictions, labels))


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize(
    ("days_later", "time", "is_noted"), [(0, "", True), (0, "T08:00", False), (1, "", False)]
)
def test_a_label_with_only_a_date_is_noted_live_in_any_order(zone, days_later, time, is_noted):
    day = datetime.fromtimestamp(START, UTC).date() - timedelta(3)
    rows = [
        {"id": 1, "timestamp": f"{day - timedelta(7)}T09:00", "score": 0.9},
        {"id": 1, "timestamp": f"{day}T09:00", "score": 0.1},
        {"id": 1, "timestamp": f"{day + timedelta(days_later)}{time}", "label": 1},
    ]
    for order in permutations(rows):
        monitor = Stepped(f"{{windows: [all], timezone: {zone}}}")
        for row in order:
            monitor.send(row)
        assert ("1 label had only a date" in (monitor.feed()["warning"] or "")) == is_noted, order


def test_same_case_keeps_the_first_prediction_and_separate_remembers_no_event():
    monitor = Stepped("{windows: [all], repeated_ids: same_case}")
    monitor.send({"id": 1, "score": 0.9}, {"id": 1, "score": 0.1}, {"id": 1, "label": 1})
    assert monitor.counts() == (1, 0, 0, 0)
    assert "only the first counted" in monitor.feed()["warning"]
    monitor = Stepped("{windows: [all], repeated_ids: separate}")
    monitor.send(*[TP | {"id": 1}] * 2)
    assert (monitor.counts(), monitor.store.runs.size) == ((2, 0, 0, 0), 0)


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4, 5), (4, 5, 0, 1, 2, 3), (1, 0, 4, 5, 3, 2)])
@pytest.mark.parametrize("batch", [1, 6])
def test_a_label_scores_each_version_that_saw_its_case(order, batch):
    scored = product(("2025-01-06", "2025-01-13"), ("v1", "v2"))
    rows = [{"id": "c1", "timestamp": day, "model_version": name} for day, name in scored]
    rows = [row | {"score": score} for row, score in zip(rows, (0.9, 0.9, 0.1, 0.8), strict=True)]
    rows, monitor = [(rows + rows_of(WEEKLY_LABELS))[at] for at in order], Stepped("windows: [all]")
    for start in range(0, len(rows), batch):
        monitor.send(*rows[start : start + batch])
    assert (monitor.counts(), monitor.feed()["warning"]) == ((2, 1, 0, 1), None)
    monitor.send({"id": "c1", "model_version": "v1", "retract": True})
    assert monitor.counts() == (2, 1, 0, 0)
    monitor.send({"id": "c1", "timestamp": "2025-01-08", "retract": True})
    assert monitor.counts() == (0, 1, 0, 0)


@pytest.mark.parametrize(("one", "other"), [("A-17", "a-17"), ("017", "17"), ("x", "y")])
def test_ids_that_never_meet_are_shown(tmp_path, one, other):
    text = words(*files(tmp_path, f"id,score / zz,0.1 / {one},0.9", f"id,label / {other},1"))
    assert f"has the id '{one}', and a label without a prediction has '{other}'" in text


def test_an_id_has_several_fields(tmp_path):
    predictions = "order,line,score / 1,1,0.9 / 1,2,0.1 / 2,1,0.8 / a|b,c,0.9 / a,b|c,0.2"
    labels = "order,line,label / 1,2,1 / 1.0,1,1 / 2,1,0 / a,b|c,0 / 3,,1"
    arguments = *files(tmp_path, predictions, labels), "--id", "order", "--id", "line"
    assert counts(*arguments) == (1, 1, 1, 1)
    (rejected,) = report_json(*arguments)["recent_rejections"]
    assert "no 'order' and 'line' to join one by" in rejected["message"]


@pytest.mark.parametrize(
    ("named", "left"), [(0, (1, 0, 0, 0)), (1, (0, 1, 0, 0)), (None, (0,) * 4)]
)
@pytest.mark.parametrize("first", [[{"score": 0.9}, {"label": 0}], [{"score": 0.9, "label": 0}]])
def test_a_retraction_that_names_a_label_takes_back_only_that_one(first, named, left):
    monitor = Stepped("windows: [all, 1h, 10]")
    for row in *first, {"label": 1}, {"label": named, "retract": True}:
        monitor.send(row | {"id": 1})
        monitor.wait(5)
    assert [monitor.counts(window) for window in ("all", "1h", "10")] == [left] * 3
    assert monitor.feed()["pending_predictions"] == (named is None)
    assert monitor.window()["estimated"]["predictions"] == 1


def test_a_retracted_event_is_told_from_others_of_its_id_by_its_score():
    monitor = Stepped("windows: [all]")
    monitor.send(TP | {"id": 1}, FN | {"id": 1})
    monitor.send(*[TP | {"id": 1, "retract": True}] * 2)
    assert monitor.counts() == (0, 0, 1, 0)


def test_tags_and_weights_are_corrected_with_their_event():
    monitor = Stepped("{windows: [all], tags: [a, b], fields: {weight: w}}")
    for label in ["a"], ["a"], ["b"]:
        monitor.send({"id": 1, "score": [0.9, 0.1], "label": label, "w": 3})
    by_tag = monitor.window()["classes"]
    assert [counts_of(by_tag[tag]) for tag in "ab"] == [(0, 3, 0, 0), (0, 0, 3, 0)]


def test_rows_that_are_compared_without_an_id_all_count():
    monitor = Stepped("{windows: [all], compare: [{champion: a, challenger: b}]}")
    for _ in range(2):
        monitor.send({"a": 0.9, "b": 0.1, "label": 1})
    assert monitor.counts(model="a") == (2, 0, 0, 0)


def test_only_the_newest_cases_of_an_id_are_remembered(monkeypatch):
    monkeypatch.setattr(rules, "MOST_CASES", 3)
    monitor, rows = Stepped("windows: [all]"), [TP | {"id": 1, "score": n} for n in range(1, 6)]
    monitor.send(*rows)
    monitor.send(*rows)
    assert monitor.counts() == (7, 0, 0, 0)


def test_the_python_interface_counts_each_case_once():
    monitor = Monitor(windows=["all"])
    monitor.record_many(id=[1, 2], label=[1, 1], score=[0.9, 0.2])
    monitor.record(id=2, label=0, score=0.2)
    figures = monitor.status()["models"]["default"]["windows"]["all"]["classes"]["1"]
    assert counts_of(figures) == (1, 0, 0, 1)


def test_a_case_of_a_forgotten_segment_still_counts_once_in_the_whole_model():
    monitor = Stepped("{segments: [region], windows: [all]}")
    monitor.send(TP | {"id": 1, "region": "eu"}, TP | {"id": 2, "region": "us"})
    monitor.change(lambda driver: driver.forget_segment("default", "region", "eu"))
    monitor.send(TP | {"id": 1, "region": "eu", "label": 0}, TP | {"id": 2, "region": "us"})
    segments = monitor.window()["segments"]["region"]
    assert monitor.counts() == (1, 1, 0, 0)
    assert counts_of(segments["eu"]["classes"]["1"]) == (0, 1, 0, 0)


def test_a_retraction_that_matches_nothing_takes_no_models_place():
    monitor = Stepped("max_models: 2")
    monitor.send(TP | {"model": "a"})
    assert monitor.send({"id": 1, "model": "typo", "retract": True}).unmatched == 1
    monitor.send(TP | {"model": "b"})
    assert [*monitor.status()["models"]] == ["a", "b"]


def test_no_flag_is_suggested_for_ids_of_several_fields_that_never_meet(tmp_path):
    paths = files(tmp_path, "a,b,score / A,017,.9 / A,018,.2", "a,b,label / A,17,1 / A,18,0")
    shown = words(*paths, "--id", "a", "--id", "b")
    assert "'A|017'" in shown
    assert "try adding" not in shown
