"""Some predictions are never checked. The truth is known, since the test withholds it."""

import re

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.metrics import confusion_matrix, recall_score, roc_auc_score

from tests.support import reports
from tests.support.reading import report
from tests.support.stepped import START, Stepped

# Label, prediction and cases (Drum and Christacopoulos, 1972).
LIVER = [(1, 1, 231), (0, 1, 32), (None, 1, 166), (1, 0, 27), (0, 0, 54), (None, 0, 140)]


def liver_rows():
    rows = [{"label": y, "prediction": p} for y, p, cases in LIVER for _ in range(cases)]
    return [row | {"id": number} for number, row in enumerate(rows)]


def window_of(tmp_path, frame, **settings):
    frame.write_csv(tmp_path / "events.csv")
    return report(tmp_path / "events.csv", alerts=[], **settings)["models"]["default"]["windows"][
        "all"
    ]


def assert_is_the_liver_scan(window):
    labeled, estimated = window["labeled"]["classes"]["1"], window["estimated"]["classes"]["1"]
    assert (window["basis"], window["classes"]["1"]["recall"]) == ("estimated", estimated["recall"])
    assert (labeled["recall"], labeled["specificity"]) == approx((0.895, 0.628), abs=5e-4)
    assert (estimated["recall"], estimated["specificity"]) == approx((0.836, 0.738), abs=5e-4)
    assert window["estimated"]["predictions"] == 650
    assert window["estimated"]["completeness"] == approx(81 / 221)
    assert "0.895 where it is probably 0.836" in window["estimated"]["differs"]


@pytest.mark.parametrize("columns", [["label", "prediction"], ["id", "label", "prediction"]])
def test_the_liver_scan_from_a_file_with_empty_labels(tmp_path, columns):
    assert_is_the_liver_scan(window_of(tmp_path, pl.DataFrame(liver_rows())[columns]))


def test_the_liver_scan_joined_live_with_its_gauges():
    monitor, rows = Stepped("windows: [1h, 100, all]"), liver_rows()
    monitor.send(*({"id": row["id"], "prediction": row["prediction"]} for row in rows))
    monitor.wait(0.3)
    monitor.send(*({"id": r["id"], "label": r["label"]} for r in rows if r["label"] is not None))
    assert_is_the_liver_scan(monitor.window("1h"))
    assert monitor.window("100")["estimated"] is None
    scrape = monitor.scrape()
    assert scrape.values("classifier_estimated_recall") == approx([0.836] * 2, abs=5e-4)
    assert scrape.value("classifier_estimated_fn", window="all") == approx(27 * 221 / 81)


def test_the_liver_scan_in_one_batch_does_not_wait_for_history():
    monitor = Stepped("windows: [1h]")
    monitor.send(*liver_rows())
    for seconds in (0, 0.5, 600):
        monitor.wait(seconds)
        assert_is_the_liver_scan(monitor.window("1h"))


def test_a_null_label_without_an_id_counts_whatever_it_is_sent_with():
    monitor = Stepped("windows: [all]")
    assert monitor.send({"score": 0.9, "label": None}).accepted == 1
    assert monitor.send({"score": 0.9, "label": 1}, {"score": 0.9}).rejected == 1
    assert (monitor.feed()["never_labeled"], monitor.window()["estimated"]["predictions"]) == (1, 2)


def binary_world(seed, rows=60_000):
    random = np.random.default_rng(seed)
    region = random.choice(["north", "south"], rows)
    label = random.random(rows) < 0.05
    score = expit(random.normal(np.where(label, np.where(region == "north", 1.5, 0), -3), 1.4))
    return random, pl.DataFrame({"label": label.astype(int), "score": score, "region": region})


def checked(frame, random, chance):
    is_checked = pl.Series(random.random(len(frame)) < chance)
    return frame.with_columns(label=pl.when(is_checked).then("label"))


AUDITS = {
    "by predicted class": lambda score: np.where(score >= 0.5, 0.9, 0.1),
    "by steps of the score": lambda score: np.select([score >= 0.5, score >= 0.2], [1, 0.6], 0.05),
    "smoothly by score": lambda score: 0.03 + 0.9 * score,
}


