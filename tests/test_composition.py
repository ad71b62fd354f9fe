"""Every kind of model, with every kind of label, has the direct counts in every view and output.

Cases come in the first minutes after 09:00 on three days, so none is near the edge of a window.
"""

import base64
import gzip
import json
import re
from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

from tests.support.reports import files_of, report, report_json, rows_of
from tests.support.stepped import START, Stepped, counts_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

CASES, DAY = 600, 86400
DAYS = ["2030-01-05", "2030-01-06", "2030-01-07"]
CLASSES = {"binary": ["1"], "classes": ["x", "y", "z"], "tags": ["x", "y"]}
OUTCOMES = ("true_positive", "false_positive", "false_negative", "true_negative")


@dataclass
class Traffic:
    """The cases that models a and b both predict. Matrices have a column for each class."""

    kind: str
    labels: str

    def __post_init__(self):
        chance, self.classes = np.random.default_rng(0), CLASSES[self.kind]
        shape, number = (CASES, len(self.classes)), np.arange(CASES)
        self.truth = self._decided(chance.random(shape) * 0.8)
        self.scores = {
            model: (0.3 * self.truth + 0.7 * chance.random(shape)).round(6) for model in "ab"
        }
        self.flags = {model: self._decided(scores) for model, scores in self.scores.items()}
        self.day, self.segment = number * 3 // CASES, chance.choice(["p", "q"], CASES)
        self.predicted_at = START + self.day * DAY + number % 200
        is_late = (self.labels == "late") & (chance.random(CASES) < 0.5)
        self.labeled_at = self.predicted_at + 300 + DAY * (is_late & (self.day < 2))
        self.weight = chance.integers(1, 4, CASES) if self.labels == "weighted" else 1 + 0 * number
        is_reviewed = self.flags["a"][:, 0] | (chance.random(CASES) < 0.3)
        self.has_label = is_reviewed | (self.labels != "partial")

    def _decided(self, scores):
        return scores == scores.max(1, keepdims=True) if self.kind == "classes" else scores >= 0.5

    @property
    def config(self):
        config = {
            "clock": "event",
            "windows": ["12h", 1000, "all"],
            "segments": ["g"],
            "alerts": [],
        }
        config |= {"fields": {"weight": "w"}} if self.labels == "weighted" else {}
        config |= {} if self.kind == "binary" else {self.kind: self.classes}
        pair = {"champion": "a", "challenger": "b"}
        return config | {"compare": [pair]}

    def _label(self, case):
        names = np.array(self.classes)[self.truth[case]].tolist()
        return names if self.kind == "tags" else names[0] if self.kind == "classes" else len(names)

    @property
    def events(self):
        events = []
        for case in range(CASES):
            for model, scores in self.scores.items():
                score = scores[case].tolist()
                known = {"id": case, "model": model, "w": int(self.weight[case])}
                made = known | {"timestamp": int(self.predicted_at[case]), "g": self.segment[case]}
                made["score"] = score[0] if self.kind == "binary" else score
                label = {"label": self._label(case)}
                if self.labels == "prompt":
                    events.append(made | label)
                    continue
                events.append(made)
                at = int(self.labeled_at[case])
                if self.labels == "corrected" and case % 3 == 0:
                    events.append(known | {"timestamp": at - 60, "label": self._label(case - 1)})
                if self.has_label[case]:
                    events.append(known | {"timestamp": at} | label)
        return sorted(events, key=lambda event: event["timestamp"])

    @property
    def windows(self):
        """The cases in each. A window goes by the time of the label."""
        everything = np.ones(CASES, bool)
        return {"12h": self.labeled_at >= START + 2 * DAY, "1000": everything, "all": everything}

    def counts(self, cases):
        """Model a's tp, fp, fn and tn among the labeled of these cases, for each class."""
        weight, truth, flags = self.weight * cases * self.has_label, self.truth, self.flags["a"]
        cells = [weight @ (t & f) for f in (flags, ~flags) for t in (truth, ~truth)]
        return dict(zip(self.classes, map(tuple, np.transpose(cells).tolist()), strict=True))

    def accuracy(self, cases, model="a"):
        is_right = (self.flags[model] == self.truth).all(axis=1)
        return np.average(is_right, weights=self.weight * cases * self.has_label)


@pytest.fixture(
    scope="module",
    params=[
        (kind, labels)
        for kind in CLASSES
        for labels in ("prompt", "late", "partial", "corrected", "weighted")
    ],
    ids="-".join,
)
def traffic(request):
    return Traffic(*request.param)


