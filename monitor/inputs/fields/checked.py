"""Gives the fields of one model's rows by their role, and remembers which rows were rejected."""

from typing import Any

import numpy as np
import polars as pl

from monitor.events.batch import ANY_MODEL, Batch
from monitor.events.classes import ClassParser
from monitor.events.columns.factor import Factor
from monitor.events.rejections import Message, Reason
from monitor.inputs.fields.numbers import Numbers, read_numbers
from monitor.inputs.fields.scores import as_one_list
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.rows import Rows
from monitor.stats.arrays import Bools
from monitor.text import quoted


class CheckedRows(Rows):
    """Holds the rows of one model while they are checked. Only a row's first fault rejects it."""

    def __init__(
        self, rows: Rows, model: str, mapping: FieldMapping, inferred: InferredFormat, batch: Batch
    ) -> None:
        super().__init__(rows.lines, rows.columns, rows.rows_with_key)
        self.model, self.mapping, self.inferred, self.batch = model, mapping, inferred, batch
        self.settings = mapping.settings_of(model)
        self.parser = ClassParser(self.settings)
        # A set of tags takes a bit for each.
        self.class_type: type[np.signedinteger[Any]] = np.int64 if self.settings.tags else np.int16
        self.are_valid = np.ones(len(rows), bool)
        self.used_fields: dict[tuple[str, str], None] = {}  # by role and name

    def reject(self, bad: Bools, reason: Reason, message: Message) -> None:
        if bad.any():
            rows = np.flatnonzero(bad & self.are_valid)
            self.batch.rejections.add_rows(self.lines, rows, reason, message)
            self.are_valid &= ~bad

    def names(self, role: str) -> list[str]:
        return self.mapping.names(role, self.settings)

    def shown_name(self, role: str) -> str:
        return quoted(next(iter(self.names(role)), role))

    def column(self, role: str) -> pl.Series | None:
        names = self.names(role)
        if self.model == ANY_MODEL and role in ("label", "labeler", "timestamp"):
            names = list(dict.fromkeys(names + self.mapping.names_in_any_model(role)))
        self.note_used(role, names)
        column = self.first_of(names)
        for fields in self.mapping.tag_fields(role, self.settings) if column is None else ():
            if all(field in self.columns for field in fields):
                self.note_used(role, fields)
                return as_one_list([self.columns[field] for field in fields])
        return column

    def note_used(self, role: str, names: list[str]) -> None:
        self.used_fields |= {(role, name): None for name in names if name in self.columns}

    def texts(self, column: pl.Series | None) -> Factor:
        return Factor.constant("", len(self)) if column is None else Factor.of(column)

    def numbers(self, column: pl.Series | None) -> Numbers:
        if column is None:
            return Numbers(np.full(len(self), np.nan), np.zeros(len(self), bool))
        return read_numbers(column, self.mapping.source.decimal, self.inferred)
