"""How reads share the memory and the interpreter.

The large answers of all routes take turns. While a scrape is rendered, all long reads together get
a fifth of the time.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LONG_AFTER, _SHORTEST_STEP = 0.3, 0.05  # seconds of the processor
_PAUSE = 5  # times as long as the step before it


class SharedTurns:
    """Holds what all routes share, as the application's `state.turns`."""

    def __init__(self) -> None:
        self.large_turn = asyncio.Lock()
        self._pausing, self._is_calm = threading.Lock(), threading.Event()
        self._is_calm.set()

    @contextmanager
    def urgently(self) -> Iterator[None]:
        """Makes long reads pause while the block runs. Only one may run at a time."""
        self._is_calm.clear()
        try:
            yield
        finally:
            self._is_calm.set()

    def pauser(self) -> Callable[[], None]:
        """Gives a function that one thread calls between small steps of work that can wait."""
        began = last = time.thread_time()

        def pause() -> None:
            nonlocal last
            now = time.thread_time()
            if now - began > _LONG_AFTER and now - last > _SHORTEST_STEP:
                with self._pausing:  # one after the other, however many they are
                    self._is_calm.wait(_PAUSE * (now - last))
                last = now

        return pause
