"""Curves and score distributions as plain data: /api/v1/curves and `monitor report --curves`."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import NotFound
from monitor.figures.window import WindowView
from monitor.outputs.advice import advice_of
from monitor.outputs.calibration import reliability_of
from monitor.outputs.estimates import Basis, basis_of, leads_with_estimate
from monitor.outputs.status import bounds_of
from monitor.outputs.values import Json
from monitor.stats.arrays import Floats
from monitor.stats.curves import Curves
from monitor.stats.histogram import Histograms
from monitor.text import quoted, suggestion

_PARAMETERS = ("model", "window", "class", "field", "segment", "since", "until")


class Selection(NamedTuple):
    """One class in one window, of a whole model or of one segment."""

    model: ModelView
    window: str
    class_name: str
    field: str | None = None
    segment_id: int = 0

    @property
    def segment(self) -> str | None:
        return self.model.by_field[self.field].segments[self.segment_id] if self.field else None

    @property
    def class_id(self) -> int:
        return self.model.settings.reported_classes[self.class_name]

    def view(self, window: str | None = None) -> WindowView:
        return self.model.breakdown(self.field).windows[window or self.window]

    @property
    def basis(self) -> Basis:
        view = self.view()
        follows_model = self.field and leads_with_estimate(self.model, self.window)
        if follows_model and view.estimate and not view.estimate.reason(self.segment_id):
            return Basis("estimated", view.estimate)
        return basis_of(self.model, view, self.segment_id)

    @property
    def histogram(self) -> Histograms:
        return self.basis.table.histogram(self.class_id, self.segment_id)

    @property
    def reliability(self) -> Json | None:
        return reliability_of(self.basis, self.class_id, self.segment_id)

    @property
    def advice(self) -> Json:
        return advice_of(self.basis, self.class_id, self.segment_id, self.model.settings)


def selected(snapshot: Snapshot, query: Mapping[str, str]) -> Selection:
    """What the query names. The first model, window, class and field are the defaults."""
    for parameter in query:
        one_of("parameter", parameter, _PARAMETERS)
    model = snapshot.models[one_of("model", query.get("model"), snapshot.models)]
    window = one_of("window", query.get("window"), model.overall.windows)
    name = one_of("class", query.get("class"), model.configured.reported_classes)
    model = model.tags.get(name, model)
    if "segment" not in query:
        if "field" in query:
            raise NotFound("`field` needs `segment`")
        return Selection(model, window, name)
    field = one_of("field", query.get("field"), model.by_field)
    segments = model.by_field[field].segments
    segment_id = segments.index(one_of("segment", query["segment"], segments))
    return Selection(model, window, name, field, segment_id)


def whole_models(snapshot: Snapshot) -> Iterator[Selection]:
    for model in (each for whole in snapshot.models.values() for each in whole.by_class):
        for window in model.overall.windows:
            yield from (Selection(model, window, name) for name in model.settings.reported_classes)


def curves_of(selection: Selection) -> Json:
    bins = selection.histogram
    curves = Curves.of(bins)

    def rates(counts: Floats, whole: float) -> list[float] | None:
        return (counts / whole).tolist() if whole else None

    return {
        "model": selection.model.name,
        "window": selection.window,
        **bounds_of(selection.model.range),
        "class": selection.class_name,
        "field": selection.field,
        "segment": selection.segment,
        "positives": curves.positives,
        "negatives": curves.negatives,
        "curves": {
            "threshold": curves.thresholds.tolist(),
            "tp": curves.tp.tolist(),
            "fp": curves.fp.tolist(),
            "recall": rates(curves.tp, curves.positives),
            "false_positive_rate": rates(curves.fp, curves.negatives),
            "precision": (curves.tp / (curves.tp + curves.fp)).clip(0, 1).tolist(),
        },
        "distribution": distribution_of(bins),
        "reliability": selection.reliability,
        "threshold_advice": selection.advice,
        "advice_basis": selection.basis.name,
        "advice_withheld": selection.basis.withheld,
    }


def distribution_of(bins: Histograms) -> Json:
    """As the curves have them, so that no estimated bin holds less than nothing."""
    curves = Curves.of(bins)
    return {
        "low": curves.thresholds[::-1].tolist(),
        "high": curves.highest[::-1].tolist(),
        "negatives": np.diff(curves.fp, prepend=0)[::-1].tolist(),
        "positives": np.diff(curves.tp, prepend=0)[::-1].tolist(),
    }


def one_of(kind: str, name: str | None, names: Collection[str]) -> str:
    if name is None:
        if not names:
            raise NotFound(f"there is no {kind} yet")
        return next(iter(names))
    if name not in names:
        raise NotFound(f"no {kind} {quoted(name)}; {suggestion(name, names)}")
    return name
