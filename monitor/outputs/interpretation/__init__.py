"""Says how a model's input was read, and where the data contradicts that."""

from monitor.engine.snapshot import ModelView
from monitor.figures.values import Json
from monitor.outputs.interpretation.contradictions import contradictions
from monitor.outputs.interpretation.summary import Interpretation


def interpretation_json(model: ModelView) -> Json:
    read = Interpretation(model.configured, model.observed)
    return {
        "summary": read.summary(),
        "notes": list(contradictions(read).values()),
        "fields": read.fields,
        "labels": read.as_json(read.labels),
        "predictions": read.as_json(read.predictions),
        "threshold": read.threshold,
    }
