"""Decides which field is the label, and which the prediction."""

import re

import numpy as np

from monitor.config.spelling import plain_label
from monitor.inputs.hints import names
from monitor.inputs.hints.class_scores import find_class_scores
from monitor.inputs.hints.fit import fit_of
from monitor.inputs.hints.flags import choose, only
from monitor.inputs.hints.sample import Sample

_ENOUGH_ROWS = 30  # for a field to follow from a score by more than chance
_TOO_MANY_TO_BE_RIGHT = 100  # rows
_MOST_UNNAMED_CLASSES = 20
_BOOLEAN = {"0", "1"}


def find_label(sample: Sample, usual: list[str]) -> str | None:
    """Finds the label by names and values. A feature may follow the scores more closely than it."""
    fields = [
        name
        for name in sample.classes
        if not (names.is_prediction(name) or names.is_id(name) or re.search(r"\.\d+$|^$", name))
    ]
    if truth := only("label", [name for name in fields if names.is_truth(name)]):
        rivals = [name for name in usual if name in fields and name != truth]
        if rivals and aliases(sample, rivals[0], truth) is None:
            raise choose("label", [truth, *rivals])
        return truth
    if not usual and len(apart := _apart_from_scores(sample)) == 1:
        return apart[0]
    fields = [
        name
        for name in fields
        if name in usual or 2 <= len(_values(sample, name)) <= _MOST_UNNAMED_CLASSES
    ]
    predictions = [name for name in sample.classes if names.is_prediction(name)]
    if given := next((name for name in usual if name in fields), None):
        given_values = _values(sample, given)
        rivals = [n for n in fields if n != given and _values(sample, n) == given_values]
        if rivals and {"Label", "Score"} <= sample.columns.keys():  # as PyCaret 2 adds them
            return only("label", rivals)
        return only("label", [given, *([] if predictions or given_values <= _BOOLEAN else rivals)])
    alike = [
        n for n in fields if any(_values(sample, p) <= _values(sample, n) for p in predictions)
    ]
    matching = alike or [name for name in fields if _has_class_scores(sample, name)]
    fields = matching or fields
    outputs = [n for n in sample.names if names.is_score(n) or names.is_prediction(n)]
    mentioned = [n for n in fields if any(o != n and names.mentions_event(o, n) for o in outputs)]
    if named := only("label", mentioned, [*filter(names.is_label, fields)]):
        return named
    last = only("label", fields)
    if last and not (matching and _values(sample, last) - _BOOLEAN) and not _is_told(sample, last):
        raise choose("label", fields, "the only candidate does not clearly follow the scores")
    return last


def _apart_from_scores(sample: Sample) -> list[str]:
    """The classes in inputs that have no score, while another has. A `verdict` there is a label."""
    scores = {name for name in sample.numbers if names.is_score(name)} - {*sample.classes}
    scored = {name for fields in sample.files if scores & {*fields} for name in fields}
    return [
        name
        for name in sample.classes
        if scored
        and name not in scored
        and 2 <= len(_values(sample, name)) <= _MOST_UNNAMED_CLASSES
        if not (names.is_id(name) or names.is_time(name) or names.words(name).startswith("pred"))
    ]


def find_prediction(sample: Sample, label: str, usual: list[str]) -> str | None:
    others = [name for name in sample.classes if name != label]
    alike = [name for name in others if aliases(sample, name, label) is not None]
    found = only(
        "prediction",
        [name for name in usual if name in others],
        [name for name in alike if names.is_prediction(name)],
        [name for name in alike if names.words(name.rpartition(".")[2]) == "label"],
        [name for name in alike if _follows_a_score(sample, name)],
    )
    return found or only("prediction", [n for n in others if names.words(n).startswith("pred")])


def copies_of(sample: Sample, label: str) -> list[str]:
    """The fields that agree with the label in every row, and are not clearly a model's."""
    found = []
    for name in sample.classes.keys() - {label}:
        pairs = [
            pair
            for pair in zip(sample.classes[label], sample.classes[name], strict=True)
            if all(pair)
        ]
        labels, values = ({pair[at] for pair in pairs} for at in (0, 1))
        is_copy = 1 < len(set(pairs)) == len(labels) == len(values)
        is_copy &= not labels & values or all(first == second for first, second in pairs)
        is_named = re.search(r"\b(y?pred|y?hat)", names.words(name))
        # A model may well be right in a few rows, or in all that its scores tell apart.
        is_model = is_named and (
            len(pairs) < _TOO_MANY_TO_BE_RIGHT or _follows_a_score(sample, name)
        )
        if is_copy and not is_model and len(pairs) > 3:
            found.append(name)
    return sorted(found)


def aliases(sample: Sample, prediction: str, label: str) -> dict[str, str] | None:
    """The label for each prediction that is spelled in another way; None if that is not known."""
    if _values(sample, prediction) & _values(sample, label):
        return {}
    said, true = (sorted(set(sample.classes[name]) - {""}) for name in (prediction, label))
    by_number = {f"label_{plain_label(name)}": name for name in true}
    if all(name.casefold() in by_number for name in said):
        return {name: by_number[name.casefold()] for name in said}
    if len(said) == len(true) == 2:
        yes, positive = names.positive_of(said), names.positive_of(true)
        if yes and positive:
            return {yes: positive, said[said[0] == yes]: true[true[0] == positive]}
    return None


def _follows_a_score(sample: Sample, name: str) -> bool:
    """Whether a threshold on some score gives exactly this field, as it does a prediction."""
    values = np.array(sample.classes[name])
    if len(pair := np.unique(values[values != ""])) != 2:
        return False
    for field, scores in sample.numbers.items():
        if field not in sample.classes and names.is_score(field):
            one, other = (scores[(values == value) & np.isfinite(scores)] for value in pair)
            is_enough = min(len(one), len(other)) >= 5 and len(one) + len(other) >= _ENOUGH_ROWS
            if is_enough and (one.max() <= other.min() or other.max() <= one.min()):
                return True
    return False


def _values(sample: Sample, name: str) -> set[str]:
    return set(map(plain_label, set(sample.classes.get(name, ())) - {""}))


def _is_told(sample: Sample, name: str) -> bool:
    """Whether any output of a model clearly tells this field's values apart."""
    classes, ids = np.unique(["", *sample.classes[name]], return_inverse=True)
    groups = find_class_scores(sample, classes[1:].tolist(), [name])
    outputs = [values for group in groups for values in group.values]
    for field, values in sample.numbers.items():
        outputs += [values] if field not in sample.classes or names.is_prediction(field) else []
    for field in filter(names.is_prediction, sample.classes):
        outputs.append((np.array(sample.classes[field]) == classes[-1]).astype(float))
    fits = (fit_of(values, ids[1:] - 1, len(classes) - 1) for values in outputs)
    return any(fit.is_clear(at) for fit in fits for at in range(len(classes) - 1))


def _has_class_scores(sample: Sample, name: str) -> bool:
    classes = sorted(set(sample.classes[name]) - {""})
    return any(group.classes for group in find_class_scores(sample, classes, [name]))
