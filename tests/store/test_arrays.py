"""A checkpoint writes each array once, and keeps none in memory."""

import weakref

import numpy as np

from monitor.store.arrays import StoredArrays
from monitor.store.database import open_scratch


def test_replaced_arrays_are_freed_and_their_rows_deleted():
    db, kept = open_scratch(), np.arange(5)
    earlier = StoredArrays(db)
    number = earlier.number_of(kept)
    # Each is freed at once, so the next is likely to get its identity.
    replaced = [earlier.number_of(np.full(5, value)) for value in range(20)]
    assert len(set(replaced)) == 20

    arrays, new = StoredArrays(db, earlier), np.full(5, 99)
    assert arrays.number_of(kept) == number
    new_number, reference = arrays.number_of(new), weakref.ref(new)
    arrays.delete_unused()
    del new
    assert reference() is None
    assert db.execute("SELECT id FROM arrays").fetchall() == [(number,), (new_number,)]
    assert arrays.load(number) is kept
    assert arrays.load(new_number).tolist() == [99] * 5
    db.close()
