"""The join remembers an entry for each case, and one for an id's labels that have found none."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from monitor.config.models import ModelSettings
from monitor.config.spelling import segment_name
from monitor.events.batch import ABSENT, EXACT, Events
from monitor.events.columns.blobs import Blobs
from monitor.events.columns.factor import Factor
from monitor.events.columns.table import Table
from monitor.events.outcomes import CHANGES_IN_A_TOKEN
from monitor.join.runs.encoding import Rows
from monitor.join.stored import StoredLabels, StoredPredictions, flags_of
from monitor.stats.arrays import Bools, Ints
from monitor.times import NO_TIME

_TOKEN = 1 << 61
# The stored name of each field, as `layout` explains them.
_OF_ENTRY = "id", "model", "until", "counted_at", "counted_class", "token", "approximate", "lead"
_OF_PREDICTION = (
    *("predicted", "predicted_at", "prediction_counted_at", "layout", "values", "segments"),
    *("prediction_flags", "number"),
)
_OF_LABEL = "labeled_at", "label", "label_layout", "label_values", "labeler", "label_flags"


@dataclass(frozen=True)
class Entries(Table):
    """Holds the prediction of each entry, its labels and the outcome that was counted."""

    ids: Blobs
    model: Factor
    until: Ints  # when the label timeout ends
    counted_at: Ints  # of the outcome or the expiry; NO_TIME while it waits
    counted_class: Ints  # ABSENT if its labelers are tied, or it has expired
    token: Ints
    approximate: Ints
    lead: Ints  # by which the outcome's time is before that of `label`
    prediction: StoredPredictions
    label: StoredLabels  # the one that was counted
    all_labels: Blobs  # packed; empty unless it has several

    def __len__(self) -> int:
        return len(self.until)

    @classmethod
    def of(cls, events: Events, processed_at: Ints, settings: ModelSettings) -> Self:
        """Predictions and labels as they arrive, with nothing counted yet."""
        rows, flags = len(events), flags_of(events)
        no_time, absent, zero, exact = (
            np.broadcast_to(v, rows) for v in (NO_TIME, ABSENT, 0, EXACT)
        )
        return cls(
            Blobs.of_text(events.ids),
            Factor.constant(events.model, rows),
            *(no_time, no_time, absent, zero, exact, zero),
            StoredPredictions.of(events, processed_at, flags, settings),
            StoredLabels.of(events, flags, settings),
            Blobs.empty(rows),
        )

    def no_later_than(self, time: int) -> Self:
        """Caps all times after a clock was set back. Deadlines stay, so that none is cut short."""
        labeled_at, all_labels = np.minimum(self.label.time, time), self.all_labels
        if len(rows := np.flatnonzero(all_labels.lengths)):
            labels, sizes = StoredLabels.unpacked(all_labels[rows])
            packed = replace(labels, time=np.minimum(labels.time, time)).packed(sizes)
            all_labels = Blobs.at(rows, packed, len(self))
        return replace(
            self,
            lead=labeled_at - np.minimum(self.label.time - self.lead, time),
            all_labels=all_labels,
            counted_at=np.minimum(self.counted_at, time),
            prediction=replace(
                self.prediction,
                time=np.minimum(self.prediction.time, time),
                counted_at=np.minimum(self.prediction.counted_at, time),
            ),
            label=replace(self.label, time=labeled_at),
        )

    def without_models(self, models: list[str]) -> Self:
        return self[np.flatnonzero(self.model.map(lambda name: name not in models))]

    def in_segment(self, model: str, settings: ModelSettings, field: str, segment: str) -> Bools:
        found = (self.model.map(lambda m: m == model) > 0) & (self.prediction.predicted != ABSENT)
        if len(rows := np.flatnonzero(found)):
            _, segments = self.prediction[rows].columns(settings)
            values = segments[settings.segment_columns.index(field)]
            found[rows] = values.map(lambda v: settings.renamed(field, segment_name(v)) == segment)
        return np.asarray(found)

    def save(self) -> Rows:
        prediction, label = (vars(part).values() for part in (self.prediction, self.label))
        columns = [*[*vars(self).values()][: len(_OF_ENTRY)], *prediction, *label, self.all_labels]
        return dict(
            zip([*_OF_ENTRY, *_OF_PREDICTION, *_OF_LABEL, "all_labels"], columns, strict=True)
        )

    @classmethod
    def restored(cls, stored: Rows) -> Self:
        columns = [stored[name] for name in _OF_ENTRY]
        columns.append(StoredPredictions(*(stored[name] for name in _OF_PREDICTION)))
        columns.append(StoredLabels(*(stored[name] for name in _OF_LABEL)))
        return cls(*[*columns, stored["all_labels"]])


def tokens_of(id_hashes: NDArray[np.uint64], processed_at: Ints, number: Ints | int) -> Ints:
    """Gives each outcome a number that tells it from all others, the same on any machine."""
    mixed = (id_hashes.view(np.int64) ^ number << 40 ^ processed_at) * CHANGES_IN_A_TOKEN
    return np.asarray(mixed & _TOKEN - 1 | _TOKEN)


def _blank() -> Entries:
    zero, absent, no_time = (np.array([value]) for value in (0, ABSENT, NO_TIME))
    no_bytes, no_text, no_flags = Blobs.of([b""]), Factor.constant("", 1), zero.astype(np.int8)
    return Entries(
        *(no_bytes, no_text, no_time, no_time, absent, zero, np.array([EXACT]), zero),
        StoredPredictions(absent, zero, zero, no_text, no_bytes, no_bytes, no_flags, zero),
        StoredLabels(no_time, no_bytes, no_text, no_bytes, no_text, no_flags),
        no_bytes,
    )


BLANK = _blank()  # one entry with neither a prediction nor a label
