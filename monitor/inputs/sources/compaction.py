"""Recognises rows that were already counted, when small files are merged into a new one.

A source remembers a digest of each row that it read lately. A row of a new file is a repeat if an
equal one came from a file that has just gone, and chance cannot explain that: see `_repeats`.
Of earlier files it remembers a checksum, which shows a new file that has just their rows.
"""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec import structs
from numpy.typing import NDArray

from monitor.config.spelling import plain_label, segment_name
from monitor.events.batch import ANY_MODEL, Batch
from monitor.events.columns.factor import Factor
from monitor.events.observations import Observations
from monitor.events.records import Record
from monitor.inputs.rows import has_value
from monitor.inputs.sources.base import stored_under
from monitor.stats.arrays import Bools, Ints
from monitor.times import MINUTE, NO_TIME

KEY_PREFIX = "rows:"
MOST_ROWS, MOST_FILES = 2_000_000, 20_000  # remembered by one source
MOST_ROWS_OF_A_FILE = 500_000
MOST_ROWS_OF_A_LOG = 10_000  # which grows in small steps, each of which stores its digests anew
GONE_SECONDS = 600  # for which the rows of a file that has gone are remembered
# For a merged file's originals to be deleted: where it is clearly one, and where it may be.
LONG_WAIT_SECONDS, SHORT_WAIT_SECONDS = 60, 10

_SEARCHED_AT_A_TIME = 1 << 18

Digests = NDArray[np.uint64]


class ReadRows(Record):
    """The digests of the rows that were read from one file."""

    source: bytes
    folder: bytes
    digests: bytes = b""
    repeats: bytes = b""  # of rows further on in the file that are not to count
    is_partial: bool = False  # the file has further rows
    checksum: tuple[int, int] | None = None  # of all its rows, once only the first has its digest


class _Wait(NamedTuple):
    """A new file waits until these files have gone, or until this time."""

    originals: list[str]
    until: float


