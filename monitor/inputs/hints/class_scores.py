"""Finds the fields that hold a score for every class."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.config.spelling import plain_class
from monitor.inputs.hints import names
from monitor.inputs.hints.sample import Sample
from monitor.stats.arrays import Floats
from monitor.text import fold


@dataclass(frozen=True)
class ClassScores:
    """Holds one set of fields, or one list or object, that may give a score for every class."""

    name: str  # a field, or a pattern of fields
    values: Floats  # a row for each class
    classes: list[str] | None  # None where only the position tells them
    fields: list[str]  # that reach each class's score alone, if any do

    @property
    def are_probabilities(self) -> bool:
        whole = self.values[:, np.isfinite(self.values).all(axis=0)]
        is_one = np.abs(whole.sum(axis=0) - 1) <= 0.01 * len(whole)
        return bool(whole.size and is_one.mean() > 0.9 and whole.min() >= 0)


def find_class_scores(sample: Sample, classes: list[str], taken: list[str]) -> list[ClassScores]:
    numbers = {
        fold(name): name
        for name in sample.numbers
        if name not in taken and (name not in sample.classes or names.is_score(name))
    }
    found = {group.name: group for group in _in_collections(sample, classes, taken)}
    positions = [str(number) for number in range(len(classes))]
    for keys, named in (classes, True), ([*map(plain_class, classes)], True), (positions, False):
        for pattern in _patterns(numbers, keys):
            if pattern not in found:
                found[pattern] = _in_fields(
                    sample, numbers, pattern, keys, classes if named else None
                )
    return [
        group for group in found.values() if group.are_probabilities or names.is_score(group.name)
    ]


def _patterns(numbers: dict[str, str], keys: list[str]) -> Iterator[str]:
    for name in numbers.values():
        for match in re.finditer(re.escape(keys[0]), name, re.IGNORECASE):
            pattern = f"{name[: match.start()]}*{name[match.end() :]}"
            if all(fold(pattern.replace("*", key)) in numbers for key in keys):
                yield pattern


def _in_fields(
    sample: Sample,
    numbers: dict[str, str],
    pattern: str,
    keys: list[str],
    classes: list[str] | None,
) -> ClassScores:
    def scores(more: list[str]) -> ClassScores:
        fields = [numbers[fold(pattern.replace("*", key))] for key in keys] + more
        unseen = [name[len(start) : len(name) - len(end)] for name in more]
        values = np.array([sample.numbers[name] for name in fields])
        return ClassScores(pattern, values, classes and classes + unseen, fields)

    start, _, end = pattern.partition("*")
    seen = scores([])
    others = [n for n in numbers.values() if n.startswith(start) and n.endswith(end)]
    # A rare class may have a field, but no label among these rows.
    every = scores([name for name in others if name not in seen.fields])
    return every if every.are_probabilities else seen


def _in_collections(sample: Sample, classes: list[str], taken: list[str]) -> Iterator[ClassScores]:
    for name in sample.collections.keys() & set(sample.names) - set(taken):
        rows = [*map(_keyed, sample.collections[name])]
        keys = [key for key, _ in Counter(key for row in rows for key in row).most_common(257)]
        if not 2 <= len(keys) <= 256:
            continue
        values = np.array([[row.get(key, np.nan) for row in rows] for key in keys])
        if all(isinstance(key, int) for key in keys):
            items = [f"{name}.{key}" for key in keys]
            yield ClassScores(name, values, None, items if items[0] in sample.columns else [])
        elif set(classes) <= set(keys):
            yield ClassScores(name, values, [*map(str, keys)], [name] * len(keys))


def _keyed(value: Any) -> dict[int | str, float]:
    """By position in a list, and by class in an object or in records."""
    with suppress(TypeError, ValueError, KeyError, OverflowError):
        if isinstance(value, dict):
            return {str(key): float(score) for key, score in value.items()}
        if value and isinstance(value[0], dict):
            return {str(record["label"]): float(record["score"]) for record in value}
        return dict(enumerate(map(float, value)))
    return {}
