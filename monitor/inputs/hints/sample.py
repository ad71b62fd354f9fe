"""Joins the first rows of all inputs into one table, and tells what each field holds."""

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from monitor.config.models import ModelSettings
from monitor.events.batch import ABSENT
from monitor.events.classes import UNKNOWN, ClassParser
from monitor.inputs.fields.numbers import read_numbers
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.preview import Preview
from monitor.stats.arrays import Floats
from monitor.text import fold

_MOST_CLASSES = 256
_LONGEST_LIST = 10_000  # characters
_FRACTION = re.compile(r"[-+]?(\d*[.,]\d*[1-9]\d*|[\d.]+e-\d+|[\d.,]+ ?%)", re.IGNORECASE)
_SPACED_NUMBERS = re.compile(r"\[[-+\d.e\s]*\]")


class Sample:
    """Holds the first rows of the inputs, and reads their fields as numbers, classes or lists."""

    def __init__(self, columns: Preview, files: Sequence[Collection[str]] = ()) -> None:
        """`files` has the fields of each input."""
        self.columns, self.files = columns, files

    @classmethod
    def of(cls, previews: list[Preview]) -> Self:
        columns: Preview = {name: [] for preview in previews for name in preview}
        for preview in previews:
            blank = [""] * len(next(iter(preview.values())))
            for name, values in columns.items():
                values += preview.get(name, blank)
        return cls(columns, previews)

    def joined(self, id_: str) -> "Sample":
        """A row for each id, with the last value of each field."""
        ids, columns = self.columns[id_], {}
        for name, values in self.columns.items():
            by_id = {key: value for key, value in zip(ids, values, strict=True) if value}
            columns[name] = [by_id.get(key, "") for key in dict.fromkeys(ids) if key]
        return Sample(columns, self.files)

    def without(self, names: list[str]) -> "Sample":
        return Sample({name: values for name, values in self.columns.items() if name not in names})

    def find(self, names: Iterable[str]) -> list[str]:
        wanted = set(map(fold, names))
        return [name for name in self.columns if fold(name) in wanted]

    @cached_property
    def names(self) -> list[str]:
        """The fields, without the items of lists, which mean nothing apart from each other."""
        lists = tuple(f"{name}." for name in self.collections)
        return [name for name in self.columns if not name.startswith(lists)]

    @cached_property
    def collections(self) -> dict[str, list[Any]]:
        """Fields of lists or objects, parsed. None stands for any other value."""
        found = {}
        for name, values in self.columns.items():
            if next(filter(None, values), "").startswith(("[", "{")):
                parsed = {text: _parsed(text) for text in set(values)}
                found[name] = [parsed[text] for text in values]
        return found

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        found = {}
        for name in self.names:
            column = pl.Series(self.columns[name], dtype=pl.String).replace("", None)
            values, bad = read_numbers(column, None, InferredFormat())
            if bad.sum() < np.isfinite(values).sum() / 2:
                found[name] = values
        return found

    @cached_property
    def classes(self) -> dict[str, list[str]]:
        """Fields that may hold a class. A one-hot list is its index, and no class is empty text."""
        found, parser = {}, ClassParser(ModelSettings())
        # In both the labels and the predictions, beside other words, `none` is one of the classes.
        nones = [name for name in self.names if "none" in map(fold, set(self.columns[name]))]
        for name in self.names:
            values = self.columns[name]
            if name in self.collections:
                values = [*map(one_hot_index, self.collections[name])]
            if len(distinct := set(values)) > _MOST_CLASSES:
                continue
            ids = {text: parser.of_label(text) for text in distinct}
            is_word = len(nones) > 1 and UNKNOWN in ids.values()
            distinct = {t for t in distinct if ids[t] != ABSENT or (is_word and fold(t) == "none")}
            if distinct and not any(map(_FRACTION.fullmatch, distinct)):
                found[name] = [text if text in distinct else "" for text in values]
        return found


def one_hot_index(value: Any) -> str:
    is_list = isinstance(value, list) and len(value) > 1
    is_one_hot = is_list and value.count(1) == 1 and value.count(0) == len(value) - 1
    return str(value.index(1)) if is_one_hot else ""


def _parsed(text: str) -> Any:
    if _SPACED_NUMBERS.fullmatch(text):  # as NumPy prints
        text = f"[{','.join(text[1:-1].split())}]"
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = ast.literal_eval(text) if len(text) <= _LONGEST_LIST else None
        return value if isinstance(value, list | dict) else None
    return None
