"""Decides, for one window, how two models are compared and whether there is a verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from monitor.config.models import BY_VERSION
from monitor.figures.comparisons.estimated import EstimatedPairs
from monitor.figures.comparisons.paired import SAME_SHARE, PairedTable
from monitor.figures.comparisons.unpaired import TableRows, Unpaired
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.selection import Selection
from monitor.figures.table import LabeledTable
from monitor.figures.values import Json
from monitor.stats.contrasts import are_uneven
from monitor.stats.differences import ALPHA, UNDEFINED, Difference

_OF_SEGMENTS = 0.05  # for all together
_NEARLY_COMPLETE, _EVEN = 0.9, 0.95

# The pairs, by tag and field: the segments, and their table.
ComparedTables = dict[tuple[str | None, str | None], tuple[list[str], LabeledTable]]
_InSegments = tuple[str, list[str], Callable[[str], Difference]]  # a field, and by metric


class WorseSegment(NamedTuple):
    """Names a segment in which the challenger is surely worse."""

    field: str
    segment: str
    metric: str
    class_name: str | None  # a tag
    champion: float | None  # None where the comparison has no figures
    challenger: float | None
    difference: float | None
    p_value: float | None

    @property
    def as_json(self) -> Json:
        return {key.removesuffix("_name"): value for key, value in self._asdict().items()}


@dataclass(frozen=True)
class ComparedWindow:
    """Compares two models or versions in one window, paired if they mostly see the same cases."""

    champion: Selection  # its whole model
    tables: ComparedTables
    unpaired: Unpaired | None  # None until both versions have come
    all_time: "ComparedWindow | None" = None  # if this window drops cases
    periods: int = 1  # that are judged beside each other

    @property
    def pairs(self) -> int:
        return self.tables[None, None][1].events[0]

    @property
    def events(self) -> list[int]:
        """The labeled cases of the champion, and of the challenger."""
        return [side.events for side in self.unpaired.selections] if self.unpaired else [0, 0]

    @property
    def is_paired(self) -> bool:
        return 2 * self.pairs >= min(self.events) and not self.is_approximate

    @cached_property
    def is_approximate(self) -> bool:
        """Whether labels are approximate. They may favour either model, so pairs are not used."""
        sides = self.unpaired.selections if self.unpaired else []
        return any(side.settings.trusted_labelers and side.basis.is_approximate for side in sides)

    @property
    def cases(self) -> int:
        """Counts the labeled cases that the comparison rests on."""
        return self.pairs if self.is_paired else sum(self.events)

    @property
    def is_side_by_side(self) -> bool:
        return self.is_paired or not self.unpaired or self.unpaired.is_side_by_side

    @property
    def basis(self) -> str:
        if self.is_paired:
            return "estimated" if self._estimated or self.lacks_figures else "labeled"
        sides = self.unpaired.sides if self.unpaired else []
        return "labeled" if all(side.basis.has_labeled_rates for side in sides) else "estimated"

    @property
    def _own_champion(self) -> Selection:
        """Of two versions, that version alone."""
        return self.unpaired.selections[0] if self.unpaired else self.champion

    @cached_property
    def _estimated(self) -> EstimatedPairs | None:
        """Pairs are no fair sample of their cell if labels also go by a score, segment or tag."""
        champion, sides = self._own_champion, self.unpaired
        if not (sides and self.pairs and champion.basis.is_estimated):
            return None
        one, other = (side.view().estimate for side in sides.selections)
        if not (isinstance(one, EstimatedTable) and isinstance(other, EstimatedTable)):
            return None
        settings = champion.settings
        if one.tiers or one.labeling.reweighting or settings.fields.weight or champion.model.tags:
            return None
        shared = sides.by_period[None].shared_time(sides.segments, sides.until)
        if shared.is_a_part:
            return None
        found = EstimatedPairs(self.tables[None, None][1], one, champion, shared)
        return found if found.are_fair(other.predictions[sides.selections[1].segment_id]) else None

    @cached_property
    def is_skewed(self) -> bool:
        """Whether labels that are still to come favour one model, and no estimate corrects that."""
        if not (self.is_paired and self.pairs) or self.withheld or self._estimated:
            return False
        return any(self.evenness("accuracy", name) < _EVEN for name in self.champion.class_choices)

    @property
    def lacks_figures(self) -> bool:
        """Skewed pairs keep theirs only where the champion's own are those of its labels too."""
        if self.is_skewed:
            return not self._own_champion.basis.has_labeled_rates
        return self.is_paired and bool(self.withheld)

    @cached_property
    def alpha(self) -> float:
        """A window that has turned over has had more chances, so it needs more evidence."""
        ever = self.all_time or self
        turns = max((ever.pairs if self.is_paired else sum(ever.events)) / max(self.cases, 1), 1)
        return ALPHA / turns**3 / len(self.champion.classes) / self.periods

    @property
    def _timed(self) -> "ComparedWindow":
        """A count window has no estimate, so `all` tells of its labels."""
        return self if self.champion.view().estimate else self.all_time or self

    @cached_property
    def withheld(self) -> str | None:
        """Why there can be no verdict: the labels favour the champion, or mislead for both."""
        timed = self._timed
        if not self.is_paired:
            if timed is not self and not self.is_side_by_side and timed.basis == "estimated":
                return "the later one has had less time for its labels; use a time window or `all`"
            reason = self.unpaired and self.unpaired.withheld
            return reason or (None if timed is self or self.is_side_by_side else timed.withheld)
        if self.champion.settings.fields.weight or self._estimated:
            return None
        champion = timed._own_champion
        for tag in champion.model.tags or [None]:
            if isinstance(table := champion.view(tag).estimate, EstimatedTable):
                at = champion.segment_id
                is_complete = table.column("completeness").array[at] >= _NEARLY_COMPLETE
                is_uneven = are_uneven(table.labeled_ratio[at], table.predictions[at])
                is_fair = is_complete and champion.basis.has_labeled_rates
                if not is_fair and (is_uneven or table.tiers):
                    return (
                        "which cases have a label depends on what was predicted, so the labels "
                        "may favour one model; wait for any late ones, or weight an audit"
                    )
        return None

    def difference(self, metric: str, class_name: str | None) -> Difference:
        """Compares one metric of a class, or without a class the accuracy."""
        if self.is_paired:
            return self._of_pairs(None, class_name, metric)
        return self.unpaired.difference(metric, class_name) if self.unpaired else UNDEFINED

    def verdict(self, found: Difference) -> int:
        return 0 if self.withheld else int(found.verdicts(self.alpha)[0])

    def worse_segments(self) -> list[WorseSegment]:
        """Finds the segments in which the challenger is worse, the surest first."""
        champion, found = self.champion, []
        metrics = ["accuracy"] if champion.settings.classes else ["recall", "specificity"]
        tests = [
            (name, metric, *of_field)
            for name in ([None] if champion.settings.classes else champion.classes)
            for of_field in (() if self.withheld else self._in_segments(name))
            for metric in metrics
        ]
        alpha = _OF_SEGMENTS * self.alpha / ALPHA * len(champion.model.tags or [None])
        alpha /= max(sum(len(segments) for *_, segments, _ in tests), 1)
        for name, metric, field, segments, compare in tests:
            of, tag = compare(metric).in_segments(), self._tag(name)
            figures = np.stack([of.champion, of.challenger, of.difference, of.p_value], axis=1)
            figures = np.where(np.isnan(figures), np.array(None), figures)
            found += [
                WorseSegment(field, segments[at], metric, tag, *figures[at].tolist())
                for at in np.flatnonzero(of.verdicts(alpha) < 0).tolist()
            ]
        return sorted(found, key=lambda worse: worse.p_value or 0)

    def _tag(self, class_name: str | None) -> str | None:
        return class_name if self.champion.model.tags else None

    def _of_pairs(self, field: str | None, class_name: str | None, metric: str) -> Difference:
        tag, class_id = self._tag(class_name), self.champion.class_id(class_name)
        pairs = self.tables[tag, field][1]
        found = PairedTable(pairs).difference(metric, class_id)
        if self._estimated:
            return found.replaced_by(self._estimated.difference(pairs, metric, class_id))
        if self.withheld:
            return found.replaced_by(UNDEFINED)
        found = found.discounted(self.evenness(metric, class_name))
        if self.lacks_figures:  # the evidence allows for the labels to come, and so it stays
            return found.replaced_by(replace(UNDEFINED, z=found.z, size=found.size))
        return found

    def evenness(self, metric: str, class_name: str | None) -> float:
        """Of the labels that have come for the champion's right and wrong cases: less over more.

        Its misses are often labeled last, and the challenger's credit for them is missing so long.
        """
        timed = self._timed
        selections = timed.unpaired.selections if timed.unpaired else []
        tables = [(side.view(class_name).estimate, side.segment_id) for side in selections]
        awaited = [table.awaited[at] for table, at in tables if isinstance(table, EstimatedTable)]
        if len(awaited) < 2 or not awaited[0].any():
            return 1
        if (sides := timed.unpaired) and isinstance(table := tables[0][0], EstimatedTable):
            shared = sides.by_period[self._tag(class_name)].shared_time(sides.segments, sides.until)
            if shared.is_a_part:
                # Its cases may hold more of the late kinds, so only the delays are a guide.
                labeling, version = table.labeling, timed._own_champion.place.version
                shares = labeling.development().shares(shared.of_champion, labeling.until, version)
                return float(shares.share.min() / max(shares.share.max(), 1e-9))
        pairs = timed.tables[self._tag(class_name), None][1].model_counts
        seen = (pairs.rows or pairs).by_class[0]
        # The challenger may score only some of the champion's cases.
        late = awaited[0] * min(awaited[1].sum() / awaited[0].sum(), 1)
        class_id = self.champion.class_id(class_name) if self.champion.settings.classes else 1
        rows = slice(None) if class_id is None else [class_id]
        tp, fp, fn, tn = (seen[rows].sum(axis=0) + 1) / ((seen + late)[rows].sum(axis=0) + 1)
        of_positives, of_negatives = min(tp / fn, fn / tp), min(tn / fp, fp / tn)
        by_metric = {"recall": of_positives, SAME_SHARE: of_positives, "specificity": of_negatives}
        return float(by_metric.get(metric, min(of_positives, of_negatives)))

    def _in_segments(self, class_name: str | None) -> Iterator[_InSegments]:
        for (tag, field), (segments, _) in self.tables.items():
            if not (field and tag == self._tag(class_name)):
                continue
            if self.is_paired:
                yield field, segments, partial(self._of_pairs, field, class_name)
            elif self.unpaired:
                segments, tables = _shared_segments(self.unpaired.sides, field, class_name)
                compare = partial(self.unpaired.between, tables, class_name=class_name)
                yield from [(field, segments, compare)] * bool(segments)


def _shared_segments(
    sides: list[Selection], field: str, class_name: str | None
) -> tuple[list[str], list[TableRows]]:
    field = BY_VERSION + field if sides[0].field else field
    ids = [
        {
            side.of_segment(field, at).place.segment or "": at
            for at in side.segment_ids.get(field, ())
        }
        for side in sides
    ]
    names = [name for name in ids[0] if name in ids[1]]
    return names, [
        (
            side.basis.table(side.of_segment(field, 0).view(class_name)),
            np.array([*map(at.get, names)]),
        )
        for side, at in zip(sides, ids, strict=True)
        if names
    ]
