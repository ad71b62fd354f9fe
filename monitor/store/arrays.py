"""The checkpoint's large arrays. They never change, so each is written once."""

import sqlite3
from weakref import ref

from monitor.events.crc import add_crc, verify_crc
from monitor.events.records import Array
from monitor.store import codec


class StoredArrays:
    """The arrays of one checkpoint, given those of the checkpoint before it."""

    def __init__(self, db: sqlite3.Connection, earlier: "StoredArrays | None" = None) -> None:
        self._db, self._earlier = db, earlier
        self._numbers: dict[int, int] = {}  # by the array's identity
        self._arrays: dict[int, ref[Array]] = {}  # by number; weak, so replaced ones are freed
        self.bytes_written = 0

    def load(self, number: int) -> Array:
        """Gives the same object for the same number, since windows share arrays."""
        if number not in self._arrays or (array := self._arrays[number]()) is None:
            query = "SELECT crc, data FROM arrays WHERE id = ?"
            if (row := self._db.execute(query, (number,)).fetchone()) is None:
                raise sqlite3.DatabaseError("an array is missing")
            self._keep(number, array := codec.decode_array(verify_crc(*row)))
        return array

    def number_of(self, array: Array) -> int:
        """Writes the array if it is new."""
        number = self._find(array) or (self._earlier and self._earlier._find(array))
        if not number:
            record = add_crc(codec.encode_array(array))
            row = self._db.execute("INSERT INTO arrays (crc, data) VALUES (?, ?)", record)
            number = row.lastrowid or 0
            self.bytes_written += array.nbytes
        self._keep(number, array)
        return number

    def delete_unused(self) -> None:
        unused = self._earlier._arrays.keys() - self._arrays.keys() if self._earlier else ()
        self._db.executemany("DELETE FROM arrays WHERE id = ?", zip(unused))
        self._earlier = None

    def _find(self, array: Array) -> int | None:
        """A new array may have the identity of one that was freed."""
        number = self._numbers.get(id(array))
        return number if number and self._arrays[number]() is array else None

    def _keep(self, number: int, array: Array) -> None:
        self._numbers[id(array)], self._arrays[number] = number, ref(array)
