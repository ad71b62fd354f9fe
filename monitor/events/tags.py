"""A set of tags as a number, with a bit for each of the model's `tags`."""

import json
import re
from contextlib import suppress
from typing import Any

import numpy as np

from monitor.config.spelling import plain_class, plain_label
from monitor.stats.arrays import Floats, Ints


def bits_of(text: str, tags: list[str]) -> int | None:
    """Reads a list, a text such as `a|b`, or a 0 or 1 for each tag. An unknown tag gives None.

    >>> [bits_of(text, ["toxic", "spam"]) for text in ('["spam"]', "Toxic|spam", "[1, 0]", "[]")]
    [2, 3, 1, 0]
    """
    known = {plain_class(tag): 1 << at for at, tag in enumerate(tags)}
    items = [text] if plain_class(text) in known else _items(text, known)
    marks = [plain_label(item.rstrip(".")) for item in items]
    names = set(map(plain_class, items))
    are_names = names <= known.keys() and len(names) == len(items)
    if len(items) == len(tags) and set(marks) <= {"0", "1"} and not are_names:
        return sum(1 << at for at, mark in enumerate(marks) if mark == "1")
    return sum(known[name] for name in names) if names <= known.keys() else None


def _items(text: str, known: dict[str, int]) -> list[str]:
    found: Any = None
    with suppress(ValueError, RecursionError):
        found = json.loads(text)
    if isinstance(found, dict):
        return [key for key, value in found.items() if plain_label(str(value)) != "0"]
    if isinstance(found, list):
        return list(map(str, found))
    inner = re.sub(r"^(set\(\)|character\(0\)|c(?=\())", "", text.strip()).strip("[](){}")
    items = (item.strip(" '\"") for item in re.split(r"[,;|]|['\"]\s+['\"]", inner))
    return [
        word for item in items for word in ([item] if plain_class(item) in known else item.split())
    ]


def exact_match(predicted: Floats | Ints, labeled: Floats | Ints) -> tuple[Ints, Ints]:
    """A predicted class and a label that are equal only where the two sets are."""
    has_tag = predicted > 0
    return has_tag.astype(np.int16), (has_tag ^ (predicted != labeled)).astype(np.int16)
