"""Reads the next item of a replay while this one is used, since polars releases the GIL."""

import sys
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
_SHORT_SWITCH_INTERVAL = 0.0002  # seconds


def read_ahead(items: Iterator[T], meanwhile: Callable[[], object] = list) -> Generator[T]:
    """`meanwhile` is called while the first item is read."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        _call_sharing_the_gil(meanwhile)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def _call_sharing_the_gil(call: Callable[[], object]) -> None:
    """Beside pure Python, the reader would wait 5 ms for the GIL after each call of NumPy."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SHORT_SWITCH_INTERVAL)
    try:
        call()
    finally:
        sys.setswitchinterval(usual)
