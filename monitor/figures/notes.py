"""Finds what a reader should know before trusting a selection's figures, and puts it in words."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from scipy.special import ndtri

from monitor.config.models import BY_VERSION
from monitor.figures.estimates.checks import ApproximateLabels
from monitor.figures.estimates.expected import ExpectedTable
from monitor.figures.estimates.reasons import predictions_named
from monitor.figures.selection import Selection
from monitor.figures.table import MetricColumn
from monitor.stats.intervals import Z_95
from monitor.text import counted, listed, quoted

_LARGE_AUC_ERROR = 0.005
_NEXT_TO_CHANCE, _NEARLY_ALL = 0.1, 0.95
_SMALLEST_GAP, _SMALLEST_DRIFT = 0.02, 0.05
_A_SAMPLE = 0.5  # of a predicted class has a label, at most


def notes_on(selection: Selection) -> Iterator[str]:
    if selection.events:
        for notes in _on_basis, on_sampling, _on_accuracy, _on_absent_labels, _on_auc:
            yield from notes(selection)
    yield from _on_left_out(selection)
    if selection.window == "all" and not selection.field:
        yield from _on_recent_fall(selection)


def uncounted_in(version: Selection) -> list[str]:
    """Names the fields whose segments lack some of a version's labeled cases."""

    def lacks_cases(field: str, ids: list[int], window: str) -> bool:
        events = version.model.breakdown(field).windows[window].table.events
        return sum(events[at] for at in ids) < replace(version, window=window).events

    # Each segment has a count window of its own, so only the others add up.
    timed = [span.name for span in version.model.settings.windows if not span.count]
    windows = [version.window] if version.window in timed else timed
    return [
        field.removeprefix(BY_VERSION)
        for field, ids in version.segment_ids.items()
        if any(lacks_cases(field, ids, window) for window in windows)
    ]


def disagreement_of(whole: Selection) -> str | None:
    """Gives a sentence if a whole model's labels rule out what its scores imply."""
    gaps, tests = [], len(whole.classes)
    for (name, class_id), metric in product(whole.classes.items(), ("recall", "precision")):
        view = whole.view(name)
        expected, labels, predictions = view.expected, view.estimate, view.predictions
        if not (isinstance(expected, ExpectedTable) and expected.history and labels):
            continue
        if not (predictions and predictions.reference):  # history is then the window itself
            continue
        seen, implied = (table.column(metric, class_id) for table in (labels, expected))
        if _gap(seen, implied, tests) > 0 or _gap(implied, seen, tests) > 0:
            gap = abs(seen.array[0] - implied.array[0])
            gaps.append((gap, name, metric, seen.array[0], implied.array[0], predictions))
    if not gaps or max(gaps)[0] < _SMALLEST_GAP:
        return None
    _, name, metric, by_labels, by_scores, predictions = max(gaps)
    metric += f" for {quoted(name)}" if whole.has_averages else ""
    text = f"The labels give {metric} {by_labels:.3f}, where the scores imply {by_scores:.3f}."
    samples = predictions.samples(whole.classes[name])
    if (drift := samples.distance[0]) > max(_SMALLEST_DRIFT, samples.by_chance(0.001)[0]):
        return f"{text} The scores have moved too (drift {drift:.2f}): look for a broken input."
    return f"{text} The scores have hardly moved: this points to concept drift."


def _on_basis(selection: Selection) -> Iterator[str]:
    unchecked, _ = ApproximateLabels.of(selection.view().table, selection.settings)
    if (basis := selection.basis).is_estimated:
        cause = "Some labels are approximate" if unchecked else "Labels are missing or may change"
        yield basis.difference or f"{cause}, so these figures are estimated."
        has_misses = any(
            selection.view(name).table.outcomes(class_id, selection.segment_id)[2]
            for name, class_id in selection.classes.items()
        )
        if not has_misses and (selection.value("completeness") or 0) < 0.5:
            yield "No miss has been labeled, but few would have been: go by recall's interval."
    elif basis.lacks_estimate:
        misleading = "The labels alone would mislead, so some rates are undefined."
        yield f"{misleading} There is no estimate of those: {basis.reason}."
    elif basis.reason:
        yield f"These figures are of the labeled cases only. There is no estimate: {basis.reason}."
    elif unchecked and not selection.field:
        yield (
            f"{counted(unchecked, 'label')} from labelers that are not trusted count as true. To "
            "correct them, have a trusted labeler label a random sample of the same cases."
        )


def on_sampling(selection: Selection) -> Iterator[str]:
    """No count tells a random sample from one to which errors have added themselves."""
    development, basis = selection.view().development, selection.basis
    if not development or basis.reason or basis.name == "weighted":
        return
    settings, found = selection.model.settings, development()
    sampled = [
        predictions_named(at, settings)
        for at, ratio in enumerate(found.coverage.labeled_ratios)
        if ratio < _A_SAMPLE and not (settings.assumes_negative(at) or found.labels_all[at])
    ]
    if sampled:
        which = "cases" if sampled[1:] else sampled[0]
        yield (
            f"Unlabeled {which} are taken to be like the labeled ones. If errors among them are "
            "likelier to get a label, as when people report them, these figures are too harsh. "
            "Then give each label a weight, or give only those of a random sample."
        )


