"""Writes JSON whose large parts are made a member at a time, so it is never all in memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.json import encode


@dataclass(frozen=True)
class Members:
    """An object that can be read once. Its values may be further `Members`, or iterators."""

    pairs: Iterable[tuple[str, Any]]


def built(value: Any) -> Any:
    """Gives it as plain data."""
    if isinstance(value, Members):
        return {name: built(member) for name, member in value.pairs}
    return list(value) if isinstance(value, Iterator) else value


def json_pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, Members):
        yield b"{"
        for number, (name, member) in enumerate(value.pairs):
            yield b"," * bool(number) + encode(name) + b":"
            yield from json_pieces(member)
        yield b"}"
    elif isinstance(value, Iterator):
        yield b"["
        yield from (b"," * bool(number) + encode(item) for number, item in enumerate(value))
        yield b"]"
    else:
        yield encode(value)