@dataclass
class Compaction:
    """Keeps one source from counting a row again after it has moved to another file."""

    source: bytes
    clock: Callable[[], float]
    store: Callable[[str, ReadRows | None], None]  # with the next delivery
    _files: dict[str, ReadRows] = field(default_factory=dict)  # by the key of the file's position
    _gone_at: dict[str, float] = field(default_factory=dict)
    _waits: dict[str, _Wait] = field(default_factory=dict)
    _rows: int = 0
    # These two keep the work for a new file from growing with the number of the others.
    _by_first_row: dict[bytes, set[str]] = field(default_factory=dict)
    _sorted_gone: Digests | None = None  # it may still have rows that were forgotten since

    def restore(self, positions: dict[str, Any], present: Callable[[str], bool]) -> None:
        records = ((k, v) for k, v in positions.items() if isinstance(v, dict))
        of_source = {k: v for k, v in records if v.get("source") == self.source}
        for stored_key, rows in stored_under(KEY_PREFIX, of_source, ReadRows).items():
            self._remember(key := stored_key.removeprefix(KEY_PREFIX), rows)
            if not present(key):
                self.note_gone(key)

    def __bool__(self) -> bool:
        return bool(self._files)

    @property
    def has_waiting(self) -> bool:
        return any(self.clock() < wait.until + LONG_WAIT_SECONDS for wait in self._waits.values())

    def note_gone(self, key: str) -> None:
        self._waits.pop(key, None)
        if self._is_present(key):
            self._gone_at[key], self._sorted_gone = self.clock(), None

    def note_present(self, key: str) -> None:
        self._gone_at.pop(key, None)

    def has_all_of(self, key: str) -> bool:
        return key in self._files and not self._files[key].is_partial

    def forget_gone(self, at_once: bool = False) -> None:
        until = self.clock() - (0 if at_once else GONE_SECONDS)
        for key in [key for key, at in self._gone_at.items() if at <= until]:
            self._put(key, None)

    def note_replaced(self, key: str, batches: Iterator[Batch]) -> None:
        """Remembers all rows of a file that a table no longer has, however many they are."""
        digests = b"".join(_digests(batch)[0].tobytes() for batch in batches)
        self._put(key, ReadRows(self.source, b"", digests))
        self.note_gone(key)

    def is_waiting(self, key: str) -> bool:
        wait = self._waits.get(key)
        return bool(
            wait and self.clock() < wait.until and any(map(self._is_present, wait.originals))
        )

    def examine(
        self,
        key: str,
        folder: bytes,
        batches: Iterator[Batch],
        earlier: str | None = None,
        is_certain: bool = False,
    ) -> bool:
        """Finds the repeats in a new file before it is read. False if it must wait.

        `earlier` is the key of what was under its name. With `is_certain`, as in a table, the rows
        of the files that have gone are known to have moved.
        """
        may_wait = not (self._waits.pop(key, None) or is_certain)
        first = _digests(next(batches, Batch()))[:2]
        suspects = self._starting_in(first[0]) if may_wait else []
        if not (suspects or self._gone_at):
            return True
        rest = (_digests(batch)[:2] for batch in batches)
        digests, are_unique = map(np.concatenate, zip(first, *rest, strict=True))
        if not (suspects or self._any_has_gone(digests)):
            return True
        # A file that goes on from a position has the rows that were read under its own key.
        read = self._digests_of([key] * (key in self._files))
        gone = [*self._gone_at.keys() - {key}, *[key] * (key in self._files)]
        suspects = [other for other in suspects if other != key]
        repeats = self._repeats(digests, are_unique | is_certain, folder, gone, earlier)
        if suspects and len(digests) > max(len(self._files[k].digests) // 8 for k in suspects):
            if_all_go = self._repeats(digests, are_unique, folder, gone + suspects, earlier)
            if (more := if_all_go & ~repeats).any():
                is_clear = len(suspects) > 1 and are_unique[more].any()
                seconds = LONG_WAIT_SECONDS if is_clear else SHORT_WAIT_SECONDS
                self._waits[key] = _Wait(suspects, self.clock() + seconds)
                return False
        moved = digests[repeats][~_among(digests[repeats], read)]
        if len(moved):
            self._take_from([other for other in gone if other != key], moved)
            rows = self._files.get(key) or ReadRows(self.source, folder)
            self._put(key, structs.replace(rows, repeats=rows.repeats + moved.tobytes()))
        return True

    def _repeats(
        self,
        digests: Digests,
        are_unique: Bools,
        folder: bytes,
        gone: list[str],
        earlier: str | None,
    ) -> Bools:
        """Finds the rows that came from `gone` files: those unique by nature, or in whole files."""
        repeats = np.zeros(len(digests), bool)
        if are_unique.any():
            repeats = are_unique & _among(digests, self._digests_of(gone))
        siblings = [key for key in gone if self._files[key].folder == folder]
        repeats |= self._is_made_of(digests, siblings)
        siblings = [key for key in siblings if not self._files[key].checksum]
        size = sum(len(self._files[key].digests) for key in siblings) // 8
        if len(siblings) > 1 and size <= len(digests):
            found = _among(digests, self._digests_of(siblings))
            repeats |= found & (found.sum() == size)
        before = self._files.get(earlier or "")
        if before and not before.checksum:
            start = slice(len(before.digests) // 8)
            repeats[start] |= digests[start].tobytes() == before.digests
        return repeats

    def _is_made_of(self, digests: Digests, keys: list[str]) -> bool:
        """Whether these are just the rows of several of those files, some no longer remembered."""
        files = [self._files[key] for key in keys if self._files[key].digests]
        if not any(rows.checksum for rows in files):
            return False
        firsts = np.frombuffer(b"".join(rows.digests[:8] for rows in files), np.uint64)
        files = [*compress(files, np.isin(firsts, digests[_are_in(np.sort(firsts), digests)]))]
        sizes, sums = np.array(
            [rows.checksum or _checksum(rows.digests) for rows in files] or [(0, 0)], np.uint64
        ).T
        return len(files) > 1 and (sizes.sum(), sums.sum()) == _checksum(digests.data)

    def without_repeats(self, key: str, folder: bytes, batch: Batch) -> Batch:
        """Remembers the rows of a file's next batch, and removes those that are repeats."""
        rows = self._files.get(key) or ReadRows(self.source, folder)
        if not batch.events or (rows.is_partial and not rows.repeats):
            return batch
        digests, _, order = _digests(batch)
        known, repeats = len(rows.digests) // 8, np.frombuffer(rows.repeats, np.uint64)
        is_log = known > MOST_ROWS_OF_A_LOG and len(digests) < known // 32
        is_partial = rows.is_partial or is_log or known >= MOST_ROWS_OF_A_FILE
        remembered = rows.digests if is_partial else rows.digests + digests.tobytes()
        to_come = repeats[~_among(repeats, digests)].tobytes()
        self._put(
            key, structs.replace(rows, digests=remembered, repeats=to_come, is_partial=is_partial)
        )
        self._make_room()
        if not len(repeats):
            return batch
        is_new = np.empty(len(order), bool)
        is_new[order] = ~_among(digests, repeats)
        kept = np.split(is_new, np.cumsum([len(events) for events in batch.events]))
        events = (events.where(rows) for events, rows in zip(batch.events, kept, strict=False))
        return replace(batch, events=[*filter(len, events)], observations=Observations())

    def _is_present(self, key: str) -> bool:
        return key in self._files and key not in self._gone_at

    def _starting_in(self, digests: Digests) -> list[str]:
        """The files that are still there, and whose first row is among these."""
        firsts = self._by_first_row.keys() & digests.view("V8").tolist()
        return [
            key for first in firsts for key in self._by_first_row[first] if self._is_present(key)
        ]

    def _any_has_gone(self, digests: Digests) -> bool:
        if self._sorted_gone is None:
            self._sorted_gone = np.sort(self._digests_of([*self._gone_at]))
        return bool(_are_in(self._sorted_gone, digests).any())

    def _digests_of(self, keys: list[str]) -> Digests:
        return np.frombuffer(b"".join(self._files[key].digests for key in keys), np.uint64)

    def _take_from(self, keys: list[str], moved: Digests) -> None:
        """Removes the moved rows from these files, so that each explains only one repeat."""
        digests = self._digests_of(keys)
        ends = np.cumsum([len(self._files[key].digests) // 8 for key in keys], dtype=np.int64)
        parts = np.split(digests, ends), np.split(_among(digests, moved), ends)
        for key, of_file, has_moved in zip(keys, *parts, strict=False):
            if has_moved.any():
                left = of_file[~has_moved].tobytes()
                self._put(key, structs.replace(self._files[key], digests=left) if left else None)

    def _make_room(self) -> None:
        while self._rows > MOST_ROWS or len(self._files) > MOST_FILES:
            are_many = len(self._files) > MOST_FILES
            spare = (
                key
                for key, rows in self._files.items()
                if (are_many or not rows.checksum) and not rows.repeats and self._is_present(key)
            )
            if (oldest := next(spare, None)) is None:
                return
            rows = self._files[oldest]
            kept = ReadRows(
                self.source, rows.folder, rows.digests[:8], b"", True, _checksum(rows.digests)
            )
            self._put(oldest, None if are_many or rows.is_partial else kept)

    def _remember(self, key: str, rows: ReadRows) -> None:
        self._files[key], self._rows = rows, self._rows + len(rows.digests) // 8
        self._by_first_row.setdefault(rows.digests[:8], set()).add(key)

    def _put(self, key: str, rows: ReadRows | None) -> None:
        if old := self._files.pop(key, None):
            self._rows -= len(old.digests) // 8
            self._by_first_row[first := old.digests[:8]].remove(key)
            if not self._by_first_row[first]:
                del self._by_first_row[first]
        if rows:
            self._remember(key, rows)
        else:
            self._gone_at.pop(key, None)
        self.store(KEY_PREFIX + key, rows)


def _checksum(digests: bytes | memoryview) -> tuple[int, int]:
    """The number of the rows and the sum of their digests, which is the same in any order."""
    values = np.frombuffer(digests, np.uint64)
    return len(values), int(values.sum())


def _among(digests: Digests, others: Digests) -> Bools:
    """Which of the digests have a partner among the others, each of which serves once."""
    found = _are_in(others := np.sort(others), digests)
    rows = np.flatnonzero(found)
    rows = rows[np.argsort(digests[rows], kind="stable")]
    ranked = digests[rows]
    earlier = np.arange(len(ranked)) - ranked.searchsorted(ranked)
    found[rows] = earlier < others.searchsorted(ranked, "right") - others.searchsorted(ranked)
    return found


def _are_in(ranked: Digests, digests: Digests) -> Bools:
    """A piece at a time, since a merged file can have many times the rows that are remembered."""
    found = np.zeros(len(digests), bool)
    for start in range(0, len(digests) if len(ranked) else 0, _SEARCHED_AT_A_TIME):
        piece = digests[rows := slice(start, start + _SEARCHED_AT_A_TIME)]
        found[rows] = ranked[ranked[:-1].searchsorted(piece)] == piece
    return found


def _digests(batch: Batch) -> tuple[Digests, Bools, Ints]:
    """In the order of lines: each row's digest, whether it is unique by nature, and its place.

    They are of the values as read, so a file's format does not matter. Another version of polars
    may give others, and a compaction across that upgrade is then not recognised.
    """
    digests, are_unique, lines = [np.empty(0, np.uint64)], [np.empty(0, bool)], [np.empty(0, int)]
    for events in batch.events:
        texts = [_plain(factor, segment_name) for factor in events.segments]
        texts += [_plain(events.label_text, plain_label)] if events.model == ANY_MODEL else []
        columns = [events.time, events.label, events.predicted, *events.values, events.ids, *texts]
        table = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        digests.append(table.hash_rows(zlib.crc32(events.model.encode())).to_numpy())
        is_dated, has_id = events.time != NO_TIME, has_value(events.ids)
        is_told_apart = has_id & (is_dated | ~np.isnan(events.values[0]))
        are_unique.append(is_told_apart | (is_dated & (events.time % (15 * MINUTE) != 0)))
        lines.append(events.line)
    order = np.argsort(np.concatenate(lines), kind="stable")
    return np.concatenate(digests)[order], np.concatenate(are_unique)[order], order


def _plain(factor: Factor, spelled: Callable[[str], str]) -> pl.Series:
    return Factor(factor.codes, [*map(spelled, factor.names)]).to_series()
