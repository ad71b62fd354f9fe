"""Array types, and the few operations on sorted runs that everything else shares."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

_WORTH_A_QUICKER_WAY = 1000  # values
_FEW_VALUES = 16


def taken(values: NDArray[Any], rows: Ints | Bools | slice) -> NDArray[Any]:
    """`values[rows]`, but quicker."""
    if not isinstance(rows, np.ndarray) or rows.dtype == bool:
        return values[rows]
    if values.strides == (0,) and len(rows) <= len(values):  # one value that is broadcast
        return values[: len(rows)]
    return values.take(rows, axis=0)


def concatenated(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """If all parts broadcast one value, so does the result."""
    if all(len(part) and part.strides == (0,) and part[0] == parts[0][0] for part in parts):
        return np.broadcast_to(parts[0][0], sum(map(len, parts)))
    return np.concatenate(parts)


def is_one_value(values: NDArray[Any]) -> bool:
    """Whether all are equal. Most arrays that differ do so at their ends, which are compared first.

    >>> [is_one_value(np.array(values)) for values in ([7, 7], [7, 2, 7], [])]
    [True, False, False]
    """
    if not len(values) or values[0] != values[-1]:
        return False
    return values.strides == (0,) or bool((values == values[0]).all())


def run_starts(values: Ints) -> Ints:
    """Where each run of equal values begins.

    >>> run_starts(np.array([7, 7, 2, 7])).tolist()
    [0, 2, 3]
    """
    changed = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return np.flatnonzero(changed)


def running_sums(values: NDArray[Any], segments: Ints) -> NDArray[Any]:
    """Cumulative sums that start again in each run of `segments`.

    >>> running_sums(np.array([1, 2, 3, 4]), np.array([0, 0, 1, 1])).tolist()
    [1, 3, 3, 7]
    """
    sums = np.cumsum(values)
    starts = run_starts(segments)
    before = (sums - values)[starts]
    return np.asarray(sums - np.repeat(before, np.diff(starts, append=len(values))))


def stable_order(values: Ints) -> Ints:
    """What sorts them. NumPy's own is quick only for bytes, and for values that are in order.

    >>> stable_order(np.array([-7, -9, -7, -8])).tolist()
    [1, 3, 0, 2]
    """
    if values.itemsize <= 2 or len(values) <= _WORTH_A_QUICKER_WAY:
        return np.argsort(values, kind="stable")
    lowest, row_bits = int(values.min()), len(values).bit_length()
    value_bits = (int(values.max()) - lowest).bit_length()
    if value_bits <= 8:
        return np.argsort((values - lowest).astype(np.uint8), kind="stable")
    if value_bits + row_bits > 63 or (values[1:] >= values[:-1]).all():
        return np.argsort(values, kind="stable")
    with_rows = np.subtract(values, lowest, dtype=np.int64) << row_bits | np.arange(len(values))
    return np.sort(with_rows) & (1 << row_bits) - 1


def rows_by_value(values: Ints, order: Ints | None = None) -> Iterator[tuple[int, Ints]]:
    """Each distinct value with the positions that hold it. `order` is their stable sort, if known.

    >>> [(value, rows.tolist()) for value, rows in rows_by_value(np.array([7, 2, 7]))]
    [(2, [1]), (7, [0, 2])]
    """
    if is_one_value(values):
        yield values.item(0), np.arange(len(values))
        return
    order = stable_order(values) if order is None else order
    starts = run_starts(values.take(order))
    ends = [*starts[1:].tolist(), len(values)]
    for value, start, end in zip(values[order[starts]].tolist(), starts, ends, strict=False):
        yield value, order[start:end]


def numbered(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values, none negative, and each one's place among them. Small ones need no sort.

    >>> [each.tolist() for each in numbered(np.array([7, 2, 7]))]
    [[2, 7], [1, 0, 1]]
    """
    if not len(values) or values.max() > 4 * len(values):
        return np.unique(values, return_inverse=True)
    occurs = np.zeros(values.max() + 1, bool)
    occurs[values] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(values)


def first_equal(hashes: NDArray[Any]) -> Ints:
    """For each hash of 64 bits, the position of the first that equals it.

    Most are found in a table, by their highest bits. Only those that share a slot are sorted.

    >>> first_equal(np.array([7, 2, 7])).tolist()
    [0, 1, 0]
    """
    bits = len(hashes).bit_length() + 1
    slots, table = (
        (hashes.view(np.uint64) >> 64 - bits).view(np.int64),
        np.empty(1 << bits, np.int32),
    )
    table[slots[::-1]] = np.arange(len(hashes) - 1, -1, -1, dtype=np.int32)  # the last write stays
    first = table.take(slots).astype(np.intp)
    if len(others := np.flatnonzero(hashes.take(first) != hashes)):
        _, firsts, places = np.unique(hashes.take(others), return_index=True, return_inverse=True)
        first[others] = others[firsts[places]]
    return first


def are_among(values: Ints, others: Ints, limit: int) -> Bools:
    """`np.isin`, but quicker, for numbers from 0 to below the limit.

    >>> are_among(np.array([7, 2]), np.array([2, 3]), 8).tolist()
    [False, True]
    """
    occurs = np.zeros(limit, bool)
    occurs[others] = True
    return occurs.take(values)


def stacked_sums(parts: Sequence[tuple[int, Mapping[str, Floats]]]) -> dict[str, Floats]:
    """Named columns of parts with so many rows, end to end. A part that lacks one gives zeros."""
    names = dict.fromkeys(name for _, sums in parts for name in sums)
    return {
        name: np.concatenate([sums.get(name, np.zeros(rows)) for rows, sums in parts])
        for name in names
    }


def occurrences(values: Ints) -> Ints:
    """`np.bincount`, which is slow where a few values follow each other closely.

    >>> occurrences(np.array([2, 0, 2])).tolist()
    [1, 0, 2]
    """
    if len(values) < _WORTH_A_QUICKER_WAY or (highest := int(values.max())) >= _FEW_VALUES:
        return np.bincount(values)
    small = values.astype(np.int8)
    return np.array([np.count_nonzero(small == value) for value in range(highest + 1)])


def sums_at(places: Ints, values: NDArray[Any], length: int = 0) -> Floats:
    """The sum of the values at each place, for at least so many places."""
    return np.bincount(places, values, length).astype(float, copy=False)


def sums_before(values: Floats) -> Floats:
    """Along the last axis, which gains one place."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The whole numbers of each range, end to end.

    >>> ranges(np.array([7, 2]), np.array([1, 3])).tolist()
    [7, 2, 3, 4]
    """
    found: Ints = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    found += np.arange(len(found))
    return found
