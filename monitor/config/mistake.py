"""Something wrong in a config, and where."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

Location = tuple[str | int, ...]


class Mistake(NamedTuple):
    location: Location
    message: str


def under(parent: Location, mistakes: Iterable[Mistake]) -> Iterator[Mistake]:
    """Places the mistakes of one section in the whole config."""
    return (Mistake((*parent, *location), message) for location, message in mistakes)
