"""Readers share the interpreter with ingest. While events wait, they pause between renderings."""

import asyncio
import time
from collections.abc import Callable

_PAUSE_FOR_A_SECOND = 4  # of rendering
_LONGEST_PAUSE = 8  # seconds


class Pacing:
    def __init__(self, is_behind: Callable[[], bool]) -> None:
        self._is_behind = is_behind
        self._until = 0.0

    def spent(self, seconds: float) -> None:
        now = time.monotonic()
        until = max(self._until, now) + _PAUSE_FOR_A_SECOND * seconds
        self._until = min(until, now + _LONGEST_PAUSE)

    async def wait(self) -> None:
        until = self._until  # as it is now, so that others' renderings cannot prolong the wait
        while (left := until - time.monotonic()) > 0 and self._is_behind():
            await asyncio.sleep(min(left, 0.1))