@pytest.fixture(scope="module")
def files(traffic, tmp_path_factory):
    return files_of(tmp_path_factory.mktemp("report"), traffic.events, traffic.config)


def assert_figures(figures, traffic, cases):
    assert figures["events"] == (cases & traffic.has_label).sum()
    if traffic.labels == "partial":
        assert figures["basis"] == "estimated"
        assert figures["accuracy"] == (figures["estimated"] or {}).get("accuracy")
    else:
        assert figures["accuracy"] == approx(traffic.accuracy(cases))
    for name, (tp, fp, fn, tn) in traffic.counts(cases).items():
        assert counts_of(figures["classes"][name]) == approx((tp, fp, fn, tn))
        if traffic.labels != "partial":
            assert figures["classes"][name]["recall"] == approx(tp / (tp + fn))


def assert_window(window, traffic, cases):
    assert_figures(window, traffic, cases)
    assert window["labeled"]["accuracy"] == approx(traffic.accuracy(cases))
    for name in "pq":
        assert_figures(window["segments"]["g"][name], traffic, cases & (traffic.segment == name))


def assert_status(status, traffic):
    for name, cases in traffic.windows.items():
        assert_window(status["models"]["a"]["windows"][name], traffic, cases)
        compared = status["comparisons"][0]["windows"][name]
        if (name, traffic.labels) == ("1000", "partial"):  # a count window has no estimate
            assert compared["accuracy"]["difference"] is None
        else:
            assert_compared(compared, traffic, cases)


def assert_compared(compared, traffic, cases):
    assert compared["pairs"] == (cases & traffic.has_label).sum()
    if traffic.labels == "partial":
        assert compared["basis"] == "estimated"
        assert_near_the_whole_gain(compared["accuracy"]["difference"], traffic, cases)
        return
    assert compared["accuracy"]["champion"] == approx(traffic.accuracy(cases))
    assert compared["accuracy"]["challenger"] == approx(traffic.accuracy(cases, "b"))
    for name, (tp, _, fn, _) in traffic.counts(cases).items():
        assert compared["classes"].get(name, compared)["recall"]["champion"] == approx(
            tp / (tp + fn)
        )


def assert_near_the_whole_gain(gain, traffic, cases):
    """The labels of these tags go by the first one's flag, so the second has no fair sample."""
    one, other = ((flags == traffic.truth).all(axis=1)[cases] for flags in traffic.flags.values())
    if gain is not None or traffic.kind != "tags":
        assert gain == approx(other.mean() - one.mean(), abs=2 / cases.sum() ** 0.5)


def assert_history(status, traffic):
    """The status is of the last two days. Ranges and periods go by the time of the prediction."""
    model = status["models"]["a"]
    assert_window(model["windows"]["range"], traffic, traffic.day > 0)
    assert list(model["periods"]) == DAYS[1:]
    (compared,) = status["comparisons"]
    assert_compared(compared["windows"]["range"], traffic, traffic.day > 0)
    for day in 1, 2:
        assert_compared(compared["periods"][DAYS[day]], traffic, traffic.day == day)
        assert_window(model["periods"][DAYS[day]], traffic, traffic.day == day)


def assert_shown(counts, basis, traffic, cases):
    """An estimate is marked, and shares out exactly the cases that were flagged and passed."""
    if traffic.labels != "partial":
        assert basis == ("weighted" if traffic.labels == "weighted" else "")
        assert counts == traffic.counts(cases)
        return
    assert basis == "estimated"
    for name, flags in zip(traffic.classes, traffic.flags["a"][cases].T, strict=True):
        tp, fp, fn, tn = counts[name]
        assert (tp + fp, fn + tn) == approx((flags.sum(), (~flags).sum()), abs=1)


def test_the_service(traffic, tmp_path):
    monitor = Stepped(json.dumps(traffic.config), tmp_path, START + 2 * DAY + 600)
    events = traffic.events
    for start in range(0, len(events), 700):
        assert monitor.send(*events[start : start + 700]).accepted == len(events[start:][:700])
    assert_status(monitor.status(), traffic)
    assert_history(monitor.status(since=DAYS[1], by="day"), traffic)

    scrape = monitor.scrape()
    for window, cases in traffic.windows.items():
        for family, segment, within in (
            ("classifier_window_outcomes", {}, cases),
            ("classifier_segment_window_outcomes", {"segment": "q"}, traffic.segment == "q"),
        ):
            for name, counts in traffic.counts(cases & within).items():
                labels = {"model": "a", "window": window, "class_": name} | segment
                assert [scrape.value(family, outcome=o, **labels) for o in OUTCOMES] == [*counts]
        gain = scrape.value("classifier_comparison_difference", window=window, metric="accuracy")
        if traffic.labels != "partial":
            assert gain == approx(traffic.accuracy(cases, "b") - traffic.accuracy(cases))
        elif window != "1000":
            assert_near_the_whole_gain(gain, traffic, cases)


