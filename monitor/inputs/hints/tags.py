"""Recognises the rows of a multilabel model."""

import re

from monitor.config.spelling import plain_label
from monitor.inputs.hints import names
from monitor.inputs.hints.sample import Sample, one_hot_index
from monitor.inputs.mapping import TAG_PATTERNS


def tags_of(sample: Sample, label_names: list[str]) -> tuple[str, list[str]] | None:
    """The field whose labels are lists of tags, and the tags as far as they are named."""
    fields = sample.find(label_names) or [
        name
        for name in sample.names
        if names.is_truth(name) or names.words(name) in ("labels", "true tags")
    ]
    for field in fields:
        lists = [cell for cell in sample.collections.get(field, []) if isinstance(cell, list)]
        items = [item for cell in lists for item in cell]
        are_names = all(isinstance(item, str | int) or item in (0, 1) for item in items)
        if all(map(one_hot_index, lists)) or not are_names:
            continue
        is_indicators = len(set(map(len, lists))) == 1 and all(item in (0, 1) for item in items)
        return field, _scored(sample) if is_indicators else sorted(
            {*_scored(sample), *map(str, items)}
        )
    return None


def tags_in_columns(sample: Sample) -> tuple[str, list[str]] | None:
    """The pattern of the fields that each hold one tag's label, and those tags."""
    for pattern in TAG_PATTERNS["label"]:
        matches = (
            re.fullmatch(pattern.replace("*", "(.+)"), n, re.IGNORECASE) for n in sample.classes
        )
        tags = [
            found[1]
            for found in filter(None, matches)
            if set(map(plain_label, set(sample.classes[found[0]]))) <= {"0", "1", ""}
            and any(name != found[0] and names.mentions(name, found[1]) for name in sample.numbers)
        ]
        if len(tags) > 1:
            return pattern, tags
    return None


def _scored(sample: Sample) -> list[str]:
    """The keys of a score that is an object."""
    paths = (name.rpartition(".") for name in sample.numbers)
    keys = [key for parent, _, key in paths if names.is_score(parent)]
    for name, values in sample.collections.items():
        if names.is_score(name):
            keys += [str(key) for cell in values if isinstance(cell, dict) for key in cell]
    return keys
