"""Runs index their ids by short keys, which are made from the ids' hashes."""

import numpy as np
from numpy.typing import NDArray

from monitor.events.columns.blobs import Blobs
from monitor.stats.arrays import Bools, Ints, run_starts

_BITS = 32  # so an id shares its key with few others, if any
_SPARE_BITS = 5  # of a `KeySet`'s table, which is then at least 31/32 empty
_LOOKED_UP_AT_A_TIME = 1 << 16  # keys; the slots of a whole run would take 8 bytes for each


def keys_of(ids: Blobs) -> Ints:
    return (ids.hashes() >> 64 - _BITS).view(np.int64)


class KeySet:
    """Holds sorted, distinct keys, with a table of first bits that rules out most others."""

    def __init__(self, ids: Blobs) -> None:
        self._hashes = np.sort(ids.hashes())
        keys = (self._hashes >> 64 - _BITS).view(np.int64)
        self.keys = keys.take(run_starts(keys))
        self._shift = max(_BITS - len(keys).bit_length() - _SPARE_BITS, 0)
        self._table = np.zeros(1 << _BITS - self._shift, bool)
        self._table[self.keys >> self._shift] = True

    def holds(self, ids: Blobs) -> Bools:
        """Which of these ids are in the set, going by their whole hashes."""
        hashes = ids.hashes()
        return np.asarray(self._hashes[self._hashes[:-1].searchsorted(hashes)] == hashes)

    def among(self, others: NDArray[np.uint32]) -> Ints:
        """The places of those that are in the set."""
        pieces = np.array_split(others, len(others) // _LOOKED_UP_AT_A_TIME + 1)
        slots = (np.right_shift(piece, self._shift, dtype=np.intp) for piece in pieces)
        likely = np.flatnonzero(np.concatenate([*map(self._table.take, slots)]))
        candidates = others.take(likely)
        return likely.compress(
            self.keys.take(np.searchsorted(self.keys[:-1], candidates)) == candidates
        )
