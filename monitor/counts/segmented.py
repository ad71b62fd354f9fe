"""A batch of outcomes on its way into the windows of one breakdown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from monitor.counts.contents import Summaries, WindowSchema
from monitor.counts.summaries.base import SummaryInput
from monitor.events.batch import no_ids
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints

_WORTH_SPLITTING = 20_000  # rows


@dataclass(frozen=True)
class SegmentedOutcomes:
    """Outcomes as one breakdown sees them. Its windows share what is computed here."""

    outcomes: Outcomes
    segment: Ints
    schema: WindowSchema
    shared_rows: SummaryInput | None = None

    @classmethod
    def joined(cls, parts: Sequence["SegmentedOutcomes"]) -> "SegmentedOutcomes":
        if len(parts) == 1:
            return parts[0]
        outcomes = Outcomes.joined([part.outcomes for part in parts])
        return cls(outcomes, np.concatenate([part.segment for part in parts]), parts[0].schema)

    def without_text(self) -> "SegmentedOutcomes":
        """Ids and segment names can keep the whole block that they were read from in memory."""
        outcomes = replace(self.outcomes, segments=[], ids=no_ids(len(self)))
        return SegmentedOutcomes(outcomes, self.segment, self.schema)

    def sharing_with(self, other: "SegmentedOutcomes") -> "SegmentedOutcomes":
        """`other` has the same outcomes under other times, so its summaries may serve for these."""
        shared = other.rows.values
        is_alike = all(shared.get(name) is column for name, column in self.rows.values.items())
        return replace(self, shared_rows=other.rows) if is_alike else self

    def __len__(self) -> int:
        return len(self.segment)

    def __getitem__(self, rows: Ints | slice) -> "SegmentedOutcomes":
        return SegmentedOutcomes(self.outcomes[rows], self.segment[rows], self.schema)

    @cached_property
    def rows(self) -> SummaryInput:
        outcomes, schema = self.outcomes, self.schema
        values = {name: outcomes.values[index] for name, index in schema.inputs.items()}
        return self.shared_rows or SummaryInput(
            schema.classes, self.segment, outcomes.label, outcomes.predicted, outcomes.sign, values
        )

    @cached_property
    def retracts(self) -> bool:
        return bool(self.outcomes.sign.min() < 0)

    @property
    def by_sign(self) -> Sequence["SegmentedOutcomes"]:
        """What is added, and apart from it what is retracted, if there is much.

        Each is quicker to summarize alone, and what is added usually lies in one bucket.
        """
        is_worth_it = len(self) >= _WORTH_SPLITTING and self.retracts
        return self._split if is_worth_it and self.outcomes.sign.max() > 0 else [self]

    @cached_property
    def _split(self) -> list["SegmentedOutcomes"]:
        plain, is_added = self.without_text(), self.outcomes.sign >= 0
        return [plain[np.flatnonzero(mask)] for mask in (is_added, ~is_added)]

    @cached_property
    def summaries(self) -> Summaries:
        return self.schema.summarize(self.rows)

    def summaries_of(self, rows: Ints) -> Summaries:
        return self.schema.summarize(self.rows[rows])
