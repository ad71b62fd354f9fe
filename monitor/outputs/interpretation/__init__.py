"""Says how a model's input was read, and where the data contradicts that."""

from monitor.engine.snapshot import ModelView
from monitor.figures.values import Json
from monitor.outputs.interpretation.contradictions import contradictions
from monitor.outputs.interpretation.summary import Interpretation

_PREDICTIONS_ALONE = (
    "Rows have neither a label nor an id to join one by, so only their predictions are watched. "
    "If they have one, name its field with --label or --id (`fields.label`, `fields.id`)."
)


def interpretation_json(model: ModelView) -> Json:
    read = Interpretation(model.configured, model.observed)
    is_unlabeled = model.feed.count("without_id") > 0 and "label" not in read.fields
    return {
        "summary": read.summary(),
        "notes": [*contradictions(read).values(), *[_PREDICTIONS_ALONE] * is_unlabeled],
        "fields": read.fields,
        "labels": read.as_json(read.labels),
        "predictions": read.as_json(read.predictions),
        "threshold": read.threshold,
    }
