"""Multilabel models and top-k accuracy, against scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from monitor.outputs.cases import chosen_cases
from monitor.outputs.curves import curves_of, selected
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report, report_json
from tests.support.worlds import rows

TAGS = ["toxic", "spam", "self harm"]
THRESHOLDS = np.array([0.5, 0.3, 0.7])
CONFIG = """
tags: [toxic, spam, self harm]
threshold: {spam: 0.3, self harm: 0.7}
windows: [1h, 5000, all]
segments: [g]
fields: {weight: w}
"""


def world(size, tags=TAGS):
    chance = np.random.default_rng(0)
    score = chance.random((size, len(tags))).round(3)
    truth = chance.random(score.shape) < score**2
    return score, truth, [np.array(tags)[row].tolist() for row in truth]


def check(window, truth, score, weight=None):
    flags, given = score >= THRESHOLDS, {"sample_weight": weight}
    assert window["accuracy"] == pytest.approx(metrics.accuracy_score(truth, flags, **given))
    for average in ("micro", "macro", "weighted"):
        expected = metrics.precision_recall_fscore_support(truth, flags, average=average, **given)
        shown = [window[f"{average}_{name}"] for name in ("precision", "recall", "f1")]
        assert shown == pytest.approx(expected[:3])
    aucs = [window["classes"][tag]["roc_auc"] for tag in TAGS]
    assert aucs == pytest.approx(metrics.roc_auc_score(truth, score, average=None, **given))


def test_late_labels_corrections_weights_segments_and_history(tmp_path):
    (score, truth, lists), monitor = world(400), Watched(CONFIG, tmp_path)
    weight, group = np.arange(400) % 5 + 1, np.arange(400) % 2
    scores = [dict(zip(TAGS, row, strict=True)) for row in score.tolist()]
    monitor.send(*rows(id=range(400), score=scores, w=weight, g=group))
    monitor.send(*({"id": n, "label": lists[-n]} for n in range(200)))
    monitor = monitor.restarted(CONFIG, tmp_path, after=4000)
    monitor.send(*({"id": n, "label": tags} for n, tags in enumerate(lists)))
    assert [] in lists and monitor.feed()["pending_predictions"] == 0
    in_history = monitor.status(since="1d")["models"]["default"]["windows"]["range"]
    for window in monitor.window("5000"), monitor.window("all"), in_history:
        check(window, truth, score, weight)
        check(window["segments"]["g"]["1"], truth[1::2], score[1::2], weight[1::2])
    check(monitor.window("all")["estimated"], truth, score, weight)
    scrape, spam = monitor.scrape(), monitor.window("all")["classes"]["spam"]
    assert scrape.value("classifier_recall", window="all", class_="spam") == spam["recall"]
    assert len(scrape.values("classifier_segment_macro_f1", window="all")) == 2
    assert "some tag" not in {s.labels.get("class") for s in scrape.samples if "recall" in s.name}
    snapshot = monitor.durable.snapshot()
    curves = curves_of(selected(snapshot, {"class": "spam", "window": "all"}))
    assert curves["threshold_advice"] == spam["threshold_advice"]
    missed = list(chosen_cases(snapshot, {"class": "spam", "outcome": "false_negative"}).cases)
    assert {int(c["id"]) for c in missed} == set(np.flatnonzero(truth[:, 1] & (score[:, 1] < 0.3)))


@pytest.mark.parametrize("form", ["python", "bars", "indicators", "parquet"])
def test_tables_with_a_column_for_each_tag(tmp_path, form):
    score, truth, lists = world(100)
    label = {
        "python": list(map(str, lists)),
        "bars": ["|".join(tags).upper() or "[]" for tags in lists],
        "indicators": list(map(str, truth.astype(int))),
        "parquet": lists,
    }[form]
    table = pl.DataFrame({"label": label} | dict(zip(TAGS, score.T, strict=True)))
    (table.write_parquet if form == "parquet" else table.write_csv)(path := tmp_path / "events")
    flags = path, "--tags", ",".join(TAGS), "--threshold", "spam=0.3,self harm=0.7"
    check(report_json(*flags)["models"]["default"]["windows"]["all"], truth, score)
    assert "Exact match" in report(*flags) and "Threshold advice for spam" in report(*flags)


def test_the_last_of_many_tags_survives_the_join(tmp_path):
    tags = [f"t{n}" for n in range(52)]
    monitor = Watched(config := f"{{tags: {tags}, windows: [all], alerts: []}}", tmp_path)
    monitor.send({"id": 1, "prediction": ["t0", "t51"]}, {"id": 1, "label": ["t51"]})
    assert monitor.send({"prediction": [], "label": ["t52"]}).errors[0].reason == "unknown_label"
    monitor = monitor.restarted(config, tmp_path)
    monitor.send({"id": 1, "label": ["t51", "t0"]})
    assert (monitor.window()["accuracy"], monitor.window()["classes"]["t51"]["tp"]) == (1, 1)


def test_classes_that_become_tags_start_afresh():
    monitor = Watched("{classes: [a, b], windows: [all]}")
    monitor.send({"id": 1, "score": [0.9, 0.1]})
    monitor.configure("{tags: [a, b], windows: [all]}")
    monitor.send({"id": 1, "label": ["a"]})
    assert monitor.status()["labels_without_model"]["pending_labels"] == 1


def test_each_tag_alerts_by_itself_and_averages_can_be_watched():
    monitor = Watched("""
    tags: [a, b]
    windows: [100]
    alerts:
      - {name: Misses, spike: false_negatives, baseline: 0.05}
      - {name: Macro, metric: macro_recall, window: 100, below: 0.6}
      - {name: Exact, metric: accuracy, window: 100, below: 0.5}
    """)
    right, wrong = ({"label": ["a", "b"], "score": [0.9, b]} for b in (0.9, 0.1))
    monitor.send(*[right] * 100, *[wrong] * 100, *[right] * 400)
    fired = {
        c.subject.name: (c.subject.class_name, c.event)
        for c in monitor.changes
        if c.state == "firing"
    }
    assert fired.keys() == {"Misses", "Macro", "Exact"} and monitor.story.count("resolved") == 3
    assert (fired["Misses"][0], fired["Exact"], fired["Macro"]) == ("b", (None, 151), (None, 182))


CLASSES = [f"c{n}" for n in range(50)]


def fifty_classes(size=1500):
    chance = np.random.default_rng(0)
    score = chance.dirichlet(np.full(50, 0.1), size)
    return score, (chance.random((size, 1)) > score.cumsum(axis=1)).sum(axis=1)


@pytest.mark.parametrize(("given", "span"), [(50, "all"), (5, "all"), (5, "1h"), (50, "10000")])
def test_top_k_accuracy_also_of_models_that_give_only_their_top_few(given, span):
    (score, label), weight = fifty_classes(), np.arange(1500) % 3 + 1
    rule = f"name: Low, metric: top_k_accuracy, k: 3, window: {span}, below: 0.99, min_events: 50"
    monitor = Watched(
        f"{{classes: {CLASSES}, top_k: [1, 3], windows: [{span}], fields: {{weight: w}}, "
        f"alerts: [{{{rule}}}]}}"
    )
    top = [{CLASSES[at]: row[at] for at in np.argsort(-row)[:given]} for row in score]
    assert monitor.send(*rows(score=top, label=np.array(CLASSES)[label], w=weight)).rejected == 0
    expected = metrics.top_k_accuracy_score(
        label, score, k=3, sample_weight=weight, labels=range(50)
    )
    window = monitor.window(span)
    assert window["top_k_accuracy"] == pytest.approx({"1": window["accuracy"], "3": expected})
    assert monitor.scrape().value("classifier_top_k_accuracy", k="3") == pytest.approx(expected)
    assert (window["classes"]["c0"]["brier"] is None, monitor.state) == (given == 5, "firing")


def test_the_report_of_many_classes_leads_with_the_weakest(tmp_path):
    score, label = fifty_classes()
    score[:, 7] = 0
    files = files_of(
        tmp_path, rows(score=score, label=np.array(CLASSES)[label]), {"classes": CLASSES}
    )
    text = report(*files)
    assert len(text.splitlines()) < 80 < 800 < len(report(*files, "--all-classes").splitlines())
    assert text.partition("The weakest 10 of 50")[2].splitlines()[3].split()[0] == "c7"
