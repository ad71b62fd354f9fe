"""Gives every event a time and sorts by it, with only a part of the events in memory at once."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, starmap
from operator import itemgetter

import numpy as np

from monitor.columns.table import Table
from monitor.replay.halves import RowTimes
from monitor.replay.overlap import made_ahead
from monitor.replay.rows import SpooledRows
from monitor.replay.spill import SpillFile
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
        time = rows.time.copy()
        if block in from_partners:
            found = from_partners.get(block)
            time[found.row] = found.time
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


def in_time_order(
    blocks: SpillFile[SpooledRows], times: SpillFile[Times], parts: SpillFile[SpooledRows]
) -> Iterator[tuple[SpooledRows, Ints]]:
    """Parts, each with the order of its rows. Those of equal time stay as they were read."""
    bound_times, bound_blocks = _bounds(times)

    def with_parts(block: int) -> tuple[SpooledRows, Ints]:
        time = times.get(block).time
        # Of the rows at a bound's time, those of later blocks are past it.
        numbers = np.searchsorted(bound_times + (block <= bound_blocks), time, "right")
        return replace(blocks.get(block), time=time), numbers

    every, ordered = blocks.numbers(), _blocks_in_order(times)
    for rows, numbers in made_ahead(map(with_parts, every[ordered:])):
        parts.partition(numbers, rows)
    first = chain.from_iterable(starmap(SpooledRows.by_value, map(with_parts, every[:ordered])))
    others = ((number, parts.get(number)) for number in parts.numbers())
    for _, pieces in groupby(heapq.merge(first, others, key=itemgetter(0)), itemgetter(0)):
        part = SpooledRows.joined([rows for _, rows in pieces])
        yield part, stable_order(part.time)


def _blocks_in_order(times: SpillFile[Times]) -> int:
    """How many of the first. A log of predictions usually is, and need not be written again."""
    last = NO_TIME
    for count, block in enumerate(times.numbers()):
        time = times.get(block).time
        if time[0] < last or (time[1:] < time[:-1]).any():
            return count
        last = int(time[-1])
    return len(times.numbers())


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
