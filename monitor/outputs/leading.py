"""The figures that a reader is shown first: the estimate, where the labels alone would mislead."""

from monitor.config.monitoring import ModelSettings
from monitor.engine.snapshot import ModelView
from monitor.figures.window import WindowView
from monitor.outputs.estimates import is_estimated, leads_with_estimate
from monitor.outputs.status import figures_of, with_tags
from monitor.outputs.values import Json, values_of


def figures_shown(
    model: ModelView, window: str, field: str | None = None, segment: int = 0
) -> Json:
    """Of all its classes or tags. Segments follow their model, so that they can be compared."""
    prefers_estimate = leads_with_estimate(model, window)

    def of(each: ModelView) -> Json:
        view = each.breakdown(field).windows[window]
        return leading_figures(view, segment, each.settings, prefers_estimate)

    whole, tags = of(model), list(map(of, model.tags.values()))
    if tags and "labeled" in whole:
        whole["labeled"] = with_tags(whole["labeled"], [each.get("labeled", each) for each in tags])
    return with_tags(whole, tags)


def leading_figures(
    window: WindowView, segment_id: int, settings: ModelSettings, prefers_estimate: bool = False
) -> Json:
    """As `figures_of` gives them. If they are the estimate, the labeled ones are in `labeled`."""
    labeled = figures_of(window, segment_id, settings)
    table, estimated = window.estimate, labeled["estimated"]
    if not (table and is_estimated(window, segment_id)):
        return labeled
    if not (prefers_estimate or estimated["differs"]):
        return labeled
    figures: Json = labeled | estimated | {"labeled": labeled}
    figures["intervals"] = labeled["intervals"] | estimated["intervals"]
    figures["classes"] = {
        name: own | estimated["classes"][name] | {"roc_auc_error_bound": None}
        for name, own in labeled["classes"].items()
    }
    figures["confusion"] = labeled["confusion"] | {"matrix": table.matrix(segment_id)}
    if not settings.classes:
        columns = (table.column(name, 0) for name in ("precision", "recall", "f1"))
        figures["negative_class"] = values_of(columns, segment_id)
    return figures
