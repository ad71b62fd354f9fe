"""What the terminal report leads with when labels are late, partial or weighted."""

from datetime import UTC, datetime

import pytest

from tests.support.reports import files_of, report, rows_of
from tests.support.stepped import FN, FP, START, TN, TP

PASSED = {"score": 0.1, "label": None}


@pytest.fixture
def read(tmp_path):
    """The report's prose, and its rows."""

    def read(events, **config):
        text = report(*files_of(tmp_path, events, {"alerts": []} | config))
        return " ".join(text.split()), rows_of(text)

    return read


def cases(*cells):
    return [{"prediction": flag, "label": label} for flag, label, n in cells for _ in range(n)]


def test_the_liver_scan(read):
    flagged = cases((1, 1, 231), (1, 0, 32), (1, None, 166))
    prose, rows = read(flagged + cases((0, 1, 27), (0, 0, 54), (0, None, 140)))
    assert (
        "recall 0.895 where it is probably 0.836. Note: Unlabeled passed cases are taken to be "
        "like the labeled ones. If errors among them are likelier to get a label, as when people "
        "report them, these figures are too harsh. Then give each label a weight, or give only "
        "those of a random sample. Confusion matrix (estimated)"
    ) in prose
    metrics = {row[0]: (row[1], row[-1]) for row in rows if len(row) == 4}
    assert metrics["Recall"] == ("0.8365", "0.8953")
    assert metrics["Specificity"] == ("0.7384", "0.6279")


def test_the_sentence_names_the_class_that_the_labels_misjudge_most(read):
    a, b = cases(("a", "a", 80), ("a", "b", 20)), cases(("b", "b", 45), ("b", "a", 5))
    prose, _ = read(a + b + cases(("b", None, 450)), classes=["a", "b", "c"])
    assert "recall for 'a' 0.941 where it is probably 0.615" in prose
    prose, _ = read(a + b + cases(("b", None, 450)), classes=["b", "a", "c"])
    assert "recall for 'a' 0.941 where it is probably 0.615" in prose


def test_with_no_audit_there_is_a_reason_and_no_advice(read):
    prose, rows = read([TP] * 30 + [FP] * 10 + [PASSED] * 500)
    assert "There is no estimate of those: no label has come yet for passed cases." in prose
    assert "Metrics (estimated)" in prose and "Confusion matrix (labeled only)" in prose
    assert ["Recall", "n/a", "1.0000"] in rows
    assert ["1", "0.7500", "n/a", "n/a", "n/a"] in rows, "30 labeled positives are no support"
    assert "No threshold advice: 100% of flagged cases and 0% of passed cases" in prose
    assert "Best F1" not in prose


def test_weights_and_a_cost_that_is_a_field(read):
    events = [TP | {"w": 0.1}] * 3 + [FP | {"w": 2}, FN | {"w": 12.5}, TN | {"w": 1234.56}]
    costs = {"false_negative": "amount", "false_positive": 4}
    _, rows = read(
        [event | {"amount": 10} for event in events], fields={"weight": "w"}, costs=costs
    )
    assert ["Threshold advice (weighted)"] in rows
    assert ["Actual 1", "0.3 TP", "12.5 FN"] in rows and ["Actual 0", "2 FP", "1,235 TN"] in rows
    costs = {row[0]: row[-1] for row in rows}
    assert (costs["As predicted"], costs["Lowest cost"]) == ("133", "8")


def test_a_good_model_of_a_rare_event_gets_no_note_on_its_accuracy(read):
    prose, _ = read([TP] * 9 + [FN] + [FP] * 20 + [TN] * 970)  # 97.9%, against 99% for "no"
    assert "Note:" not in prose and "estimated" not in prose


def test_a_recent_fall_is_noted_though_the_whole_input_hides_it(read):
    def on(day, **event):
        return event | {"timestamp": datetime.fromtimestamp(START + 86400 * day, UTC).isoformat()}

    events = []
    for number in range(1600):  # 40 positives a day, a miss labeled after up to 8 days
        day = number / 40
        is_missed = number % 5 < (3 if day >= 35 else 1)
        events.append(on(day, id=number, score=0.1 if is_missed else 0.9))
        if (labeled := day + (number * 0.618 % 1 * 8 if is_missed else 0.01)) < 40:
            events.append(on(labeled, id=number, label=1))
    events.sort(key=lambda event: event["timestamp"])
    prose, _ = read(events, windows=["5d"], label_wait="12d", unlabeled="negative")
    sentence = prose.partition("Recall is lower in the last 5d. Only about ")[2]
    assert float(sentence.partition("probably ")[2][:5]) == pytest.approx(0.4, abs=0.05)
