"""The checkpoint's large arrays. They never change, so each is written once."""

import sqlite3

from monitor.events.crc import add_crc, verify_crc
from monitor.events.records import Array
from monitor.store import codec


class StoredArrays:
    """The arrays of one checkpoint, given those of the checkpoint before it."""

    def __init__(self, db: sqlite3.Connection, earlier: "StoredArrays | None" = None) -> None:
        self._db = db
        self._earlier = earlier._numbers if earlier else {}
        self._numbers: dict[int, int] = {}  # by the array's identity
        self._arrays: dict[int, Array] = {}  # by number; holding them keeps their identities apart
        self.bytes_written = 0

    def load(self, number: int) -> Array:
        """Gives the same object for the same number, since windows share arrays."""
        if number not in self._arrays:
            query = "SELECT crc, data FROM arrays WHERE id = ?"
            if (row := self._db.execute(query, (number,)).fetchone()) is None:
                raise sqlite3.DatabaseError("an array is missing")
            self._keep(number, codec.decode_array(verify_crc(*row)))
        return self._arrays[number]

    def number_of(self, array: Array) -> int:
        """Writes the array if it is new."""
        number = self._numbers.get(id(array)) or self._earlier.get(id(array))
        if number is None:
            record = add_crc(codec.encode_array(array))
            row = self._db.execute("INSERT INTO arrays (crc, data) VALUES (?, ?)", record)
            number = row.lastrowid or 0
            self.bytes_written += array.nbytes
        self._keep(number, array)
        return number

    def delete_unused(self) -> None:
        unused = set(self._earlier.values()) - self._arrays.keys()
        self._db.executemany("DELETE FROM arrays WHERE id = ?", zip(unused))
        self._earlier = {}

    def _keep(self, number: int, array: Array) -> None:
        self._numbers[id(array)], self._arrays[number] = number, array
