"""Names the flags of `monitor report` that add nothing to the chosen output."""

from collections.abc import Iterator, Mapping
from typing import Any

from monitor.engine.snapshot import ModelView
from monitor.events.batch import ABSENT
from monitor.events.observations import OTHER_VALUES
from monitor.figures.labelers import labelers_of
from monitor.figures.scores import has_given_threshold
from monitor.outputs.interpretation.summary import Interpretation
from monitor.outputs.report import MOST_CLASSES


def unused_flags(flags: Mapping[str, Any], models: list[ModelView]) -> Iterator[str]:
    """`flags` has the value of each, by the name of its parameter."""
    by_model = [_without_use(flags, model) for model in models]
    for why, names in by_model[0].items() if models else ():
        unused = [n for n in names if flags[n] and all(n in of.get(why, ()) for of in by_model)]
        if spelled := ", ".join(f"--{name.replace('_', '-')}" for name in unused):
            yield f"nothing is added by {spelled}: {why}"


def _without_use(flags: Mapping[str, Any], model: ModelView) -> dict[str, list[str]]:
    """Gives the flags that one model has no use for, by the reason."""
    settings, format = model.configured, flags["format"]
    read = Interpretation(settings, model.observed)
    is_periodic = format == "csv" or (format == "html" and flags["by"])
    is_cut = format == "text" and len(settings.reported_classes) > MOST_CLASSES
    advice = ["cost_fn", "cost_fp", "target_recall", "target_precision"]
    advice += ["threshold"] * (has_given_threshold(model) and not read.cut)
    predicted = [text for values in read.predictions.values() for text in values]
    is_aliased = any(t == OTHER_VALUES or read.parser.unaliased(t) != t for t in predicted)
    segments = " ".join(name for by in model.by_field.values() for name in by.segments)
    new_names = (name for names in settings.rename.values() for name in names.values())
    is_trusted = any(map(settings.trusts, labelers_of(model.feed, settings)))
    cases = [
        (is_periodic or model.range, "this output has no windows", ["window"]),
        (is_periodic, "this output has no threshold advice", advice),
        (is_periodic, "this output has no feature's AUC", ["feature"]),
        (is_periodic, "this output has no top-k accuracy", ["top_k"]),
        (is_cut and not flags["all_classes"], "add --all-classes", [*advice, "feature"]),
        (not is_cut, f"it is for text with over {MOST_CLASSES} classes", ["all_classes"]),
        (not model.feed.never_labeled, "every prediction has a label", ["unlabeled"]),
        (
            not (settings.tags or ABSENT in read.labels),
            "no label has that value",
            ["missing_label"],
        ),
        (
            not (settings.scored_classes or is_aliased),
            "no prediction has that value",
            ["prediction_alias"],
        ),
        (not any(name in segments for name in new_names), "no segment has that name", ["rename"]),
        (not is_trusted, "no label is from that labeler", ["trusted_labeler"]),
    ]
    return {why: names for holds, why, names in cases if holds}
