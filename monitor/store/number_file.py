"""Numbers that are kept beside the database, since they must outlive its failures."""

from contextlib import suppress
from pathlib import Path

from monitor.events.crc import add_crc

# How far the clock had come when an alert was sent that could not be stored. A start goes on from
# there, and so comes to the same alert and can resolve it.
UNSAVED_TIME = "unsaved-time"
# The number of the last command that was committed. SQLite silently goes back to an earlier commit
# if its write-ahead log is missing or damaged.
LAST_COMMIT = "last-commit"


class NumberFile:
    """Holds one number, 0 at first. It is only overwritten, which needs no room on most disks."""

    def __init__(self, directory: Path | None, name: str) -> None:
        self._path, self.value = directory and directory / name, 0
        self.problem: str | None = None
        self._is_written = False
        if not self._path:
            return
        try:
            data = self._path.read_bytes()
        except OSError as error:
            self.problem = f"{self._path}: {error.strerror}"
            return
        if data in (data[:8].ljust(8), _encoded(int.from_bytes(data[:8]))):  # format 2 has no crc
            self.value, self._is_written = int.from_bytes(data[:8]), True
        else:
            self.problem = f"{self._path} is not as it was written"

    def set(self, value: int) -> None:
        if self._path and (value != self.value or not self._is_written):
            with suppress(OSError):
                if not self._is_written:
                    self._path.touch(0o600)
                with self._path.open("r+b") as file:
                    file.write(_encoded(value))
                self.value, self._is_written = value, True


def _encoded(value: int) -> bytes:
    crc, data = add_crc(value.to_bytes(8))
    return data + crc.to_bytes(4)