@pytest.mark.long
@pytest.mark.parametrize("audit", AUDITS)
def test_an_audit_is_corrected_for_the_model_and_its_segments(tmp_path, audit):
    errors = []
    for seed in range(5):
        random, whole = binary_world(seed)
        seen = checked(whole, random, AUDITS[audit](whole["score"].to_numpy()))
        window = window_of(tmp_path, seen, segments=["region"])
        south = whole.filter(region="south")
        for figures, rows in (window, whole), (window["segments"]["region"]["south"], south):
            label, score = rows["label"].to_numpy(), rows["score"].to_numpy()
            found = figures["estimated"]["classes"]["1"]
            assert sum(found[key] for key in ("tp", "fp", "fn", "tn")) == approx(len(rows))
            shown = figures["classes"]["1"]
            assert (
                shown["tp"] / (shown["tp"] + shown["fn"]) > recall_score(label, score >= 0.5) + 0.08
            )
            assert (shown["recall"], shown["roc_auc"]) == (found["recall"], found["roc_auc"])
            true = recall_score(label, score >= 0.5), roc_auc_score(label, score)
            errors.append([found["recall"] - true[0], found["roc_auc"] - true[1]])
        assert window["advice_basis"] == "estimated"
    assert (np.abs(np.mean(errors, axis=0)) < [0.02, 0.008]).all()


def test_many_classes_that_are_checked_when_the_model_is_unsure(tmp_path):
    random, rows, names = np.random.default_rng(0), 60_000, ["a", "b", "c"]
    label = random.choice(3, rows, p=[0.7, 0.2, 0.1])
    odds = np.exp(2 * (random.normal(size=(rows, 3)) + 1.5 * np.eye(3)[label]))
    scores = odds / odds.sum(axis=1, keepdims=True)
    frame = pl.DataFrame(
        {"label": np.array(names)[label], **dict(zip(names, scores.T, strict=True))}
    )
    chance = np.where(
        scores.max(axis=1) < 0.8, 0.8, np.where(scores.argmax(axis=1) == 0, 0.05, 0.2)
    )
    window = window_of(tmp_path, checked(frame, random, chance), classes=names)
    matrix, estimated = confusion_matrix(label, scores.argmax(axis=1)), window["estimated"]
    assert window["labeled"]["accuracy"] < matrix.trace() / rows - 0.1
    assert estimated["accuracy"] == approx(matrix.trace() / rows, abs=0.01)
    for at, name in enumerate(names):
        found = estimated["classes"][name]
        assert found["recall"] == approx(matrix[at, at] / matrix[at].sum(), abs=0.025)
        assert found["roc_auc"] == approx(roc_auc_score(label == at, scores[:, at]), abs=0.012)


@pytest.mark.parametrize(
    ("unlabeled", "expected"),
    [("negative", (30, 70, 20, 380)), ("negative_unless_flagged", (75, 25, 20, 380))],
)
def test_unlabeled_says_what_the_rest_is(tmp_path, unlabeled, expected):
    cases = [(1, 1, 30), (0, 1, 10), (None, 1, 60), (1, 0, 20), (None, 0, 380)]
    frame = pl.DataFrame([{"label": y, "prediction": p} for y, p, n in cases for _ in range(n)])
    found = window_of(tmp_path, frame, unlabeled=unlabeled)["estimated"]["classes"]["1"]
    assert [found[key] for key in ("tp", "fp", "fn", "tn")] == approx(expected)


def test_a_flagged_case_without_a_label_stays_unknown_when_its_wait_ends():
    monitor = Stepped("{windows: [all], label_wait: 1h, unlabeled: negative_unless_flagged}")
    monitor.send({"id": 1, "score": 0.9}, {"id": 2, "score": 0.1})
    monitor.wait(3601)
    assert (monitor.counts(), monitor.feed()["expired_predictions"]) == ((0, 0, 0, 1), 1)


