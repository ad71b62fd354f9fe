"""Two models or versions that see different cases: side by side, or one after the other."""

import json

import numpy as np
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import roc_auc_score

from monitor.engine.commands import Forget
from monitor.errors import MonitorError
from monitor.outputs.page.overview import overview_of
from tests.alerts.watched import Watched
from tests.support.reports import files_of, report, report_json, rows_of
from tests.support.stepped import START
from tests.support.worlds import rows

DAY = 86400
CONFIG = {
    "compare": [{"champion": "v1", "challenger": "v2"}],
    "windows": ["24h"],
    "segments": ["region"],
    "alerts": [{"name": "Worse", "worse": "recall"}],
}


class Canary:
    """For four days v2 has a quarter of the traffic. It is better, but for one region."""

    def __init__(self, size=6000, in_north=0.1):
        chance = np.random.default_rng(0)
        self.is_new, self.label = chance.random(size) < 0.25, chance.random(size) < 0.5
        self.region = chance.choice(["north", "south", "east"], size, p=[0.06, 0.5, 0.44])
        recall = np.where(self.is_new, np.where(self.region == "north", in_north, 0.92), 0.8)
        self.flag = chance.random(size) < np.where(self.label, recall, 0.1)
        self.score = ((self.flag + chance.random(size)) / 2).round(3).clip(0, self.flag / 2 + 0.499)
        self.time = START + np.arange(size) * 4 * DAY // size

    def events(self, field, **more):
        columns = {"label": self.label, "score": self.score, "region": self.region}
        columns |= {field: np.where(self.is_new, "v2", "v1"), "timestamp": self.time}
        return [row | more for row in rows(**columns)]

    def check(self, found, cases=True):
        sides = [(self.is_new == is_new) & cases for is_new in (False, True)]
        assert (found["paired"], found["cases"]) == (False, np.sum(sides))
        caught = [self.flag[side & self.label] for side in sides]
        assert found["recall"]["difference"] == pytest.approx(caught[1].mean() - caught[0].mean())
        table = [np.bincount(flags) for flags in caught]
        expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
        assert np.log(found["recall"]["p_value"]) == pytest.approx(np.log(expected), rel=0.05)
        auc = roc_auc_score(self.label[sides[1]], self.score[sides[1]])
        assert found["roc_auc"]["challenger"] == pytest.approx(auc, abs=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("field", ["model", "model_version"])
def test_a_canary_has_all_its_cases_its_history_and_its_worst_segment(tmp_path, field):
    canary, config = Canary(), json.dumps(CONFIG)
    events, monitor = canary.events(field), Watched(config, tmp_path)
    for day in range(4):
        monitor.wait(DAY)
        monitor.send(*events[1500 * day :][:1500])
        monitor.durable.archive(is_due=True)
        monitor = monitor.restarted(config, tmp_path) if day == 1 else monitor
    status = monitor.status()
    assert list(status["models"]) == (["v1", "v2"] if field == "model" else ["default"])
    whole, last = (status["comparisons"][0]["windows"][name] for name in ("all", "24h"))
    canary.check(whole)
    assert (whole["recall"]["verdict"], last["recall"]["verdict"]) == ("better", "undecided")
    (worse,) = whole["worse_segments"]
    in_north = canary.flag[canary.is_new & canary.label & (canary.region == "north")].mean()
    assert (worse["segment"], worse["challenger"]) == ("north", pytest.approx(in_north))

    asked = {"since": "2030-01-06", "until": "2030-01-08", "by": "day"}
    model = "v2" if field == "model" else "default"
    arguments = [f"--{key}={value}" for key, value in asked.items()]
    replayed = report_json(*files_of(tmp_path, events, CONFIG), *arguments)
    day = (canary.time - START + 9 * 3600) // DAY
    for (found,) in monitor.status(**asked, model=model)["comparisons"], replayed["comparisons"]:
        canary.check(found["windows"]["range"], (day == 1) | (day == 2))
        canary.check(found["periods"]["2030-01-07"], day == 2)
        assert found["windows"]["range"]["worse_segments"][0]["segment"] == "north"

    (card,) = overview_of(monitor.durable.snapshot())["comparisons"]
    assert (card["window"], card["recall"]) == ("all", whole["recall"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("more", "fields"),
    [
        ({}, {"model": "fraud"}),
        ({"models": {"other": {}, "fraud": {}}}, {"model": "fraud"}),
        (
            {"compare": [{"champion": "v1", "challenger": "v2", "model": "fraud"}]},
            {"model": "fraud"},
        ),
        ({"models": {"fraud": {"names": ["v*"]}}}, {}),
    ],
)
def test_a_rule_names_the_version_that_is_worse(more, fields):
    canary = Canary(3000)
    canary.score *= np.where(canary.is_new & (canary.region == "south"), 0.6, 1)
    events = canary.events("model_version" if fields else "model", **fields)
    pages = []
    for size in 3000, 170:
        monitor = Watched(json.dumps(CONFIG | more | {"clock": "arrival"}))
        for start in range(0, 3000, size):
            monitor.send(*events[start : start + size])
        pages += monitor.notified
    for page in pages:
        assert (page.subject.model, page.subject.segment) == ("fraud", "v2")
    assert len(pages) == 2 and "region=south" in pages[0].summary


def test_the_report_compares_versions_and_agrees_with_their_table(tmp_path):
    events = Canary().events("model_version")
    arguments = *files_of(tmp_path, events), "--compare", "v1,v2", "--segment", "region"
    text = report(*arguments, "--by", "day")
    assert "v2 against v1, versions of model default" in text and "Model v1" not in text
    found = {row[0]: row for row in reversed(rows_of(text))}
    assert "better" in found["Recall"] and found["Recall"][2] in text.partition("Versions")[2]
    assert found["region=north"][1] == "recall" and "2030-01-07" in found


@pytest.mark.long
def test_versions_one_after_the_other_must_differ_by_more_than_days_do(tmp_path):
    chance, day = np.random.default_rng(1), np.arange(12_000) // 1000
    recalls = np.array([0.9, 0.7, 0.85, 0.8, 0.95, 0.75, 0.7, 0.9, 0.65, 0.8, 0.7, 0.85])

    def recall_of(is_new):
        flags = chance.random(len(day)) < recalls[day] - 0.04 * (is_new & is_mixed)
        events = rows(
            timestamp=START + np.arange(len(day)) * DAY // 1000,
            model_version=np.where(is_new, "v2", "v1"),
            label=np.ones(len(day), int),
            prediction=flags,
        )
        (found,) = report_json(*files_of(tmp_path, events), "--compare=v1,v2")["comparisons"]
        return found["windows"]["all"]["recall"], found["windows"]["all"]["note"]

    is_mixed = False
    recall, note = recall_of(day >= 6)
    assert recall["difference"] < -0.04 and recall["verdict"] == "undecided"
    assert "different times" in note
    is_mixed = True
    recall, note = recall_of(chance.random(len(day)) < 0.5)
    assert recall["difference"] > -0.05 and recall["verdict"] == "worse" and "at random" in note


@pytest.mark.long
@pytest.mark.parametrize("unlabeled", [[], ["--unlabeled=negative"]])
def test_a_new_version_does_not_win_because_its_misses_have_not_come(tmp_path, unlabeled):
    chance, size = np.random.default_rng(2), 4000
    time, is_caught = START + np.arange(size) * 20 * DAY // size, chance.random(size) < 0.7
    version = np.where(time < START + 17 * DAY, "v1", "v2")
    events = rows(id=range(size), timestamp=time, prediction=is_caught, model_version=version)
    labeled_at = time + np.where(is_caught, 60, chance.exponential(3 * DAY, size)).astype(int)
    labels = rows(id=range(size), timestamp=labeled_at, label=np.ones(size, int))
    events += [label for label in labels if label["timestamp"] < time[-1]]
    assert is_caught[(version == "v2") & (labeled_at < time[-1])].mean() > 0.84
    status = report_json(*files_of(tmp_path, events), "--compare=v1,v2", *unlabeled)
    for found in status["comparisons"][0]["windows"].values():
        assert found["recall"]["verdict"] == "undecided"
    assert status["models"]["default"]["versions"][1]["verdict"] == "undecided"
    if unlabeled:
        assert found["basis"] == "estimated"
        assert found["recall"]["challenger"] == pytest.approx(0.7, abs=0.06)
    else:
        assert "less time for its labels" in found["note"]


@pytest.mark.long
@pytest.mark.parametrize("form", ["columns", "canary"])
def test_tags_are_compared_each_by_itself(tmp_path, form):
    chance, size = np.random.default_rng(3), 3000
    truth, region = chance.random((size, 2)) < 0.4, chance.choice(["north", "south"], size)
    scores = {name: 0.35 * truth + 0.65 * chance.random((size, 2)) for name in ("v1", "v2")}
    scores["v2"][region == "north", 1] *= 0.6
    events, cases = [], {"v1": np.arange(size), "v2": np.arange(size)}
    for at in range(size):
        row = {"label": np.array(["toxic", "spam"])[truth[at]].tolist(), "region": region[at]}
        name = "v2" if at % 2 else "v1"
        both = {name: each[at].tolist() for name, each in scores.items()}
        events.append(row | (both if form == "columns" else {"model": name, "score": both[name]}))
    if form == "canary":
        cases = {"v1": cases["v1"][::2], "v2": cases["v2"][1::2]}
    status = report_json(*files_of(tmp_path, events, CONFIG | {"tags": ["toxic", "spam"]}))
    found = status["comparisons"][0]["windows"]["all"]
    for side, name in ("champion", "v1"), ("challenger", "v2"):
        label, score = truth[cases[name]], scores[name][cases[name]]
        assert found["accuracy"][side] == pytest.approx(((score >= 0.5) == label).all(1).mean())
        auc = roc_auc_score(label[:, 1], score[:, 1])
        assert found["classes"]["spam"]["roc_auc"][side] == pytest.approx(auc, abs=1e-3)
    assert [of["recall"]["verdict"] for of in found["classes"].values()] == ["undecided", "worse"]
    assert [(s["segment"], s["class"]) for s in found["worse_segments"]] == [("north", "spam")]
    assert [(i["model"], i["class"]) for i in status["backtest"]["incidents"]] == [("v2", "spam")]


def test_one_name_that_is_no_model_is_a_mistake():
    with pytest.raises(MonitorError, match="no model"):
        Watched("{models: {v1: {}, v2: {}}, compare: [{champion: v1, challenger: v3}]}")


def test_versions_are_compared_once_asked_and_again_after_their_model_is_forgotten():
    canary, config = Canary(2000), CONFIG | {"clock": "arrival"}
    monitor = Watched(json.dumps(config | {"compare": [], "alerts": []}))
    monitor.send(*(events := canary.events("model_version", model="fraud")))
    monitor.configure(json.dumps(config))
    assert list(monitor.status()["models"]) == ["fraud"]
    canary.check(monitor.status()["comparisons"][0]["windows"]["all"])
    monitor.change(lambda driver: driver.apply(Forget("fraud", "request")))
    assert monitor.status()["comparisons"][0]["windows"]["all"]["cases"] == 0
    monitor.send(*events)
    assert list(monitor.status()["models"]) == ["fraud"]
    canary.check(monitor.status()["comparisons"][0]["windows"]["all"])
