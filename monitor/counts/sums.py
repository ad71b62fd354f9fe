"""Sums of buckets that are shared from read to read, so that a read merges only what is new."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any
from weakref import ref

from monitor.counts.buckets import Bucket
from monitor.counts.contents import Summaries, WindowSchema
from monitor.counts.window import MergedSummaries

_GROUPS = 8
_WORTH_GROUPING = 2_000_000  # rows of summaries
_WORTH_KEEPING = 4  # a sum is kept if its parts are so many times as large, or if it is small
_SMALL = 500  # rows


class _RunningSum:
    """It remembers its last sum of each summary. Any thread may use it: a race repeats a merge."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[tuple[ref[Summaries], ...], int, Summaries]] = {}
        self._rows: dict[str, int] = {}  # of the last sum, whether it was kept or not

    def is_worth_keeping(self, name: str, parts: Sequence[Summaries]) -> bool:
        size = sum(part.size for part in parts)
        return self._rows.get(name, 0) <= max(size / _WORTH_KEEPING, _SMALL)

    def of(
        self,
        name: str,
        parts: Sequence[Summaries],
        schema: WindowSchema,
        fewer_terms: Callable[[], Sequence[Summaries]] | None = None,
    ) -> Summaries:
        """The parts' summaries of that name, merged. It is the same object while they are.

        `fewer_terms` gives others with the same sum, for when the last sum is of no use.
        """
        given = set(map(ref, parts))  # weak, so that parts which leave the store are freed
        refs, segments, total = self._last.get(name, ((), 0, None))
        summed = set(refs)
        if segments > schema.segments:  # for an older view, whose segments had more bins each
            total = None
        if total and summed == given and segments == schema.segments:
            return total
        if total and summed <= given:
            terms = [total, *(part for part in parts if ref(part) not in summed)]
        else:
            terms = [*(fewer_terms() if fewer_terms else parts)]
        total = Summaries({name: schema.merge_one(name, terms)}, sum(part.size for part in parts))
        self._rows[name] = schema.summarizers[name].size(total.by_name[name])
        if self.is_worth_keeping(name, parts):
            self._last[name] = tuple(given), schema.segments, total
        else:
            self._last.pop(name, None)
        return total


class BucketSums:
    """The sums of one reader's span.

    All but the newest bucket seldom change, so their sum is kept. Late rows replace only a bucket's
    small last part, so those are summed apart. The large ones are summed in groups first, so that
    when one of them changes or leaves, only its group has to be summed again.
    """

    def __init__(self, span: int) -> None:
        self._group_length = span // _GROUPS
        self._groups: dict[int, _RunningSum] = {}
        self._large, self._small, self._whole = _RunningSum(), _RunningSum(), _RunningSum()

    def of(self, buckets: Sequence[Bucket], schema: WindowSchema) -> MergedSummaries:
        """Gives the merged summary of a name, when it is first asked for."""

        @cache
        def summary(name: str) -> Any:
            earlier = [part for _, parts in buckets[:-1] for part in parts]
            large = [part for part in earlier if not part.may_grow]
            small = [part for part in earlier if part.may_grow]
            if len(large) > 1:
                are_grouped = sum(part.size for part in large) > _WORTH_GROUPING
                by_group = partial(self._by_group, name, buckets[:-1], schema)
                large = [self._large.of(name, large, schema, by_group if are_grouped else None)]
            if len(small) > 1 and self._small.is_worth_keeping(name, small):
                small = [self._small.of(name, small, schema)]
            newest = buckets[-1][1] if buckets else ()
            return self._whole.of(name, [*large, *small, *newest], schema).by_name[name]

        return summary

    def _by_group(
        self, name: str, buckets: Sequence[Bucket], schema: WindowSchema
    ) -> list[Summaries]:
        groups = defaultdict[int, list[Summaries]](list)
        for period, parts in buckets:
            groups[period.since // self._group_length] += [p for p in parts if not p.may_grow]
        sums = self._groups = {key: self._groups.get(key) or _RunningSum() for key in groups}
        terms: list[Summaries] = []
        for key, group in groups.items():  # a sum that is not kept would be new at every read
            is_kept = sums[key].is_worth_keeping(name, group)
            terms += [sums[key].of(name, group, schema)] if is_kept else group
        return terms
