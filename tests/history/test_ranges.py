"""Ranges, periods and cases against direct counts, live and in `report`."""

import random
from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
import yaml
from sklearn.metrics import roc_auc_score

from monitor.app.service import durable
from monitor.errors import Refused, TooLarge
from monitor.outputs.cases import chosen_cases
from monitor.outputs.status import status_json, status_of, status_size
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report_json
from tests.support.stepped import FN, TP, counts_of

BERLIN = ZoneInfo("Europe/Berlin")
CONFIG = "{clock: event, timezone: Europe/Berlin, segments: [region], label_wait: 20d, alerts: []}"
DAY = 86400
RANGES = [
    ("2030-03-31", "2030-04-01"),  # 23 hours
    ("2030-03-31T01:00", "2030-03-31T04:00"),  # 2 hours
    ("2030-03-16", "2030-04-03"),
    ("2030-03", "2030-04"),
]


def second_of(text):
    return (
        datetime.fromisoformat(text + "-01" * (len(text) == 7)).replace(tzinfo=BERLIN).timestamp()
    )


def world(chance):
    """The events in their order, and each prediction with the label that stands in the end."""
    events, truth = [], []
    for number in range(500):
        near_the_change = second_of("2030-03-30T22:00") + chance.randrange(8 * 3600)
        anywhere = second_of("2030-03-14") + chance.randrange(22 * DAY)
        time = near_the_change if number % 5 == 0 else anywhere
        made = {"id": str(number), "timestamp": time, "score": chance.randrange(100) / 100}
        events.append(made := made | {"region": chance.choice(["eu", "us", "apac"])})
        label = None
        for label in chance.choice([[], [0], [1], [1], [0, 1], [1, None], [1, None, 0]]):
            time += chance.randint(1, 2 * DAY)
            given = {"retract": True} if label is None else {"label": label}
            events.append({"id": made["id"], "timestamp": time} | given)
        truth.append(made | {"label": label})
    return sorted(events, key=lambda event: event["timestamp"]), truth


def live(events, chance, folder):
    monitor = Watched(CONFIG, folder, events[0]["timestamp"] - 1)
    while events:
        size = chance.randint(1, 25)
        batch, events = events[:size], events[size:]
        monitor.wait(batch[-1]["timestamp"] - monitor.seconds)
        if chance.random() < 0.1:  # killed after history was written, and before the commit
            monitor.durable.take(monitor.delivery_of(*batch))
            monitor.durable.archive(is_due=True)
            monitor = monitor.restarted(CONFIG, folder)
        monitor.send(*batch)
    return monitor.restarted(CONFIG, folder)


def check(window, rows):
    def direct(own):
        cells = Counter((row["label"], row["score"] >= 0.5) for row in own)
        return cells[1, True], cells[0, True], cells[1, False], cells[0, False]

    labeled = [row for row in rows if row["label"] is not None]
    assert counts_of(window["classes"]["1"]) == direct(labeled)
    assert window["estimated"]["predictions"] == len(rows)
    for name in {row["region"] for row in labeled}:
        own = [row for row in labeled if row["region"] == name]
        assert counts_of(window["segments"]["region"][name]["classes"]["1"]) == direct(own)
    if len({row["label"] for row in labeled}) == 2:
        auc = roc_auc_score(*zip(*((row["label"], row["score"]) for row in labeled), strict=True))
        assert window["labeled"]["classes"]["1"]["roc_auc"] == pytest.approx(auc)


