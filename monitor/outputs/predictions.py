"""What a window shows before its labels come, as plain data: drift, and the expected figures."""

from monitor.config.monitoring import ModelSettings
from monitor.figures.estimates.expected import ExpectedTable
from monitor.figures.window import WindowView
from monitor.outputs.values import Json, values_of
from monitor.stats.metrics.declarations import (
    CLASS_ESTIMATES,
    FEATURE_METRICS,
    MODEL_METRICS,
    PREDICTION_METRICS,
)
from monitor.text import quoted
from monitor.times import iso

CAVEAT = (
    "Expected figures come from the scores alone. They cannot see a change in the world that "
    "leaves the scores as they are."
)
_SMALLEST_GAP, _MOVED = 0.02, 0.05


def prediction_figures(window: WindowView, class_id: int, segment: int) -> Json:
    table = window.predictions
    return {n: table and table.column(n, class_id).values[segment] for n in PREDICTION_METRICS}


def feature_figures(window: WindowView, feature: str, segment: int) -> Json:
    table = window.predictions
    return {n: table and table.column(n, 0, feature).values[segment] for n in FEATURE_METRICS}


def reference_of(window: WindowView) -> Json | None:
    """Of a whole model."""
    if not (window.predictions and (reference := window.predictions.reference)):
        return None
    return {
        "since": iso(reference.since),
        "until": iso(reference.until),
        "predictions": round(reference.predictions.by_class.rows[0]),
        "has_incident": reference.has_incident,
    }


def expected_of(window: WindowView, segment: int, settings: ModelSettings) -> Json | None:
    if (table := window.expected) is None:
        return None
    names = [name for name in CLASS_ESTIMATES if settings.beta or name != "fbeta"]
    return values_of(map(table.column, MODEL_METRICS), segment) | {
        "predictions": round(table.column("predictions").array[segment]),
        "reason": table.reason(segment),
        "caveat": CAVEAT,
        "classes": {
            name: values_of((table.column(each, class_id) for each in names), segment)
            for name, class_id in settings.reported_classes.items()
        },
    }


def disagreement_of(window: WindowView, settings: ModelSettings) -> str | None:
    """A sentence, if a whole model's labels rule out what its scores imply."""
    expected, labels, table = window.expected, window.estimate, window.predictions
    if not (isinstance(expected, ExpectedTable) and expected.history and labels and table):
        return None
    if not table.reference:  # history is then the window itself
        return None
    gaps = []
    for name, class_id in settings.reported_classes.items():
        for metric in ("recall", "precision"):
            columns = [each.column(metric, class_id) for each in (labels, expected)]
            (seen, one), (implied, other) = ((c.array[0], c.intervals[0]) for c in columns)
            if one and other and (one[1] < other[0] or other[1] < one[0]):
                gaps.append((abs(seen - implied), name, class_id, metric, seen, implied))
    if not gaps or max(gaps)[0] < _SMALLEST_GAP:
        return None
    _, name, class_id, metric, seen, implied = max(gaps)
    metric += f" for {quoted(name)}" if settings.classes else ""
    text = f"The labels give {metric} {seen:.3f}, where the scores imply {implied:.3f}."
    samples = table.samples(class_id)
    if (drift := samples.distance[0]) > max(_MOVED, samples.by_chance(0.001)[0]):
        return f"{text} The scores have moved too (drift {drift:.2f}): look for a broken input."
    return f"{text} The scores have hardly moved: this points to concept drift."
