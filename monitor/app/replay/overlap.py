"""Steps of a replay side by side. Their work is in NumPy and polars, outside Python's lock."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


def for_each(items: Iterable[T], take: Callable[[T], None]) -> None:
    """`take` each item, in order, on another thread while the next one is made."""
    with ThreadPoolExecutor(1) as other:
        taking = other.submit(lambda: None)
        for item in items:
            taking.result()
            taking = other.submit(take, item)
        taking.result()


@contextmanager
def meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """`work` runs on another thread, beside the block."""
    with ThreadPoolExecutor(1) as other:
        working = other.submit(work)
        yield
        working.result()


def made_ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items. The next one is made on another thread while this one is in use."""
    with ThreadPoolExecutor(1) as other:
        making = other.submit(next, items, None)
        while (item := making.result()) is not None:
            making = other.submit(next, items, None)
            yield item
