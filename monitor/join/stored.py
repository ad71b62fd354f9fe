"""Packs predictions and labels for storage until they are matched, and unpacks their values."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import msgspec
import numpy as np
import polars as pl

from monitor.config.models import VERSION, ModelSettings
from monitor.events.batch import ABSENT, RETRACTS, Events
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.events.columns.table import Table
from monitor.join.layout import Layout, decode_names, encode_names
from monitor.stats.arrays import Floats, Ints, rows_by_value
from monitor.times import NO_TIME

# Further bits of stored flags: the row was a labeled event; it named its labeler.
WITH_LABEL, NAMES_LABELER = 8, 16

_Label = tuple[int, bytes, str, bytes, str, int]  # the fields of `StoredLabels`
_decode_labels = msgspec.msgpack.Decoder(list[_Label]).decode


def flags_of(events: Events) -> Ints:
    is_event = events.whole & (events.flags & RETRACTS == 0)
    named = events.labeler.map(lambda name: NAMES_LABELER * bool(name), np.int8)
    return np.asarray(
        events.flags | is_event * np.int8(WITH_LABEL) | named * (events.label != ABSENT)
    )


def classes_checksum(settings: ModelSettings) -> int:
    return zlib.crc32("\0".join(settings.reported_classes).encode(), bool(settings.tags))


@dataclass(frozen=True)
class StoredPredictions(Table):
    """Holds the prediction of each entry, in a form that outlives a change of config."""

    predicted: Ints  # ABSENT in a row that has no prediction
    time: Ints
    counted_at: Ints
    layout: Factor
    values: Blobs
    segments: Blobs
    flags: Ints
    number: Ints  # it rises among the cases of one id and model, in the order of their arrival

    @classmethod
    def of(cls, events: Events, processed_at: Ints, flags: Ints, settings: ModelSettings) -> Self:
        segments = dict(zip(settings.segment_columns, events.segments, strict=False))
        segments = {name: values for name, values in segments.items() if any(values.names)}
        layout = Layout(
            classes_checksum(settings),
            len(settings.reported_classes),
            tuple(settings.numbers),
            tuple(segments),
        )
        values = events.values if (events.predicted != ABSENT).any() else []
        return cls(
            events.predicted,
            events.time,
            processed_at,
            Factor.constant(layout.encode(), len(events)),
            Blobs.of_floats(values, len(events)),
            Blobs.of_factor(_combined([*segments.values()], len(events))),
            flags,
            np.broadcast_to(0, len(events)),
        )

    def versions(self) -> Ints:
        """A checksum of each one's version, which is 0 without one."""
        found, layouts = np.zeros(len(self.time), np.int64), self.layout.distinct()
        for code, text in enumerate(layouts.names):
            if VERSION in (fields := Layout.decode(text).segments):
                rows, at = np.flatnonzero(layouts.codes == code), fields.index(VERSION)
                combined = self.segments[rows].to_factor()
                names = (decode_names(combination)[at] for combination in combined.names)
                found[rows] = np.array([zlib.crc32(n.encode()) for n in names])[combined.codes]
        return found

    def columns(self, settings: ModelSettings) -> tuple[list[Floats], list[Factor]]:
        """Their values and segments under these settings, which may name other fields by now."""
        return self.numbers(settings), self._segments(settings)

    def _by_layout(self) -> Iterator[tuple[Layout, Ints | slice]]:
        layouts = self.layout.distinct()
        for code, rows in rows_by_value(layouts.codes):
            yield (
                Layout.decode(layouts.names[code]),
                rows if len(rows) < len(self.time) else slice(None),
            )

    def numbers(self, settings: ModelSettings) -> list[Floats]:
        scores = len(settings.reported_classes)
        values = np.full((scores + len(settings.numbers), len(self.time)), np.nan)
        for layout, rows in self._by_layout():
            stored = self.values[rows].to_floats().T
            values[:scores, rows] = stored[:scores]
            for index, name in enumerate(settings.numbers, scores):
                if name in layout.numbers:
                    values[index, rows] = stored[scores + layout.numbers.index(name)]
        return list(values)

    def _segments(self, settings: ModelSettings) -> list[Factor]:
        codes = np.zeros((len(settings.segment_columns), len(self.time)), np.int32)
        names: list[list[str]] = [[""] for _ in settings.segment_columns]
        for layout, rows in self._by_layout():
            combined = self.segments[rows].to_factor()
            combinations = [decode_names(combination) for combination in combined.names]
            for index, name in enumerate(settings.segment_columns):
                if name in layout.segments:
                    codes[index, rows] = combined.codes.astype(np.int32) + len(names[index])
                    names[index] += [
                        combination[layout.segments.index(name)] for combination in combinations
                    ]
        return [Factor(*parts).distinct() for parts in zip(codes, names, strict=True)]


@dataclass(frozen=True)
class StoredLabels(Table):
    """Holds the label of each entry as it was written, with its weights and costs."""

    time: Ints  # NO_TIME in a row that has no label
    text: Blobs
    layout: Factor
    values: Blobs  # weights and costs
    labeler: Factor
    flags: Ints

    @classmethod
    def of(cls, events: Events, flags: Ints, settings: ModelSettings) -> Self:
        scores, is_label = len(settings.reported_classes), events.label != ABSENT
        given = {
            name: column
            for name, column in zip(settings.numbers, events.values[scores:], strict=False)
            if name in settings.label_numbers and not np.isnan(column[is_label]).all()
        }
        return cls(
            np.where(is_label, events.time, NO_TIME),
            Blobs.of_factor(events.label_text),
            Factor.constant(encode_names(given), len(events)),
            Blobs.of_floats(list(given.values()), len(events)),
            events.labeler,
            flags,
        )

    def packed(self, sizes: Ints) -> list[bytes]:
        """Packs consecutive labels, `sizes` at a time, into one value each."""
        columns = (
            c.tolist() if isinstance(c, np.ndarray) else c.to_list() for c in vars(self).values()
        )
        labels, ends = list(zip(*columns, strict=True)), np.cumsum(sizes).tolist()
        return [msgspec.msgpack.encode(labels[a:b]) for a, b in pairwise([0, *ends])]

    @classmethod
    def unpacked(cls, values: Blobs) -> tuple[Self, Ints]:
        """The labels of some values, and how many each one had."""
        lists = list(map(_decode_labels, values.to_list()))
        time, text, layout, numbers, labeler, flags = zip(*chain(*lists), strict=True)
        labels = cls(
            *(np.array(time), Blobs.of(text), Factor.of(pl.Series(layout)), Blobs.of(numbers)),
            *(Factor.of(pl.Series(labeler)), np.array(flags, np.int8)),
        )
        return labels, np.array([*map(len, lists)])

    def numbers(self, name: str) -> Floats:
        """Gives a weight or cost of each label, which is NaN where it brought none."""
        found, layouts = np.full(len(self.time), np.nan), self.layout.distinct()
        for code, rows in rows_by_value(layouts.codes):
            if name in (names := decode_names(layouts.names[code])):
                found[rows] = self.values[rows].to_floats()[:, names.index(name)]
        return found


def _combined(segments: list[Factor], rows: int) -> Factor:
    """Each row's values in all segment fields, as one text."""
    if not segments:
        return Factor.constant("", rows)
    codes, combinations = Factor.combinations(segments)
    return Factor(codes, list(map(encode_names, combinations)))