@pytest.mark.parametrize(
    ("chance", "reason"),
    [
        (lambda label, score: score >= 0.5, "no label has come yet for passed cases"),
        (lambda label, score: (score >= 0.5) | label, "set `unlabeled: negative`"),
        (lambda label, score: score >= 0.3, "the lowest scores among passed cases"),
    ],
)
def test_what_cannot_be_known_is_null_and_advice_is_withheld(tmp_path, chance, reason):
    random, whole = binary_world(0, rows=5000)
    label, score = whole["label"].to_numpy().astype(bool), whole["score"].to_numpy()
    window = window_of(tmp_path, checked(whole, random, chance(label, score)))
    estimated, found = window["estimated"], window["estimated"]["classes"]["1"]
    assert reason in estimated["reason"]
    assert [found["recall"], found["fn"], found["roc_auc"], estimated["completeness"]] == [None] * 4
    assert found["precision"] == approx(label[score >= 0.5].mean())
    assert reason in window["advice_withheld"]
    assert set(window["classes"]["1"]["threshold_advice"].values()) == {None}


def test_with_every_label_the_estimate_is_the_labeled_figure(tmp_path):
    window = window_of(tmp_path, binary_world(0, rows=2000)[1])
    estimated, labeled = window["estimated"], window["classes"]["1"]
    assert (estimated["completeness"], estimated["reason"], estimated["differs"]) == (1, None, None)
    for name in ("tp", "recall", "roc_auc", "intervals"):
        assert estimated["classes"]["1"][name] == labeled[name]


def test_labeled_events_from_before_the_first_unlabeled_one_are_in_the_estimate():
    monitor, rows = Stepped("windows: [1h]"), liver_rows()
    monitor.send(*(row for row in rows if row["label"] is not None))
    monitor.wait(60)
    monitor.send(*(row for row in rows if row["label"] is None))
    assert_is_the_liver_scan(monitor.window("1h"))


def test_where_no_negative_is_seen_or_expected_there_is_no_estimated_auc():
    monitor = Stepped("{segments: [region], windows: [all]}")
    monitor.send(*({"label": 1, "score": n / 3000, "region": n % 3} for n in range(3000)))
    monitor.send({"id": 0, "score": 0.7, "region": 1})
    monitor.send({"id": 0, "label": 1})
    window = monitor.window()
    for each in (window, *window["segments"]["region"].values()):
        estimated = each["estimated"]["classes"]["1"]
        assert (estimated["recall"] > 0, estimated["roc_auc"]) == (True, None)


def routed(tmp_path, share_of_errors, share_of_others, *flags):
    """The report on a model of accuracy 0.85, of whose cases these shares have a label."""
    random = np.random.default_rng(0)
    truth = random.choice(3, 6000, p=[0.6, 0.3, 0.1])
    is_wrong = random.random(6000) < 0.15
    predicted = (truth + is_wrong * random.integers(1, 3, 6000)) % 3
    has_label = random.random(6000) < np.where(is_wrong, share_of_errors, share_of_others)
    columns = {"timestamp": START + 600 * np.arange(6000), "prediction": predicted, "label": truth}
    frame = pl.DataFrame(columns).with_columns(label=pl.when(pl.Series(has_label)).then("label"))
    frame.write_csv(tmp_path / "events.csv")
    return " ".join(reports.report(tmp_path / "events.csv", "--classes=0,1,2", *flags).split())


@pytest.mark.parametrize("flags", ["", "--by month --format html"])
def test_a_sample_that_errors_may_have_joined_says_so_once_and_gets_no_verdict(tmp_path, flags):
    text = routed(tmp_path, 1, 0.05, *flags.split())
    assert text.count("taken to be like the labeled ones") == 1 and "no better than" not in text


def test_the_sample_alone_gives_the_accuracy(tmp_path):
    low, high = re.search(r"Accuracy \S+ (\S+) to (\S+)", routed(tmp_path, 0.05, 0.05)).groups()
    assert float(low) < 0.85 < float(high)


def test_nearly_complete_labels_are_no_sample(tmp_path):
    assert "taken to be like" not in routed(tmp_path, 0.9, 0.9)
