"""How far the clock had come when an alert was sent that could not be stored.

A start goes on from there, and so comes to the same alert and can resolve it. The file is written
when the store opens, and later only overwritten, which takes no room on most file systems.
"""

from contextlib import suppress
from pathlib import Path

_NONE = bytes(8)


class UnsavedTime:
    def __init__(self, directory: Path | None) -> None:
        self._path = directory / "unsaved-time" if directory else None
        self._stored = _NONE
        with suppress(OSError):
            if self._path and self._path.exists():
                self._stored = self._path.read_bytes()
            elif self._path:
                self._path.touch(0o600)
                self._path.write_bytes(_NONE)

    @property
    def time(self) -> int | None:
        return (
            int.from_bytes(self._stored) if len(self._stored) == 8 and any(self._stored) else None
        )

    def set(self, time: int | None) -> None:
        data = time.to_bytes(8) if time else _NONE
        if self._path and data != self._stored:
            with suppress(OSError), self._path.open("r+b") as file:
                file.write(data)
                self._stored = data
