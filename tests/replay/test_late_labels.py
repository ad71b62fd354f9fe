import base64
import gzip
import re

import numpy as np
import pytest

from monitor.app.replay import spool
from monitor.app.replay.spool import Spool
from tests.support import reports
from tests.support.reports import report, report_json
from tests.support.stepped import START, Stepped

DAY = 86_400


def predicted(id_, day, score=0.1, **more):
    return {"id": id_, "timestamp": START + round(day * DAY), "score": score, **more}


def labeled(id_, day, label=1, **more):
    return {"id": id_, "timestamp": START + round(day * DAY), "label": label, **more}


def files_of(folder, events):
    return [*reports.files_of(folder, events), "--label-wait", "30d"]


def feed_of(status, model="default"):
    return status["models"][model]["label_feed"]


def without_prediction(status):
    feeds = [status["labels_without_model"], *(m["label_feed"] for m in status["models"].values())]
    return sum(feed["labels_without_prediction"] for feed in feeds)


def text_of(*arguments):
    return " ".join(report(*arguments).split())


@pytest.mark.long
@pytest.mark.parametrize("named", [{}, {"model": "default"}], ids=["unnamed", "named"])
@pytest.mark.parametrize("unlabeled", [[], ["--unlabeled", "negative"]], ids=["plain", "assumed"])
def test_late_labels_are_counted_exactly_and_the_advised_wait_keeps_them(
    tmp_path, monkeypatch, named, unlabeled
):
    monkeypatch.setattr(spool, "ROWS_IN_MEMORY", 300)
    random = np.random.default_rng(3)
    days, delays = random.uniform(0, 100, 600), random.exponential(20, 600)
    flagged, labels = random.random((2, 600)) < 0.5
    events = [predicted(n, days[n], float(flagged[n])) for n in range(600)]
    events += [labeled(n, days[n] + delays[n], int(labels[n]), **named) for n in range(600)]
    events += [labeled(f"stray {n}", 20 * n, **named) for n in range(7)]
    arguments = [*files_of(tmp_path, events), *unlabeled]
    is_late = delays > (60 if unlabeled else 30)  # an assumed negative is corrected for a wait
    feed = feed_of(status := report_json(*arguments))
    assert feed["late_labels"] == is_late.sum() > (20 if unlabeled else 100)
    assert feed["late_errors"] == (is_late & (flagged != labels)).sum()
    assert feed["label_wait_needed"] == f"{np.ceil(delays.max()):.0f}d"
    assert without_prediction(status) == 7
    counters = feed if named else status["labels_without_model"]
    assert counters["pending_labels"] + counters["expired_labels"] == is_late.sum() + 7

    again = report_json(*arguments, "--label-wait", feed["label_wait_needed"])
    assert (feed_of(again)["late_labels"], feed_of(again)["label_wait_needed"]) == (0, None)
    assert again["models"]["default"]["windows"]["all"]["events"] == 600


def test_the_terminal_and_the_page_tell_late_labels_from_stray_ones(tmp_path):
    events = [predicted(n, 0) for n in range(3)] + [labeled(0, 1), labeled("stray", 2)]
    arguments = files_of(tmp_path, [*events, labeled(1, 44.5), labeled(2, 31, 0)])
    saved = re.search(r'id="saved">([^<]*)', report(*arguments, "--format", "html"))[1]
    for text in (text_of(*arguments), gzip.decompress(base64.b64decode(saved)).decode()):
        assert "2 labels came after `label_wait` (30d) was over" in text
        assert "1 error of the model. `--label-wait 45d` would keep them." in text
        assert "1 label without a model matched no prediction" in text


