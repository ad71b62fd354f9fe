"""Finds the labels with an id for which a report's model gave no answer.

Such a row looks like a label that waits for its prediction. It cannot be one if every prediction of
the input came with its label, and none of them has its id.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from monitor.app.replay.frames import FIXED_CODES, IS_PREDICTION, IS_RETRACTION
from monitor.events.batch import ABSENT, ANY_MODEL, JOINED, Events


class Unanswered:
    """Watches all events of a report, and then takes the unanswered rows out of the join."""

    def __init__(self, unnamed_model: str) -> None:
        self._model, self._rows = unnamed_model, pl.Series(dtype=pl.Int64)
        self._code: int | None = None
        self._has_labels = self._has_predictions = self._has_labeled_events = False

    def add(self, events: Events) -> None:
        is_joined = events.to_join
        self._has_labels |= bool(np.any(is_joined & (events.predicted == ABSENT)))
        self._has_predictions |= bool(np.any(is_joined & (events.label == ABSENT)))
        self._has_labeled_events |= bool(events.whole.any())

    @property
    def may_exist(self) -> bool:
        return self._has_labels and self._has_labeled_events and not self._has_predictions

    def find(self, by_id: Iterable[pl.DataFrame], model_codes: dict[str, int]) -> None:
        """A label that names no model is the unnamed model's, if the input has that one."""
        self._code = model_codes.get(self._model)
        is_alone = ~(IS_PREDICTION | IS_RETRACTION).any().over("id")
        has_model = (pl.col("model") != FIXED_CODES[ANY_MODEL]) | (self._code is not None)
        found = (rows.filter(is_alone & has_model)["row"] for rows in by_id)
        self._rows = pl.concat([self._rows, *found])

    def marked(self, rows: pl.DataFrame) -> pl.DataFrame:
        if not len(self._rows) or "flags" not in rows:
            return rows
        is_one = pl.col("row").is_in(self._rows.implode())
        is_unnamed = is_one & (pl.col("model") == FIXED_CODES[ANY_MODEL])
        return rows.with_columns(
            flags=pl.when(is_one).then(pl.col("flags") & ~JOINED).otherwise("flags"),
            model=pl.when(is_unnamed).then(self._code).otherwise("model"),
        )
