"""The join remembers an entry for each id and model. A label that names no model has its own."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from monitor.config.models import ModelSettings
from monitor.config.spelling import segment_name
from monitor.events.batch import ABSENT, Events
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.events.columns.table import Table
from monitor.join.runs.encoding import Rows
from monitor.join.stored import StoredLabels, StoredPredictions
from monitor.stats.arrays import Bools, Ints
from monitor.times import NO_TIME


@dataclass(frozen=True)
class Entries(Table):
    """Holds, for each id and model, its prediction, its label and the outcome that was counted."""

    ids: Blobs
    model: Factor
    until: Ints  # when the label timeout ends
    counted_at: Ints  # of the outcome; NO_TIME without one
    counted_class: Ints
    token: Ints
    prediction: StoredPredictions
    label: StoredLabels

    def __len__(self) -> int:
        return len(self.until)

    @classmethod
    def of(cls, events: Events, processed_at: Ints, settings: ModelSettings) -> Self:
        """Predictions and labels as they arrive, with nothing counted yet."""
        rows = len(events)
        no_time, absent, zero = (np.broadcast_to(value, rows) for value in (NO_TIME, ABSENT, 0))
        return cls(
            Blobs.of_text(events.ids),
            Factor.constant(events.model, rows),
            *(no_time, no_time, absent, zero),
            StoredPredictions.of(events, processed_at, settings),
            StoredLabels.of(events, settings),
        )

    def no_later_than(self, time: int) -> Self:
        """For a clock that was set back. Deadlines stay, so none is cut short."""
        return replace(
            self,
            counted_at=np.minimum(self.counted_at, time),
            prediction=replace(
                self.prediction,
                time=np.minimum(self.prediction.time, time),
                counted_at=np.minimum(self.prediction.counted_at, time),
            ),
            label=replace(self.label, time=np.minimum(self.label.time, time)),
        )

    def without_models(self, models: list[str]) -> Self:
        return self[np.flatnonzero(self.model.map(lambda name: name not in models))]

    def in_segment(self, model: str, settings: ModelSettings, field: str, segment: str) -> Bools:
        found = (
            self.model.map(lambda name: name == model) & (self.prediction.predicted != ABSENT) > 0
        )
        if len(rows := np.flatnonzero(found)):
            values = self.prediction[rows].columns(settings)[1][
                settings.segment_columns.index(field)
            ]
            found[rows] = values.map(lambda v: settings.renamed(field, segment_name(v)) == segment)
        return np.asarray(found)

    def save(self) -> Rows:
        return {
            "id": self.ids,
            "model": self.model,
            "until": self.until,
            "counted_at": self.counted_at,
            "counted_class": self.counted_class,
            "token": self.token,
            "predicted": self.prediction.predicted,
            "predicted_at": self.prediction.time,
            "prediction_counted_at": self.prediction.counted_at,
            "layout": self.prediction.layout,
            "values": self.prediction.values,
            "segments": self.prediction.segments,
            "labeled_at": self.label.time,
            "label": self.label.text,
            "label_layout": self.label.layout,
            "label_values": self.label.values,
        }

    @classmethod
    def restored(cls, stored: Rows) -> Self:
        names = ("predicted", "predicted_at", "prediction_counted_at", "layout", "values")
        return cls(
            *(stored["id"], stored["model"], stored["until"]),
            *(stored["counted_at"], stored["counted_class"], stored["token"]),
            StoredPredictions(*(stored[name] for name in (*names, "segments"))),
            StoredLabels(
                stored["labeled_at"],
                stored["label"],
                stored["label_layout"],
                stored["label_values"],
            ),
        )


def _blank() -> Entries:
    zero, absent, no_time = (np.array([value]) for value in (0, ABSENT, NO_TIME))
    no_bytes, no_text = Blobs.of([b""]), Factor.constant("", 1)
    return Entries(
        *(no_bytes, no_text, no_time, no_time, absent, zero),
        StoredPredictions(absent, zero, zero, no_text, no_bytes, no_bytes),
        StoredLabels(no_time, no_bytes, no_text, no_bytes),
    )


BLANK = _blank()  # one entry with neither a prediction nor a label