@pytest.mark.parametrize(
    ("events", "late", "stray", "wait"),
    [
        ([predicted(1, 0), labeled(1, 30), labeled(2, 99)], 0, 1, None),
        ([predicted(1, 0), labeled(1, 40), labeled(1, 41)], 1, 0, "40d"),
        ([predicted(1, 0), predicted(1, 20), labeled(1, 45)], 1, 0, "45d"),
        ([predicted(1, 0), predicted(1, 50), labeled(1, 51), labeled(2, 0)], 0, 1, None),
        ([labeled(1, 0), predicted(1, 35)], 1, 0, "35d"),
        ([predicted(1, 0), labeled(1, 1), labeled(1, 50, 0)], 1, 0, "50d"),
        ([predicted(1, 0), labeled(1, 40, model="other")], 0, 1, None),
        ([{"id": 1, "score": 0.1}, predicted(2, 0), labeled(2, 40), labeled(1, 50)], 1, 0, "40d"),
    ],
    ids=[
        "at the last instant",
        "sent twice",
        "a repeated prediction",
        "an id used again",
        "before its prediction",
        "a correction",
        "of another model",
        "a prediction without a time",
    ],
)
def test_what_is_late_follows_the_rules_of_the_join(tmp_path, events, late, stray, wait):
    feed = feed_of(status := report_json(*files_of(tmp_path, events)))
    assert (feed["late_labels"], without_prediction(status)) == (late, stray)
    assert feed["label_wait_needed"] == wait


def test_an_error_that_was_counted_is_not_lost_when_its_label_comes_again(tmp_path):
    events = [predicted(1, 0), labeled(1, 1), labeled(1, 50)]
    feed = feed_of(report_json(*files_of(tmp_path, events)))
    assert (feed["late_labels"], feed["late_errors"]) == (1, 0)


def test_a_label_without_a_model_is_late_for_each_model_that_has_its_id(tmp_path):
    events = [predicted(1, 0, 0.1, model="a"), predicted(1, 5, 0.9, model="b"), labeled(1, 50)]
    status = report_json(*files_of(tmp_path, events))
    found = [(feed_of(status, m)["late_labels"], feed_of(status, m)["late_errors"]) for m in "ab"]
    assert (found, without_prediction(status)) == ([(1, 1), (1, 0)], 0)


@pytest.mark.parametrize(
    "events",
    [
        [predicted(1, 0), labeled(1, 1), labeled("stray", 29)],
        [predicted(1, 0), labeled(1, 1), predicted(2, 2), predicted(3, 99)],
    ],
    ids=["no wait ends", "every label matches"],
)
def test_an_input_that_can_have_no_late_label_is_read_once(tmp_path, monkeypatch, events):
    monkeypatch.delattr(Spool, "joined_rows_by_id")
    assert feed_of(report_json(*files_of(tmp_path, events)))["late_labels"] == 0


def loans(folder):
    """Declined ones get no label. A default shows within the wait, and a repayment after it."""
    events = [predicted(n, n / 10, float(n % 10 == 0)) for n in range(1000)]
    events += [labeled(n, n / 10 + 10) for n in range(1, 1000, 10)]
    events += [labeled(n, n / 10 + 70, 0) for n in range(1000) if n % 10 > 1]
    return files_of(folder, events)


@pytest.mark.parametrize(
    "flags",
    ["", "--since 2000-01", "--format json", "--format csv", "--by month --format html"],
)
def test_negatives_that_come_late_are_not_said_to_be_absent(tmp_path, flags):
    text = text_of(*loans(tmp_path), *flags.split())
    assert "many labels came after `label_wait` (30d); make it 70d" in text
    for untrue in "only positives", "no negatives", "set `unlabeled":
        assert untrue not in text
    if "json" not in flags and "csv" not in flags:
        assert re.search("(Note: |<li>)(.{20})", text)[2] == "800 labels came afte"


def test_a_running_monitor_names_the_wait_where_errors_come_late():
    monitor = Stepped("{label_wait: 1h, windows: [all]}")
    monitor.send(*({"id": n, "score": 0.1} for n in range(200)))
    monitor.send(*({"id": n, "label": 1} for n in range(20)))
    monitor.wait(1.5 * 3600)
    assert "only positives" in monitor.window("all")["estimated"]["reason"]
    monitor.send(*({"id": n, "label": int(n < 30)} for n in range(20, 200)))
    assert monitor.window("all")["estimated"]["reason"].endswith("(60m); make it longer")


def test_the_page_advises_no_audit_for_labels_that_are_only_late(tmp_path):
    packed = re.search('id="saved">([^<]*)', report(*loans(tmp_path), "--format", "html"))[1]
    data = gzip.decompress(base64.b64decode(packed)).decode()
    assert '"wants_labels":false' in data and '"wants_labels":true' not in data
