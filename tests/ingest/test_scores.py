"""Scores and labels in the shapes that libraries print."""

import csv
import io
import json

import numpy as np
import pytest

from tests.support.reading import read, read_posted

ABC = {"classes": ["a", "b", "c"]}
SPAM = {"positive": "spam"}
RECORDS = [{"label": "ham", "score": 0.2}, {"label": "spam", "score": 0.8}]


def table(**row):
    csv.writer(text := io.StringIO()).writerows([row.keys(), row.values()])
    return text.getvalue()


@pytest.mark.parametrize(
    "score, settings, values",
    [
        (np.array([0.2, 0.8]), {}, [0.8]),
        (repr(np.array([0.2, 0.8], np.float32)), {}, [0.8]),
        (np.array([[0.2, 0.8]]), {}, [0.8]),
        (list(np.array([0.2, 0.8])), {}, [0.8]),
        ((0.2, 0.8), {}, [0.8]),
        ("{0.2,0.8}", {}, [0.8]),
        ("tensor([0.2000, 0.8000], device='cuda:0')", {}, [0.8]),
        ("c(0.2, 0.8)", {}, [0.8]),
        ({0: 0.2, 1: np.float64(0.8)}, {}, [0.8]),
        ({"ham": 0.2, "spam": 0.8}, SPAM, [0.8]),
        (RECORDS, SPAM, [0.8]),
        (json.dumps([RECORDS]), SPAM, [0.8]),
        (RECORDS, {"prediction_aliases": {"spam": 1, "ham": 0}}, [0.8]),
        ([{"label": "ham", "score": 0.75}], SPAM | {"negative": "ham"}, [0.25]),
        (np.array([1e-9, 0.25, 0.75]), ABC, [1e-9, 0.25, 0.75]),
        ([{"Name": n, "Score": s} for n, s in zip("cab", (0.5, 0.2, 0.3))], ABC, [0.2, 0.3, 0.5]),  # noqa: B905
    ],
)
def test_a_score_for_each_class(score, settings, values):
    assert read(table(id=1, score=score), **settings).column("values") == [values]


@pytest.mark.parametrize(
    "score, settings, cause",
    [
        ("(0.5)", {}, "not a finite number"),
        ("[[0.2, 0.8], [0.1, 0.9]]", {}, "holds several values"),
        ("[0.2, 0.8", {}, "holds several values"),
        (RECORDS, {}, "is for 'ham', 'spam'"),
        ([{"label": "LABEL_1", "score": 0.9}], SPAM, "is for 'LABEL_1'"),
        ("2.5", {"score_of": "prediction"}, "is no confidence"),
        ("0.9", {"score_of": "prediction"}, "has no 'prediction'"),
    ],
)
def test_a_score_that_could_be_misread_is_rejected(score, settings, cause):
    (error,) = read(table(id=1, score=score), **settings).errors
    assert cause in error.message


@pytest.mark.parametrize(
    "names, score",
    [
        (["proba_a", "proba_b", "proba_c"], None),
        ([".pred_a", ".pred_b", ".pred_c"], None),
        (["P(a)", "P(b)", "P(c)"], "P(*)"),
        (["x", "y", "z"], {"c": "z", "A": "x", "b": "y"}),
    ],
)
def test_a_field_for_each_class(names, score):
    row = {"y_true": "a", **dict(zip(names, (0.7, 0.2, 0.1), strict=True))}
    for result in (
        read(table(**row), **ABC, fields={"score": score}),
        read_posted(json.dumps(row), **ABC, fields={"score": score}),
    ):
        assert [(each.predicted, each.values) for each in result.rows] == [(0, [0.7, 0.2, 0.1])]


@pytest.mark.parametrize("score", ["p_*", {"ham": "p_ham", "spam": "p_spam"}])
def test_a_binary_model_takes_the_field_of_its_positive(score):
    rows = table(label="ham", p_ham=0.25, p_spam=0.75)
    assert read(rows, **SPAM, fields={"score": score}).column("values") == [[0.75]]


def test_a_guess_at_the_fields_needs_all_of_them():
    result = read(table(label="a", prediction="b", score_a=17), **ABC)
    assert (result.column("values"), result.rejected) == ([[]], {})


@pytest.mark.parametrize(
    "label, settings, class_id",
    [
        ([0, 0, 1], ABC, 2),
        (np.eye(3)[1], ABC, 1),
        ([False, True], {}, 1),
        ("1.000000000000000000e+00", {}, 1),
        ("0.000000000000000000e+00", {"classes": ["1", "0"]}, 1),
        ([0, 1, 1], ABC, None),
        ([0, 1], SPAM, None),
    ],
)
def test_a_label_that_is_one_hot_or_a_float(label, settings, class_id):
    result = read(table(id=1, label=label), **settings)
    assert result.column("label") == ([] if class_id is None else [class_id])


def test_ids_that_numpy_saved_keep_their_digits():
    assert read(f"id,score\n{1234567:.18e},0.5\n").column("id") == ["1234567"]


@pytest.mark.parametrize("name", ["a.b", 'a."b', "a.b\\"])
def test_a_class_with_any_name_has_its_own_field(name):
    event = json.dumps({"label": "z", f"p_{name}": 0.25, "p_z": 0.75})
    assert read_posted(event, classes=[name, "z"]).column("values") == [[0.25, 0.75]]
