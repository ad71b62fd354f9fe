"""Rows that could not be used: all are counted, the first few are kept as examples."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from monitor.stats.arrays import Ints

MOST_EXAMPLES = 100

Reason = Literal[
    "malformed",
    "too_long",
    "too_deep",
    "missing_field",
    "bad_id",
    "bad_score",
    "bad_prediction",
    "bad_weight",
    "unknown_label",
    "bad_timestamp",
    "ambiguous_date",
    "future_timestamp",
    "unknown_model",
    "too_many_models",
    "internal_error",
]
REASONS: tuple[Reason, ...] = get_args(Reason)
Message = str | Callable[[int], str]  # a function of the row is called only for the examples


class Rejection(NamedTuple):
    line: int
    reason: str
    message: str


@dataclass
class Rejections:
    counts: Counter[str] = field(default_factory=Counter)
    examples: list[Rejection] = field(default_factory=list)

    @property
    def total(self) -> int:
        return self.counts.total()

    def add(self, line: int, reason: Reason, message: str) -> None:
        self.counts[reason] += 1
        if len(self.examples) < MOST_EXAMPLES or line < self.examples[-1].line:
            self._keep([Rejection(line, reason, message)])

    def add_rows(self, lines: Ints, rows: Ints, reason: Reason, message: Message) -> None:
        """Reject `rows`, which index `lines`."""
        if len(rows):
            self.counts[reason] += len(rows)
            of_row = message if callable(message) else lambda _: message
            first = rows[:MOST_EXAMPLES].tolist()
            self._keep([Rejection(int(lines[row]), reason, of_row(row)) for row in first])

    def extend(self, other: "Rejections") -> None:
        self.counts.update(other.counts)
        self._keep(other.examples)

    def _keep(self, examples: list[Rejection]) -> None:
        self.examples = sorted(self.examples + examples)[:MOST_EXAMPLES]
