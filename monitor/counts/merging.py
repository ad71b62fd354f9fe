"""Sums of a window's parts that are shared from view to view, so a read merges only what is new."""

from collections.abc import Sequence
from weakref import ref

from monitor.counts.contents import Summaries, WindowSchema


class RunningSum:
    """Any thread may use it: a race only repeats a merge."""

    def __init__(self) -> None:
        self._last: dict[
            str, tuple[set[ref[Summaries]], int, Summaries]
        ] = {}  # by the summary's name

    def of(self, name: str, parts: Sequence[Summaries], schema: WindowSchema) -> Summaries:
        """The parts' summaries of that name, merged. It is the same object while they are."""
        given = set(map(ref, parts))  # weak, so that parts which leave the window are freed
        summed, segments, total = self._last.get(name, (set(), 0, None))
        if segments > schema.segments:  # for an older view, whose segments had more bins each
            total = None
        if total and summed == given and segments == schema.segments:
            return total
        if total and summed <= given:
            parts = [total, *(part for part in parts if ref(part) not in summed)]
        total = Summaries({name: schema.merge_one(name, parts)}, 0)
        self._last[name] = given, schema.segments, total
        return total
