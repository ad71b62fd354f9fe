"""Something wrong in a config, and where."""

from typing import NamedTuple

Location = tuple[str | int, ...]


class Mistake(NamedTuple):
    location: Location
    message: str