def test_the_json_report(traffic, files):
    assert_status(report_json(*files), traffic)
    assert_history(report_json(*files, "--since", DAYS[1], "--by", "day"), traffic)


def test_the_terminal_report(traffic, files):
    before, _, text = report(*files, "--by", "day").partition("Model b:")[0].partition("Model a:")
    rows, basis = rows_of(text), re.search(r"^Metrics \(?([a-z ]*)", text + " ", re.MULTILINE)
    marks = {"partial": "estimated", "weighted": "weighted"}
    title = "By day of the prediction, in UTC"
    title += f" ({marks[traffic.labels]})" if traffic.labels in marks else ""
    table = rows[rows.index([title]) + 1 :]
    for day, date in enumerate(DAYS):
        lines = [dict(zip(table[0], row, strict=True)) for row in table if row[0] == date]
        counts = {line["Class"]: (int(line["FP"]), int(line["FN"])) for line in lines}
        if traffic.labels == "partial":
            assert all(line["Complete"].endswith("%") for line in lines)
        else:
            assert counts == {n: c[1:3] for n, c in traffic.counts(traffic.day == day).items()}
    assert (basis[1] if basis else "") == marks.get(traffic.labels, "")
    everything = traffic.windows["all"]
    assert f"{traffic.accuracy(everything):.4f}" in text
    assert sum(row[0] in ("g=p", "g=q") for row in rows) == 2
    accuracies = [f"{traffic.accuracy(everything, model):.4f}" for model in "ab"]
    is_labeled = ["Accuracy", *accuracies] in [row[:3] for row in rows_of(before)]
    assert is_labeled == (traffic.labels != "partial")


def test_the_html_report(traffic, files):
    saved = re.search(r'id="saved">([^<]*)<', report(*files, "--format", "html"))[1]
    data = json.loads(gzip.decompress(base64.b64decode(saved)))
    parts = {tuple(key): part for key, part in data["parts"]}
    windows = traffic.windows
    for window in ["all"] if traffic.labels == "partial" else windows:
        for field, segment in (None, None), ("g", "p"), ("g", "q"):
            cases = windows[window] & (traffic.segment == segment if field else True)
            figures = parts["figures", "a", window, None, field, segment]
            counts = dict(zip(traffic.classes, map(counts_of, figures["classes"]), strict=True))
            assert_shown(counts, figures["basis"], traffic, cases)
            for name in traffic.classes:
                scores = parts["scores", "a", window, name, None, field, segment]
                assert scores["basis"] == figures["basis"]
                assert counts_of(scores["predicted"]) == approx(counts[name])
    assert len(data["comparisons"]) == 1


@pytest.mark.parametrize("labeled", ["rows with a tag", "flagged rows"])
def test_tags_whose_clean_rows_have_no_label_are_on_one_marked_basis(tmp_path, labeled):
    traffic = Traffic("tags", "partial")
    traffic.has_label = (traffic.flags["a"] if labeled == "flagged rows" else traffic.truth).any(1)
    events = [event for event in traffic.events if event["model"] == "a"]
    text = report(*files_of(tmp_path, events, traffic.config))
    assert "Classification report (estimated)" in text and "some rates are undefined" in text
    assert ["macro average", "n/a", "n/a", "n/a"] in [row[:4] for row in rows_of(text)]
    assert "There is no estimate" in text
    assert ("`[]`" in text and "`unlabeled" in text) == (labeled == "rows with a tag")


def test_no_tag_is_estimated_from_the_rows_of_the_others(tmp_path):
    random = np.random.default_rng(0)
    truth, events = random.random((2000, 2)) < 0.15, []
    for number, (tags, scores) in enumerate(zip(truth, random.random((2000, 2)), strict=True)):
        label = [tag for tag, has in zip("ab", tags, strict=True) if has] or None
        events.append({"id": number, "timestamp": number, "label": label, "score": [*scores]})
    found = report_json(*files_of(tmp_path, events, {"tags": ["a", "b"], "windows": ["all"]}))
    window = found["models"]["default"]["windows"]["all"]
    assert {
        window[k]["classes"][t]["precision"] for k in ("estimated", "expected") for t in "ab"
    } == {None}
    assert "only rows with a tag" in window["expected"]["reason"]
