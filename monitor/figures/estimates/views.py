"""Gives a window or a range what is known of the predictions made in it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from monitor.config.models import ModelSettings
from monitor.counts.calendar import Period
from monitor.figures.estimates.cohort import FieldCohort
from monitor.figures.estimates.development import Development
from monitor.figures.estimates.expected import ExpectedTable, LabeledHistory, labeled_history
from monitor.figures.estimates.labeling import Labeling
from monitor.figures.estimates.reference import References
from monitor.figures.estimates.sampling import Sampling
from monitor.figures.estimates.table import EstimatedTable
from monitor.figures.predictions import Predictions, PredictionTable
from monitor.figures.reason import Reason
from monitor.figures.table import MetricTable
from monitor.figures.window import WindowView


@dataclass(frozen=True)
class Estimator:
    """Of one model at one time."""

    settings: ModelSettings
    development: Callable[[], Development] | None  # None while every prediction had its label
    references: dict[str | None, References]  # by field
    sampling: Sampling
    _histories: dict[int, LabeledHistory | Reason] = field(default_factory=dict)

    def completed(
        self,
        view: WindowView,
        field: str | None,
        made: Period,
        cohorts: Mapping[str | None, FieldCohort],
        window: str,
    ) -> WindowView:
        """`cohorts` are by field, and empty if nothing is unlabeled. A whole model needs all."""
        settings = self.settings
        predictions = Predictions(cohorts[field].cohort if cohorts else [view.table])
        estimate: MetricTable = view.table
        if cohorts and self.development:
            earlier = partial(self.references[None].before, made.since, window)
            by_field = [] if field else [cohorts[f] for f in settings.segments if f in cohorts]
            given = settings, self.development, self.sampling, cohorts[None].cohort
            labeling = Labeling(*given, made.until, earlier, by_field, self.sampling.shadows(made))
            estimate = EstimatedTable(labeling, cohorts[field])
        reference = partial(self.references[field].before, made.since, window)
        first_class = min(settings.reported_classes.values())
        history = partial(self._history, made.since, window)
        return replace(
            view,
            estimate=estimate,
            predictions=PredictionTable(predictions, reference, settings.features, first_class),
            expected=ExpectedTable(settings, predictions, history, is_whole_model=field is None),
        )

    def for_range(self, segments: dict[str | None, list[str]]) -> "Estimator":
        references = {f: self.references[f].for_range(names) for f, names in segments.items()}
        return Estimator(self.settings, self.development, references, self.sampling)

    def release(self) -> None:
        self._histories.clear()

    def _history(self, before: int, window: str) -> LabeledHistory | Reason:
        if (found := self._histories.get(before)) is None:
            candidates = self.references[None].to_calibrate_on(before, window)
            found = labeled_history(candidates, self.settings, self.development, self.sampling)
            self._histories[before] = found
        return found
