"""Inputs that do not mean what they seem to: each gets a note, and a setting that mends it."""

import re
import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from monitor import Monitor
from monitor.errors import MonitorError
from tests.support.reading import counts
from tests.support.reports import report, report_json
from tests.support.stepped import Stepped

CONFIDENCE = "label,prediction,score / 1,1,0.8 / 1,1,0.7 / 0,0,0.95 / 0,0,0.6"
ANSWER = "truth,label,score / 1,1,0.9 / 0,1,0.6 / 1,0,0.7 / 0,0,0.95 / 0,0,0.8"
MANY_CONFIDENCES = "truth,label,score" + " / 1,1,0.9 / 0,1,0.6 / 1,0,0.7 / 0,0,0.95" * 5


@pytest.fixture
def arguments(tmp_path):
    def of(text, flags=""):
        (tmp_path / "rows.csv").write_text(text.replace(" / ", "\n") + "\n")
        return tmp_path / "rows.csv", *shlex.split(flags)

    return of


def interpretation(status):
    (model,) = status["models"].values()
    return model["interpretation"]


def figures(status):
    (model,) = status["models"].values()
    (figures,) = model["windows"]["all"]["classes"].values()
    return tuple(figures[key] for key in ("tp", "fp", "fn", "tn")), figures["roc_auc"]


MISREAD = {  # the rows, the flags given, what the note names, the flags that mend it, the truth
    "confidence": (CONFIDENCE, "", "--score-of prediction", None, ((2, 0, 0, 2), 1)),
    "confidence in percent": (
        "label,prediction,score / 1,1,80 / 1,1,70 / 0,0,95 / 0,0,100",
        *("", "--score-of prediction", None, ((2, 0, 0, 2), 1)),
    ),
    "confidence with no prediction": (
        MANY_CONFIDENCES,
        *("--label truth", "--score-of prediction", "--prediction label --score-of prediction"),
        ((5, 5, 5, 5), 0.75),
    ),
    "the other class's score": (
        "label,prediction,score,p1 / 1,1,0.2,0.8 / 0,0,0.9,0.1",
        *("", "--score", "--score p1", ((1, 0, 0, 1), 1)),
    ),
    "label is the answer": (
        ANSWER,
        *("", "--label truth --prediction label"),
        "--label truth --prediction label --score-of prediction",
        ((1, 1, 1, 2), 5 / 6),
    ),
    "the truth in other words": (
        "Ground Truth,label,score / spam,1,0.9 / ham,1,0.6 / ham,0,0.1",
        *("", "--label 'Ground Truth'"),
        "--label 'Ground Truth' --positive spam",
        ((1, 1, 0, 1), 1),
    ),
    "y_true beside label": (
        "y_true,label,score / 1,1,0.9 / 0,1,0.6 / 0,0,0.1",
        *("", "--label y_true --prediction label", None, ((1, 1, 0, 1), 1)),
    ),
    "no shared value": (
        "label,prediction / 1,LABEL_1 / 1,LABEL_1 / 0,LABEL_0",
        *("--positive 1", "--prediction-alias LABEL_1=1", None, ((2, 0, 0, 1), None)),
    ),
    "the positive in other words": (
        "label,prediction / fraud,fraudulent / ok,ok / ok,ok",
        *("--positive fraud", "--prediction-alias fraudulent=fraud", None, ((1, 0, 0, 2), None)),
    ),
    "ignore": (
        "label,score / 1,0.9 / 1,0.8 / 0,0.1 / -1,0.95 / 0,0.2",
        *("", "--missing-label=-1", None, ((2, 0, 0, 2), 1)),
    ),
    "outliers": (
        "label,prediction / 1,-1 / 0,1 / 0,1",
        *("", "--prediction-alias=-1=1 --prediction-alias 1=0", None, ((1, 0, 0, 2), None)),
    ),
    "placeholder": (
        "label,score / fraud,0.9 / ok,0.1 / Pending,0.8",
        *("--positive fraud", "--missing-label", "--missing-label pending", ((1, 0, 0, 1), 1)),
    ),
    "logits": (
        "label,score / 1,2.1 / 1,0.3 / 0,-0.4 / 0,-1.8",
        *("", "--threshold", "--threshold 0", ((2, 0, 0, 2), 1)),
    ),
    "percentages": (
        "label,score / 1,91 / 0,12",
        *("", "--threshold", "--threshold 50", ((1, 0, 0, 1), 1)),
    ),
}


@pytest.mark.parametrize("case", MISREAD)
def test_a_note_names_the_setting_that_gives_the_right_figures(arguments, case):
    rows, flags, named, mend, (right_counts, auc) = MISREAD[case]
    (note,) = interpretation(report_json(*arguments(rows, flags)))["notes"]
    assert named in note
    mended = report_json(*arguments(rows, f"{flags} {mend or named}"))
    assert figures(mended) == (right_counts, auc and pytest.approx(auc))
    assert interpretation(mended)["notes"] == []


