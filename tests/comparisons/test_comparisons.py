"""A champion and its challenger, against SciPy's exact test and DeLong's, computed directly."""

import random

import numpy as np
import pytest
import yaml
from scipy.stats import binomtest, norm
from sklearn.metrics import precision_score, roc_auc_score

from benchmarks.comparison import METRICS, looks, scores_of
from monitor.errors import MonitorError
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report, report_json
from tests.support.worlds import rows

CONFIG = """
compare: [{champion: v1, challenger: v2}]
windows: [1h, 100000]
segments: [g]
alerts: [{name: Worse, worse: recall}]
"""


def delong(label, scores):
    """The p-value."""
    positives, negatives = scores[:, label, None], scores[:, None, ~label]
    wins = (positives > negatives) + (positives == negatives) / 2
    gaps = wins[1] - wins[0]
    variance = sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    return 2 * norm.sf(abs(gaps.mean()) / variance**0.5)


def check(found, label, scores):
    flags = scores >= 0.5
    assert (found["pairs"], found["paired"]) == (len(label), True)
    for metric, own in ("recall", label), ("specificity", ~label), ("accuracy", label | ~label):
        one, other = (flags == label)[:, own]
        won, lost = int((other & ~one).sum()), int((one & ~other).sum())
        assert found[metric]["difference"] == pytest.approx(other.mean() - one.mean())
        assert found[metric]["p_value"] == pytest.approx(binomtest(won, won + lost).pvalue)
        assert found[metric]["only_challenger_right"] == won
    for metric, of, given in (
        ("precision", precision_score, flags),
        ("roc_auc", roc_auc_score, scores),
    ):
        assert found[metric]["difference"] == pytest.approx(
            of(label, given[1]) - of(label, given[0]), abs=1e-4
        )
    assert found["roc_auc"]["p_value"] == pytest.approx(delong(label, scores), rel=0.02)
    as_many = scores[1] >= np.sort(scores[1])[-flags[0].sum()]
    assert found["recall_at_same_share"]["challenger"] == pytest.approx(as_many[label].mean())


def labeled_events(label, scores, **more):
    by_model = zip(("v1", "v2"), scores, strict=True)
    columns = {"id": range(len(label)), "label": label} | more
    return [row | {"model": name} for name, own in by_model for row in rows(score=own, **columns)]


@pytest.mark.long
@pytest.mark.parametrize("form", ["events", "columns", "fields", "columns and labels", "versions"])
def test_every_form_gives_the_direct_figures(tmp_path, form):
    label, scores = scores_of(np.random.default_rng(0), 1500, 0.02)
    events, config = rows(v1=scores[0], v2=scores[1], label=label), {}
    if form == "events":
        events = labeled_events(label, scores)
    elif form == "versions":
        versions = zip(("v1", "v2"), scores, strict=True)
        events = [
            r | {"model_version": v} for v, s in versions for r in rows(id=range(1500), score=s)
        ]
        events += rows(id=range(1500), label=label)
    elif form == "fields":
        events = rows(old=scores[0], new=scores[1], label=label)
        config["models"] = {"v1": {"fields": {"score": "old"}}, "v2": {"fields": {"score": "new"}}}
    elif form == "columns and labels":
        events = rows(id=range(1500), v1=scores[0], v2=scores[1]) + rows(
            id=range(1500), label=label
        )
    arguments = *files_of(tmp_path, events, config), "--compare", "v1,v2"
    (found,) = report_json(*arguments)["comparisons"]
    check(found["windows"]["all"], label, scores)
    assert "Is v2 better?" in report(*arguments)


@pytest.mark.long
def test_pairs_follow_late_labels_corrections_retractions_and_kills(tmp_path):
    (label, scores), chance = scores_of(np.random.default_rng(1), 600, 0.02), random.Random(1)
    timed, kept = [], np.ones(600, bool)
    for n, truth in enumerate(label.tolist()):
        for name, score in zip(("v1", "v2"), scores[:, n], strict=True):
            timed.append((chance.random(), {"id": n, "model": name, "score": score}))
        right, wrong, gone = {"label": truth}, {"label": not truth}, {"retract": True}
        story = chance.choice(
            [[right], [wrong, right], [right, wrong, right], [right, gone, right], [wrong, gone]]
        )
        kept[n], times = story[-1] is right, sorted(1.5 * chance.random() for _ in story)
        timed += [(time, {"id": n} | each) for time, each in zip(times, story, strict=True)]
    events, monitor = (
        [each for _, each in sorted(timed, key=lambda e: e[0])],
        Watched(CONFIG, tmp_path),
    )
    for start in range(0, len(events), 150):
        monitor.send(*events[start : start + 150])
        monitor.wait(70)
        monitor = monitor.restarted(CONFIG, tmp_path) if start % 600 == 0 else monitor
    (found,) = monitor.status()["comparisons"]
    for window in found["windows"].values():
        check(window, label[kept], scores[:, kept])
    one, other = (scores >= 0.5) == label
    assert set(found["only_champion_right"]) == set(map(str, np.flatnonzero(one & ~other & kept)))


