"""Says what became of a replay's labels."""

from collections.abc import Iterator

from monitor.engine.snapshot import ModelView
from monitor.figures.selection import Selection
from monitor.outputs.label_wait import conflict_warning
from monitor.outputs.report import Report
from monitor.text import counted


def notes_on_labels(model: ModelView, report: Report) -> Iterator[str]:
    """In a replay, a label that has not come never will."""
    feed = model.feed
    late = report.late_labels.get(model.name)
    if model.range:  # the feed's counts are of the whole input
        yield from filter(
            None, [conflict_warning(feed), late and late.note(model.settings.label_wait)]
        )
        return
    if feed.never_labeled and not Selection(model, "all").basis.is_estimated:
        total = sum(feed.count("predictions", name) for name in model.settings.class_names)
        fate = "counted as negative once `label_wait` was over" if model.settings.unlabeled else ""
        yield (
            f"{feed.never_labeled:,} of {counted(total, 'prediction')} "
            f"{'got no label in time' if late else 'never got a label'}, "
            f"and {'was' if feed.never_labeled == 1 else 'were'} {fate or 'left out'}."
        )
    yield from filter(None, [conflict_warning(feed)])
    if late:
        yield late.note(model.settings.label_wait)
    for labels, which in ((feed, ""), (report.snapshot.unnamed_labels, " without a model")):
        if unmatched := report.without_prediction(labels):
            yield f"{counted(unmatched, 'label')}{which} matched no prediction."