@pytest.mark.parametrize(
    "rows, flags",
    [
        ("label,prediction,score / 1,1,0.8 / 0,0,0.4 / 1,0,0.1", ""),
        ("label,prediction,score" + " / 1,1,0.95 / 1,1,0.85 / 0,0,0.75 / 0,0,0.55" * 10, ""),
        ("label,prediction,score / 1,1,800 / 0,0,450", ""),
        ("label,prediction / 1,-1 / -1,1 / -1,-1", ""),
        ("label,prediction / cat,cat / dog,bird / bird,cat", "--positive cat"),
        ("label,prediction / fraud,ok", "--positive fraud"),
        ("truth,label,score / 1,1,0.9 / 0,0,0.2", ""),
        ("actual,label,score / spam,1,0.9 / ham,0,0.2", ""),
        ("target,label,score / a.com,1,0.9 / a.com,0,0.2 / b.com,0,0.2 / c.com,1,0.2", ""),
        (ANSWER, "--label label"),
    ],
)
def test_input_that_is_read_rightly_gets_no_note(arguments, rows, flags):
    assert interpretation(report_json(*arguments(rows, flags)))["notes"] == []


def test_one_score_that_is_named_for_many_classes_gets_a_note():
    monitor = Stepped("{classes: [a, b, c], fields: {score: confidence}}")
    monitor.send({"label": "a", "prediction": "b", "confidence": 0.7})
    [note] = monitor.status()["models"]["default"]["interpretation"]["notes"]
    assert "a score for each class in 'confidence'" in note


def test_the_line_lists_every_value_with_its_count(arguments):
    rows = r"id,label,prediction / 1,fraud,fraud / 2,ok,NOT_PARSABLE / 3,ok,ok / 4,fraud.,ok"
    rows += r" / 5,\N,fraud / 6,?,fraud"
    status = report_json(*arguments(rows, "--positive fraud"))
    assert status["models"]["default"]["label_feed"]["pending_predictions"] == 2
    assert interpretation(status)["summary"] == (
        "Read as: label 'label', prediction 'prediction'; no scores. "
        r"Labels: positive 'fraud' (1); negative 'ok' (2), 'fraud.' (1); "
        r"no label yet '?' (1), '\N' (1). "
        "Predictions: positive 'fraud' (3); negative 'ok' (2), 'NOT_PARSABLE' (1)."
    )
    text = re.sub(r"\s+", " ", report(*arguments(rows, "--positive fraud")))
    assert interpretation(status)["summary"] in text
    assert "Note: These labels counted as negative: 'fraud.' (1)." in text


def test_the_threshold_is_given_only_where_it_decided(arguments):
    assert "default threshold 0.5" in report(*arguments("label,score / 1,0.9"))
    assert interpretation(report_json(*arguments(CONFIDENCE)))["threshold"] is None


def test_confidences_give_the_auc_of_the_probabilities(tmp_path):
    random = np.random.default_rng(1)
    label = random.random(2000) < 0.3
    chance = (1 / (1 + np.exp(-random.normal(2 * label - 1)))).round(2)
    rows = {"label": label, "prediction": chance >= 0.5, "score": np.maximum(chance, 1 - chance)}
    pl.DataFrame(rows).write_parquet(path := tmp_path / "rows.parquet")
    _, auc = figures(report_json(path, "--score-of", "prediction"))
    assert auc == pytest.approx(roc_auc_score(label, chance), abs=1e-3)


def test_live_it_is_logged_once_outlasts_a_restart_and_ends_with_the_setting(tmp_path, caplog):
    caplog.set_level("INFO")
    monitor = Stepped("positive: fraud", tmp_path)
    monitor.send(*({"id": n, "score": 0.9} for n in range(9)))
    for n, label in enumerate(["fraud", "ok", "pending", "pending", "ok"]):
        monitor.send({"id": n, "label": label})
    assert "negative 'ok' (1), 'pending' (1)" in caplog.text
    assert caplog.text.count("--missing-label") == 1
    before = interpretation(monitor.status())
    assert before["labels"][-1] == {"value": "pending", "class": "not fraud", "count": 2}
    monitor.store.close()
    monitor = Stepped("positive: fraud", tmp_path)
    assert interpretation(monitor.status()) == before
    monitor.configure("{positive: fraud, missing_labels: pending}")
    monitor.send({"id": 10, "score": 0.9, "label": "pending"})
    assert interpretation(monitor.status())["notes"] == []
    assert monitor.feed()["pending_predictions"] == 5


def test_junk_values_are_bounded_and_keep_no_positive_out():
    monitor = Monitor(positive="fraud", windows=["all"])
    for start in range(0, 5000, 1000):
        monitor.record_many(label=[f"x{n}" for n in range(start, start + 1000)], score=0.1)
    monitor.record(label="fraud", score=0.9)
    labels = interpretation(status := monitor.status())["labels"]
    assert len(labels) == 32
    assert sum(value["count"] for value in labels) == sum(counts(status, class_="fraud")) == 5001
    assert labels[0] == {"value": "fraud", "class": "fraud", "count": 1}


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"missing_labels": ["1"]}, "is a class"),
        ({"classes": ["a", "b"], "prediction_aliases": {"x": "c"}}, "must name a class: a, b"),
        ({"classes": ["a", "b"], "fields": {"score": {"a": "p"}}}, "no field for the class 'b'"),
        ({"fields": {"score": ["p"]}}, "a field for each class"),
    ],
)
def test_a_setting_that_contradicts_the_classes_is_refused(settings, message):
    with pytest.raises(MonitorError, match=message):
        Monitor(**settings)