@pytest.mark.long
def test_ranges_periods_and_cases_equal_direct_counts(tmp_path):
    events, truth = world(chance := random.Random(0))
    monitor = live(events, chance, tmp_path / "state")
    files = files_of(tmp_path, events, yaml.safe_load(CONFIG))

    for since, until in RANGES:
        rows = [row for row in truth if second_of(since) <= row["timestamp"] < second_of(until)]
        flags = "--since", since, "--until", until, "--cases", tmp_path / "cases.json"
        served, reported = monitor.status(since=since, until=until), report_json(*files, *flags)
        assert served["range"] == reported["range"]
        for status in served, reported:
            check(status["models"]["default"]["windows"]["range"], rows)
        wrong = [row for row in rows if row["label"] == (row["score"] < 0.5)]
        cases = list(
            chosen_cases(monitor.durable.snapshot(), {"since": since, "until": until}).cases
        )
        assert {case["id"] for case in cases} == {row["id"] for row in wrong} != set()
        times = [case["predicted_at"] for case in cases]
        assert times == sorted(times, reverse=True)
        assert yaml.safe_load((tmp_path / "cases.json").read_text()) == {
            "cases": cases,
            "truncated": False,
        }

    for by, form in ("day", "%Y-%m-%d"), ("week", "%G-W%V"), ("month", "%Y-%m"):
        names = [datetime.fromtimestamp(row["timestamp"], BERLIN).strftime(form) for row in truth]
        for status in monitor.status(by=by), report_json(*files, "--by", by):
            periods = status["models"]["default"]["periods"]
            assert list(periods) == sorted(set(names))
            for name, window in periods.items():
                check(window, [row for row, own in zip(truth, names, strict=True) if own == name])


def test_an_old_range_is_rounded_out_to_days_and_says_so(tmp_path):
    monitor = Watched("{}", tmp_path)
    monitor.send(TP, FN)
    asked = {"since": "2030-01-05T09:10:00Z", "until": "2030-01-05T09:20:00Z"}
    assert monitor.status(**asked)["range"]["since"] == "2030-01-05T09:00:00Z"
    monitor.wait(30 * DAY)
    status = monitor.status(**asked)
    assert status["range"] == {"since": "2030-01-05T00:00:00Z", "until": "2030-01-06T00:00:00Z"}
    assert status["models"]["default"]["windows"]["range"]["events"] == 2


def test_history_leaves_memory_and_then_the_disk(tmp_path):
    monitor = Watched("{history: 10d}", tmp_path)
    for _ in range(15):
        monitor.send(TP)
        monitor.wait(DAY)
    assert monitor.durable.engine.models["default"].counts.outcomes[None].unarchived_buckets == 0
    assert list(monitor.status(by="day")["models"]["default"]["periods"]) == [
        f"2030-01-{day}" for day in range(10, 20)
    ]


def test_many_segments_move_to_disk_a_few_models_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(durable, "_SEGMENTS_AT_A_TIME", 2)
    monitor, left = Watched("{alerts: []}", tmp_path), []
    monitor.send(*(TP | {"model": name} for name in "abcde"))
    for seconds in 3600, 1, 20, 20:
        monitor.wait(seconds)
        models = monitor.durable.engine.models.values()
        left.append(sum(model.counts.outcomes[None].unarchived_buckets for model in models))
        ranges = (
            model["windows"]["range"] for model in monitor.status(since="1d")["models"].values()
        )
        assert [window["events"] for window in ranges] == [1] * 5
    assert left == [3, 3, 1, 0]


def test_a_read_is_of_one_commit_and_within_its_limit(tmp_path):
    monitor = Watched("{segments: [region], alerts: []}", tmp_path)
    for _ in range(3):
        monitor.send(*(TP | {"region": f"r{n}"} for n in range(100)))
        monitor.wait(86400)
    monitor.send(FN | {"region": "r0"})
    by_day, refused = (monitor.durable.history({"by": "day"}) for _ in range(2))
    monitor.wait(3600)  # the miss moves to disk, after the snapshot that has it in memory
    snapshot = by_day()
    periods = status_of(snapshot)["models"]["default"]["periods"]
    assert [period["events"] for period in periods.values()] == [100, 100, 100, 1]
    assert 0.5 < status_size(snapshot) / sum(map(len, status_json(snapshot, {}))) < 3
    with pytest.raises(TooLarge, match="fewer periods"):
        refused(most_bytes=400_000)


def test_without_a_state_folder_a_range_is_refused_with_the_cause():
    with pytest.raises(Refused, match="state_dir"):
        Watched().status(since="1d")
