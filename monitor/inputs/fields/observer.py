"""Counts the fields, values and scores of a model's valid rows."""

from collections.abc import Callable

import numpy as np

from monitor.config.spelling import plain_class
from monitor.config.values import LONGEST_NAME
from monitor.events.batch import ABSENT
from monitor.events.classes import EMPTY
from monitor.events.columns.factor import Factor
from monitor.events.observations import Kind, Observations
from monitor.stats.arrays import Floats, Ints, occurrences, rows_by_value

_ROUNDING = 1e-6
_ABOVE_1 = 1 + _ROUNDING
# Narrow where a confidence would lie, as a fraction or as a percentage.
_BANDS = np.array(
    [-np.inf, 0, *np.arange(10, 20) / 20, _ABOVE_1, *range(50, 100, 5), 100 * _ABOVE_1]
)


class Observer:
    """Records what a model's rows held, for the advice that reports and the page give."""

    def __init__(self, observations: Observations, model: str) -> None:
        self._observations, self._model = observations, model

    def field(self, role: str, name: str) -> None:
        self._add("field", role, name, 1)

    def values(self, kind: Kind, written: Factor, class_of: Callable[[str], int]) -> None:
        """Each text, under the class that it was read as."""
        counts = occurrences(written.codes).tolist()
        for count, text in sorted(zip(counts, written.names, strict=False), reverse=True):
            self._add(kind, str(class_of(text)), text, count)

    def passed_over(self, name: str, written: Factor, labels: Ints) -> None:
        for label, rows in rows_by_value(labels):
            codes, counts = np.unique(written.codes[rows], return_counts=True)
            for code, count in zip(codes.tolist(), counts.tolist(), strict=True):
                self._add("passed_over", f"{label} {name}", written.names[code], count)

    def unreadable(self, name: str, written: Factor) -> None:
        for count, text in zip(occurrences(written.codes).tolist(), written.names, strict=False):
            self._add("unreadable", name, text, count * (plain_class(text) not in EMPTY))

    def scores(self, scores: Floats, stated: Ints | None) -> None:
        """Of a binary model. `stated` are the predictions that the rows give themselves."""
        cut = scores if stated is None else scores[stated == ABSENT]
        for where, rows in (
            ("below 0", cut < -_ROUNDING),
            ("below 0.5", cut < 0.5),
            ("from 0.5", cut >= 0.5),
            ("above 1", cut > _ABOVE_1),
        ):
            self._add("cut", "", where, int(np.count_nonzero(rows)))
        for predicted in () if stated is None else (0, 1):
            class_scores = scores[(stated == predicted) & ~np.isnan(scores)]
            counts = np.bincount(np.searchsorted(_BANDS, class_scores, "right") - 1)
            for edge, count in zip(_BANDS.tolist(), counts.tolist(), strict=False):
                self._add("score", str(predicted), repr(edge), count)

    def _add(self, kind: Kind, group: str, value: str, count: int) -> None:
        self._observations.add(self._model, kind, group, value.strip()[:LONGEST_NAME], count)
