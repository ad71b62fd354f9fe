"""Renders curves and score distributions, for /api/v1/curves and `monitor report --curves`."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from monitor.engine.snapshot import ModelView, Snapshot
from monitor.errors import NotFound
from monitor.figures.scores import ScoreFigures
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.parameters import one_of
from monitor.outputs.status import bounds_of

_PARAMETERS = ("model", "window", "class", "field", "segment", "since", "until")


class CurvesRequest(NamedTuple):
    """Names the scores whose curves are wanted, and the model that they belong to."""

    model: ModelView
    scores: ScoreFigures


def selected(snapshot: Snapshot, query: Mapping[str, str]) -> CurvesRequest:
    """Finds what the query names. The first model, window, class and field are the defaults."""
    for parameter in query:
        one_of("parameter", parameter, _PARAMETERS)
    model = snapshot.models[one_of("model", query.get("model"), snapshot.models)]
    selection = Selection(model, one_of("window", query.get("window"), model.overall.windows))
    class_name = one_of("class", query.get("class"), selection.classes)
    if "segment" in query:
        field = one_of("field", query.get("field"), model.by_field)
        names = model.by_field[field].segments
        segment_id = names.index(one_of("segment", query["segment"], names))
        selection = selection.of_segment(field, segment_id)
    elif "field" in query:
        raise NotFound("`field` needs `segment`")
    return CurvesRequest(model, ScoreFigures(selection, class_name))


def whole_models(snapshot: Snapshot) -> Iterator[CurvesRequest]:
    for model in snapshot.models.values():
        for whole in (Selection(model, window) for window in model.overall.windows):
            yield from (CurvesRequest(model, ScoreFigures(whole, name)) for name in whole.classes)


def curves_of(request: CurvesRequest) -> Json:
    (model, scores), selection = request, request.scores.selection
    return {
        "model": model.name,
        "window": selection.window,
        **bounds_of(model.range),
        "class": scores.class_name,
        "field": selection.field,
        "segment": selection.segment,
        "positives": scores.curves.positives,
        "negatives": scores.curves.negatives,
        "curves": scores.points(),
        "distribution": scores.distribution(),
        "reliability": scores.reliability(),
        "threshold_advice": scores.threshold_advice(),
        "advice_basis": selection.basis.name,
        "advice_withheld": selection.basis.withheld,
    }