def _on_left_out(selection: Selection) -> Iterator[str]:
    if unanswered := selection.unanswered:
        yield (
            f"These figures are of the {selection.events:,} answered, of "
            f"{counted(selection.events + unanswered, 'labeled row')}. For the other "
            f"{unanswered:,}, the model's prediction and score are empty."
        )
    if tied := selection.disputed:
        yield (
            f"{counted(tied, 'case')} {'is' if tied == 1 else 'are'} left out because the labelers "
            "are tied. One more label settles a tie, and so do `trusted_labelers`."
        )


def _on_accuracy(selection: Selection) -> Iterator[str]:
    if selection.model.tags or selection.basis.reason:
        return
    matrix = selection.table().matrix(selection.segment_id)
    sizes = list(map(sum, matrix))
    largest, commonest = max(zip(sizes, selection.settings.class_names, strict=True))
    occurring = sum(size > 0 for size in sizes)
    if occurring < 2 or sum(row[at] for at, row in enumerate(matrix)) > largest:
        return
    # Accuracy alone cannot tell: a good model of a rare event often trails a constant answer.
    balanced, mcc = (selection.value(metric) or 0 for metric in ("balanced_accuracy", "mcc"))
    if max(balanced - 1 / occurring, mcc) < _NEXT_TO_CHANCE and _has_nearly_all_labels(selection):
        yield (
            f"Accuracy ({selection.value('accuracy'):.1%}) is no better than always answering "
            f"{quoted(commonest)}, the commonest class ({largest / sum(sizes):.1%})."
        )


def _on_absent_labels(selection: Selection) -> Iterator[str]:
    def lacks(name: str, *outcomes: str) -> bool:
        view, class_id = selection.view(name), selection.classes[name]
        return not any(
            table.column(outcome, class_id).values[selection.segment_id]
            for table, outcome in product(filter(None, (view.table, view.estimate)), outcomes)
        )

    if selection.is_wait_short:  # the absent ones may be among those left out
        return
    absent = [name for name in selection.classes if lacks(name, "tp", "fn")]
    if absent and len(selection.classes) == 1:
        yield (
            f"There are no positives: no label is {listed(absent)}. Recall and AUC are "
            "undefined; if that is a surprise, check `positive`."
        )
    elif absent:
        which = "That class has" if len(absent) == 1 else "Those classes have"
        yield f"No label is {listed(absent, 6)}. {which} no recall or AUC."
    for name in (name for name in selection.classes if lacks(name, "fp", "tn")):
        yield f"There are no negatives: every label is {quoted(name)}, so its AUC is undefined."


def _on_auc(selection: Selection) -> Iterator[str]:
    for name in selection.classes:
        subject = f"The AUC of class {quoted(name)}"
        bound = not selection.basis.is_estimated and selection.value("roc_auc_error_bound", name)
        interval = selection.column("roc_auc", name).intervals[selection.segment_id]
        if bound and bound > _LARGE_AUC_ERROR:
            yield (
                f"{subject} may be off by up to {bound:.3f}, because many different scores share a "
                "bin. More `auc_bins`, or fewer segments, make the bins finer."
            )
        elif interval and interval[1] < 0.5 and _has_nearly_all_labels(selection):
            yield f"{subject} is below 0.5: the scores rank in reverse. Are they another class's?"


def _has_nearly_all_labels(selection: Selection) -> bool:
    """Otherwise, which cases get a label can make a good model look bad."""
    development = selection.view().development
    ratios = development().coverage.labeled_ratios if development else ()
    return not any(ratio < _NEARLY_ALL for ratio in ratios)


def _on_recent_fall(whole: Selection) -> Iterator[str]:
    """Tells a reader of `all` of a recent fall in recall, which the labels do not show yet."""
    falls = []
    for window in whole.model.breakdown(None).windows:
        difference = Selection(whole.model, window).basis.difference
        for name, class_id in whole.classes.items() if difference else ():
            tables = whole.view(name).estimate, whole.view(name, window).estimate
            usual, recent = (table and table.column("recall", class_id) for table in tables)
            if usual and recent and (gap := _gap(recent, usual, len(whole.classes))) > 0:
                falls.append((gap, window, name, recent.array[0], difference))
    if not falls:
        return
    _, window, name, recall, difference = max(falls)
    if whole.has_averages:  # the difference may be in another class
        yield f"Recall for {quoted(name)} is lower in the last {window}: probably {recall:.3f}."
    else:
        yield f"Recall is lower in the last {window}. {difference}"


def _gap(lower: MetricColumn[Any], higher: MetricColumn[Any], tests: int) -> float:
    """Gives the room between their intervals, once those are widened for so many tests."""
    margins = lower.bounds[1] - lower.array + higher.array - higher.bounds[0]
    return float((higher.array - lower.array + margins * ndtri(0.025 / tests) / Z_95)[0])
