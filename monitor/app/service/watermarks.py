"""Tracks how far all sources have been read, so that no label times out while it is unread."""

from collections.abc import Iterable

from monitor.times import NO_TIME, SECOND

_LONGEST_RETRY = 10 * SECOND  # for HTTP senders, which have a backlog but cannot report it


class Watermarks:
    """Holds the time through which each source has been read, and gives the lowest."""

    def __init__(self) -> None:
        self._by_source: dict[object, int] = {}
        self._committed: dict[object, int] = {}
        self._outage = NO_TIME, NO_TIME  # its start, and when senders have had time to retry

    def expect(self, sources: Iterable[object]) -> None:
        """Starts over with these sources. None has a watermark until it reports one."""
        self._by_source = dict.fromkeys(sources, NO_TIME)
        self.commit()

    def advance(self, source: object, time: int) -> None:
        if source in self._by_source:
            self._by_source[source] = time

    def note_outage(self, start: int, end: int) -> None:
        if start != NO_TIME:
            self._outage = start, end + min(end - start, _LONGEST_RETRY)

    def lowest(self, now: int) -> int:
        start, retried = self._outage
        return min([start if now < retried else now, *self._by_source.values()])

    def commit(self) -> None:
        self._committed = dict(self._by_source)

    def roll_back(self) -> None:
        self._by_source = dict(self._committed)