@pytest.mark.long
def test_a_rule_pages_when_the_challenger_is_worse_and_names_the_segment(tmp_path):
    label, scores = scores_of(np.random.default_rng(2), 6000, 0)
    group = np.arange(6000) % 3
    scores[1] *= np.where(group == 1, 0.6, 1)
    events = sorted(labeled_events(label, scores, g=group), key=lambda event: event["id"])
    monitor = Watched(CONFIG)
    monitor.send(*events)
    (page,) = monitor.notified
    assert (page.subject.model, page.state) == ("v2", "firing") and "Worse in g=1." in page.summary
    verdict = monitor.scrape().value("classifier_comparison_verdict", window="all", metric="recall")
    assert verdict == -1
    (incident,) = report_json(*files_of(tmp_path, events, yaml.safe_load(CONFIG)))["backtest"][
        "incidents"
    ]
    assert incident["start"]["event"] < 2000


def test_flagging_more_wins_on_recall_but_not_at_the_same_share():
    (label, scores), monitor = scores_of(np.random.default_rng(3), 4000, 0), Watched(CONFIG)
    monitor.send(*labeled_events(label, np.array([scores[0], scores[1] ** 0.4])))
    found = monitor.status()["comparisons"][0]["windows"]["all"]
    assert found["recall"]["verdict"] == "better"
    assert found["recall_at_same_share"]["verdict"] == found["roc_auc"]["verdict"] == "undecided"


def test_labels_that_follow_the_champions_flags_give_no_verdict():
    (label, scores), monitor = scores_of(np.random.default_rng(4), 4000, 0), Watched(CONFIG)
    monitor.send(*rows(id=range(4000), v1=scores[0], v2=scores[1]))
    reviewed = np.flatnonzero(scores[0] >= 0.5)
    monitor.send(*rows(id=reviewed, label=label[reviewed]))
    found = monitor.status()["comparisons"][0]["windows"]["all"]
    assert found["recall"]["p_value"] is None and found["recall"]["verdict"] == "undecided"
    assert found["recall"]["only_champion_right"] > 0 == found["recall"]["only_challenger_right"]
    assert "favour" in found["note"] and not monitor.notified


def test_many_classes_are_compared_by_accuracy_and_by_class():
    monitor = Watched("{classes: [a, b, c], compare: [{champion: v1, challenger: v2}]}")
    monitor.send(*rows(label=list("abc") * 50, v1=list("abc") * 50, v2=list("abb") * 50))
    found = monitor.status()["comparisons"][0]["windows"]["all"]
    assert (found["accuracy"]["verdict"], found["roc_auc"]["difference"]) == ("worse", None)
    assert [each["recall"]["difference"] for each in found["classes"].values()] == [0, 0, -1]


def test_a_few_cases_give_no_empty_interval(tmp_path):
    events = rows(label=[1, 0, 1], old=[0.2, 0.1, 0.8], new=[0.9, 0.2, 0.7])
    (found,) = report_json(*files_of(tmp_path, events), "--compare", "old,new")["comparisons"]
    assert [found["windows"]["all"][name]["interval"] for name in ("precision", "roc_auc")] == [
        None
    ] * 2


@pytest.mark.long
def test_a_canary_is_unpaired_and_the_cases_needed_are_about_right():
    *_, last = looks(0, 0.1, 30, is_canary=True, mean_size=600)
    assert (last["paired"], last["recall"]["verdict"]) == (False, "better")
    assert "unpaired" in last["note"] and last["recall_at_same_share"]["difference"] > 0
    seen = list(looks(0, 0.03, 60, mean_size=600))
    decided = next(at for at, each in enumerate(seen) if each["recall"]["verdict"] == "better")
    halfway = seen[decided // 2]
    assert 0.3 < (halfway["cases"] + halfway["recall"]["cases_needed"]) / seen[decided]["cases"] < 3


@pytest.mark.long
def test_equal_models_seldom_get_a_verdict_however_often_they_are_looked_at():
    runs = [list(looks(seed, 0, 20)) for seed in range(20)]
    wrong = [
        any(each[m]["verdict"] != "undecided" for each in run for m in METRICS) for run in runs
    ]
    significant = [
        any((each[m]["p_value"] or 1) < 0.05 for each in run for m in METRICS) for run in runs
    ]
    assert sum(wrong) <= 1 < 5 < sum(significant)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("{compare: [{champion: a, challenger: a}]}", "champion itself"),
        ("{models: {a: {}, b: {positive: x}}, compare: [{champion: a, challenger: b}]}", "classes"),
        ("{alerts: [{name: A, worse: recall}]}", "needs `compare`"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(MonitorError, match=message):
        Watched(config)
