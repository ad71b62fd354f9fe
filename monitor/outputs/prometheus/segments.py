"""Gives the families of segments as columns of values, computing one breakdown at a time."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from prometheus_client.metrics_core import Metric as Family

from monitor.config.models import ModelSettings
from monitor.engine.snapshot import ModelView
from monitor.figures.basis import Basis
from monitor.figures.breakdown import BreakdownView
from monitor.outputs.prometheus.families import OUTCOMES, Labels, empty_family, outcome_totals
from monitor.stats.arrays import Floats, Ints
from monitor.stats.metrics.declarations import CLASS_METRICS, MODEL_METRICS, RATES

_PREFIX = "classifier_segment_"
_TOTALS = ("outcomes_total", "retracted_outcomes_total")


class ChosenSegments(NamedTuple):
    """Names the segments of one breakdown that a scrape has."""

    model: ModelView
    breakdown: BreakdownView
    ids: Ints
    bases: dict[str, Basis]  # of the whole model, by window


class SampleBlock(NamedTuple):
    """Holds the samples that one breakdown has in one family."""

    labels: list[Labels]  # all but `segment`
    segments: list[str]
    values: Floats  # by labels and segment; NaN has no sample


class SegmentFamily(NamedTuple):
    """Holds one family's samples as blocks."""

    name: str
    blocks: list[SampleBlock]

    def family_of(self, samples: Iterable[tuple[Labels, float]]) -> Family:
        family = empty_family(self.name, _PREFIX)
        for labels, value in samples:
            family.add_sample(_PREFIX + self.name, labels, value)
        return family

    def with_samples(self) -> Family:
        return self.family_of(
            (labels | {"segment": segment}, value)
            for block in self.blocks
            for labels, values in zip(block.labels, block.values.tolist(), strict=True)
            for segment, value in zip(block.segments, values, strict=True)
            if value == value
        )


def segment_families(chosen: list[ChosenSegments]) -> Iterator[SegmentFamily]:
    """Yields the families that have a sample, with the values of the chosen segments only."""
    names = *_TOTALS, "window_outcomes", *MODEL_METRICS, *CLASS_METRICS
    families = [SegmentFamily(name, []) for name in names]
    for model, breakdown, ids, bases in chosen:
        shared = {"model": model.name, "field": breakdown.field or ""}
        segments = [breakdown.segments[at] for at in ids.tolist()]
        for name, blocks in families if segments else ():
            columns = list(_columns(name, model, breakdown, bases))
            if not np.isnan(values := np.array([column[ids] for _, column in columns])).all():
                blocks.append(SampleBlock([shared | of for of, _ in columns], segments, values))
        for window in breakdown.windows:
            model.release(window)
    yield from (family for family in families if family.blocks)


def _columns(
    name: str, model: ModelView, breakdown: BreakdownView, bases: dict[str, Basis]
) -> Iterator[tuple[Labels, Floats]]:
    if name not in MODEL_METRICS:
        for part in model.by_class:
            yield from _of_classes(name, part.settings, part.breakdown(breakdown.field), bases)
    elif model.has_averages or not MODEL_METRICS[name].is_average:
        for window, view in breakdown.windows.items():
            yield {"window": window}, bases[window].table(view).column(name).array


def _of_classes(
    name: str, settings: ModelSettings, breakdown: BreakdownView, bases: dict[str, Basis]
) -> Iterator[tuple[Labels, Floats]]:
    for class_name, class_id in settings.reported_classes.items():
        if name in _TOTALS:
            cells = breakdown.counted if name == "outcomes_total" else breakdown.retracted
            if name == "outcomes_total" or len(cells.keys):
                shape = len(breakdown.segments), len(settings.class_names)
                yield from _outcomes({"class": class_name}, outcome_totals(cells, class_id, *shape))
            continue
        for window, view in breakdown.windows.items():
            labels = {"class": class_name, "window": window}
            if name == "window_outcomes":
                yield from _outcomes(labels, view.table.model_counts.by_class[:, class_id].T)
            elif name in RATES or bases[window].has_labeled_rates:
                yield labels, bases[window].table(view).column(name, class_id).array


def _outcomes(labels: Labels, counts: Floats) -> Iterator[tuple[Labels, Floats]]:
    for outcome, column in zip(OUTCOMES, counts, strict=True):
        yield labels | {"outcome": outcome}, column
