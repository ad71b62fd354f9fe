"""Reads the next item of a replay while this one is used, since polars releases the GIL."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def read_ahead(items: Iterator[T], meanwhile: Callable[[], object] = list) -> Generator[T]:
    """`meanwhile` is called while the first item is read."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        meanwhile()
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
