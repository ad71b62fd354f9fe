"""Gives every event a time and sorts by it, with only a part of the events in memory at once."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise, starmap
from operator import itemgetter

import numpy as np

from monitor.app.replay.halves import RowTimes
from monitor.app.replay.overlap import made_ahead
from monitor.app.replay.rows import SpooledRows
from monitor.app.replay.spill import SpillFile
from monitor.events.columns.table import Table
from monitor.stats.arrays import Bools, Ints, stable_order
from monitor.times import NO_TIME

ROWS_IN_MEMORY = 170_000

_SAMPLES_IN_A_PART = 500


@dataclass(frozen=True)
class Times(Table):
    time: Ints


@dataclass(frozen=True)
class WrittenTimes(Table):
    time: Ints  # NO_TIME in a row that has none
    is_label: Bools


def filled_times(
    blocks: SpillFile[WrittenTimes],
    from_partners: SpillFile[RowTimes],
    label_time: int | None,
    start: int,
) -> Iterator[tuple[int, Times]]:
    """Each block's times. A row that gets none from a partner takes its neighbour's.

    `start` is where the data begins, if stray rows lie before it. No row takes an earlier time.
    """
    last = start
    leading: list[tuple[int, int]] = []  # blocks before the first time, and their lengths
    for block in blocks.numbers():
        rows = blocks.get(block)
        time = _with_placed(rows.time.copy(), block, from_partners)
        if label_time is not None:
            time[rows.is_label & (time == NO_TIME)] = label_time
        is_known = time != NO_TIME
        last = int(time[is_known.argmax()]) if last == NO_TIME else last
        if last == NO_TIME:
            leading.append((block, len(time)))
            continue
        if not is_known.all():
            lends = is_known & (time >= start)
            time = np.where(is_known, time, np.append(last, time[lends])[np.cumsum(lends)])
        yield from ((earlier, Times(np.full(length, time[0]))) for earlier, length in leading)
        yield block, Times(time)
        last, leading = max(int(time[-1]), start), []


def row_numbers(
    first_numbers: list[int], moved: SpillFile[RowTimes]
) -> Iterator[tuple[int, Times]]:
    """Each block's times, where no row has one. A block ends where the next one begins."""
    for block, (start, end) in enumerate(pairwise(first_numbers)):
        yield block, Times(_with_placed(np.arange(start, end), block, moved))


def _with_placed(time: Ints, block: int, placed: SpillFile[RowTimes]) -> Ints:
    if block in placed:
        found = placed.get(block)
        time[found.row] = found.time
    return time


def in_time_order(
    blocks: SpillFile[SpooledRows],
    times: SpillFile[Times],
    new_file: Callable[[int], SpillFile[SpooledRows]],
    may_split_ties: bool,
) -> Iterator[tuple[SpooledRows, Ints]]:
    """Parts, each with the order of its rows. Those of equal time stay as they were read."""
    (bound_times, bound_blocks), ordered = _bounds(times), _blocks_in_order(times)
    parts = new_file(3 * len(bound_times))

    def with_parts(block: int) -> tuple[SpooledRows, Ints]:
        time = times.get(block).time
        # Of the rows at a bound's time, those of later blocks are past it.
        bounds = bound_times + (may_split_ties & (block <= bound_blocks))
        # A part has three pieces: from before the ordered blocks, from them, and from after them.
        piece = (block >= ordered.start) + (block >= ordered.stop)
        numbers = 3 * np.searchsorted(bounds, time, "right") + piece
        return replace(blocks.get(block), time=time), numbers

    unordered = (block for block in blocks.numbers() if block not in ordered)
    for rows, numbers in made_ahead(map(with_parts, unordered)):
        parts.partition(numbers, rows)
    streamed = chain.from_iterable(starmap(SpooledRows.by_value, map(with_parts, ordered)))
    others = ((number, parts.get(number)) for number in parts.numbers())
    merged = heapq.merge(streamed, others, key=itemgetter(0))
    for _, pieces in groupby(merged, lambda piece: piece[0] // 3):
        part = SpooledRows.joined([rows for _, rows in pieces])
        yield part, stable_order(part.time)


def _blocks_in_order(times: SpillFile[Times]) -> range:
    """The longest run of them. One file of a pair usually is, and need not be written again."""
    longest, start, last = range(0), 0, NO_TIME
    for block in times.numbers():
        time = times.get(block).time
        if (time[1:] < time[:-1]).any():
            start = block + 1
        elif time[0] < last:
            start = block
        longest, last = max(longest, range(start, block + 1), key=len), int(time[-1])
    return longest


def _bounds(times: SpillFile[Times]) -> tuple[Ints, Ints]:
    """Pairs of a time and a block that cut the rows into parts of about equal size."""
    step = max(ROWS_IN_MEMORY // _SAMPLES_IN_A_PART, 1)
    choose = np.random.default_rng(0).choice
    of_blocks = (times.get(block).time for block in times.numbers())
    samples = [choose(time, -(-len(time) // step), replace=False) for time in of_blocks]
    time, block = np.concatenate(samples), np.repeat(times.numbers(), [*map(len, samples)])
    every = ROWS_IN_MEMORY // step
    bounds = np.argsort(time, kind="stable")[every::every]
    return time[bounds], block[bounds]
