"""The monitor's time: the system clock, except that a jump counts only once it has lasted."""

import logging
from collections.abc import Callable

from monitor.times import MINUTE, SECOND, monotonic_clock, rough_duration, wall_clock

log = logging.getLogger(__name__)

SMALLEST_JUMP = 5 * SECOND
_CONFIRMED_AFTER = MINUTE


class Clock:
    """Follows the system clock, and bridges its jumps with the monotonic one."""

    def __init__(
        self, system: Callable[[], int] = wall_clock, monotonic: Callable[[], int] = monotonic_clock
    ) -> None:
        self._system, self._monotonic = system, monotonic
        self._offset = system() - monotonic()
        self._jumped_at: int | None = None
        self.jump = 0  # how far the system clock is ahead of this one
        self._is_confirmed = False

    def now(self) -> int:
        system, elapsed = self._system(), self._monotonic()
        jump = system - elapsed - self._offset
        size = f"{rough_duration(abs(jump))} {'ahead' if jump > 0 else 'back'}" if jump else ""
        if abs(jump) <= SMALLEST_JUMP:
            if self._jumped_at is not None:
                log.warning("the system clock is right again; its jump changed nothing")
        elif self._jumped_at is None:
            self._jumped_at = elapsed
            log.warning("the system clock jumped %s; ignoring that unless it lasts a minute", size)
        elif elapsed - self._jumped_at >= _CONFIRMED_AFTER:
            self._is_confirmed = True
            log.warning("the system clock has stayed %s; following it", size)
            jump = 0
        if abs(jump) <= SMALLEST_JUMP:
            self._offset, self._jumped_at, jump = system - elapsed, None, 0
        self.jump = jump
        return elapsed + self._offset

    def take_confirmed_jump(self) -> bool:
        """Whether this clock has followed a jump since it was last asked."""
        was_confirmed, self._is_confirmed = self._is_confirmed, False
        return was_confirmed

    def peek(self) -> int:
        """The time, without a look at the system clock. Any thread may ask."""
        return self._monotonic() + self._offset

    def continue_from(self, now: int) -> None:
        """Treat the difference between this time and the system clock's as a jump."""
        self._offset = now - self._monotonic()

    def at(self, monotonic_seconds: float) -> int:
        return round(monotonic_seconds * SECOND) + self._offset
