"""Renders the tables of what a model did."""

from rich.console import RenderableType

from monitor.config.models import ModelSettings
from monitor.figures.selection import Selection
from monitor.figures.values import Json
from monitor.outputs.terminal.cells import (
    Cell,
    TextTable,
    bounds,
    cases,
    counts,
    decimal,
    plain,
    titled,
)
from monitor.stats.metrics.declarations import (
    LABELED_CLASS_METRICS,
    LABELED_MODEL_METRICS,
    MODEL_METRICS,
)

_RATES = ("precision", "recall", "f1")
_WITH_MANY_CLASSES = ("precision", "recall", "specificity", "roc_auc", "average_precision")
_LARGEST_MATRIX = 10
_CONFUSIONS_SHOWN = 10


def confusion_matrix(figures: Json, settings: ModelSettings) -> RenderableType:
    names, matrix = figures["confusion"]["classes"], figures["confusion"]["matrix"]
    if len(names) > _LARGEST_MATRIX:
        return _commonest_confusions(figures, settings)

    def cell(label: int, predicted: int) -> Cell:
        kind = " " + (("TN", "FP"), ("FN", "TP"))[label][predicted] if is_binary else ""
        text = cases(matrix[label][predicted], settings) + kind
        return plain(text, "green" * (label == predicted))

    is_binary, class_ids = "negative_class" in figures, range(len(names))
    order = class_ids[::-1] if is_binary else class_ids  # the positive class first
    rows = [
        [f"Actual {names[label]}", *(cell(label, predicted) for predicted in order)]
        for label in order
    ]
    footnote = ""
    if is_binary and "labeled" in figures:
        labeled = counts(figures["labeled"]["classes"][names[1]], settings)
        footnote = "Labeled only: {} TP, {} FP, {} FN, {} TN.".format(*labeled)
    headers = ["", *(f"Predicted {names[at]}" for at in order)]
    return TextTable(titled("Confusion matrix", figures["basis"]), headers, rows, footnote)


def _commonest_confusions(figures: Json, settings: ModelSettings) -> RenderableType:
    names, matrix = figures["confusion"]["classes"], figures["confusion"]["matrix"]
    errors = [
        (count, label, predicted)
        for label, row in zip(names, matrix, strict=True)
        for predicted, count in zip(names, row, strict=True)
        if count and label != predicted
    ]
    errors.sort(key=lambda error: -error[0])
    rows = [[*pair, cases(count, settings)] for count, *pair in errors[:_CONFUSIONS_SHOWN]]
    footnote = "--format html shows what each class is confused with"
    footnote += "." if "labeled" in figures else ", and --format json has the whole matrix."
    title = titled("Commonest confusions", figures["basis"])
    return TextTable(title, ["Actual", "Predicted", "Events"], rows, footnote, (0, 1))


def weakest_first(figures: Json) -> list[str]:
    """By F1. Classes that never occurred come last."""
    classes = figures["classes"]
    return sorted(
        classes, key=lambda name: 2 if classes[name]["f1"] is None else classes[name]["f1"]
    )


def classification_report(
    figures: Json, settings: ModelSettings, shown: list[str]
) -> RenderableType:
    classes = {name: figures["classes"][name] for name in shown}
    support = {name: c["tp"] + c["fn"] for name, c in figures["classes"].items()}
    if "negative_class" in figures:
        (positive,), name = classes.values(), settings.class_names[0]
        classes[name], support[name] = figures["negative_class"], positive["fp"] + positive["tn"]
    rows = [
        [name, *(decimal(rates[rate]) for rate in _RATES), cases(support[name], settings)]
        for name, rates in classes.items()
    ]
    events = cases(sum(support.values()), settings)
    averages = [
        [f"{kind} average", *(decimal(figures[f"{kind}_{rate}"]) for rate in _RATES), events]
        for kind in ("micro", "macro", "weighted")
    ]
    headers = ["Tag" if settings.tags else "Class", "Precision", "Recall", "F1", "Support"]
    title, footnote = "Classification report", ""
    if len(shown) < len(figures["classes"]):
        title = f"The weakest {len(shown)} of {len(figures['classes'])}, by F1"
        footnote = "--all-classes gives each one's figures, intervals and threshold advice."
    return TextTable(titled(title, figures["basis"]), headers, [*rows, None, *averages], footnote)


def intervals(whole: Selection, shown: list[str]) -> RenderableType:
    settings, basis = whole.settings, whole.basis
    rows = [row for name in shown for row in (*_metric_rows(whole, name), None)]
    rows += _metric_rows(whole, None)
    headers, footnote = ["Class", "Metric", "Value", "95% interval"], ""
    if basis.is_estimated:
        headers = ["Class", "Metric", "Estimate", "95% interval", "Labeled only"]
        if not settings.tags:
            completeness = whole.value("completeness")
            footnote = f"Completeness: {completeness:.1%} of the expected misses are labeled."
    return TextTable(titled("Metrics", basis.mark), headers, rows, footnote, words=(0, 1))


def _metric_rows(whole: Selection, class_name: str | None) -> list[list[str]]:
    settings, is_estimated, rows = whole.settings, whole.basis.is_estimated, []
    metrics = LABELED_CLASS_METRICS if class_name else LABELED_MODEL_METRICS
    brief = _WITH_MANY_CLASSES if class_name else ("accuracy",)
    is_brief = whole.has_averages if class_name else bool(settings.tags)
    table = whole.view(class_name).table
    for labeled in table.columns(metrics, settings, whole.classes.get(class_name or "")):
        metric, title = labeled.metric, labeled.metric.title.format(labeled.argument)
        is_wanted = (
            labeled.values[0] is not None if metric.read else metric.name in brief or not is_brief
        )
        if not is_wanted or metric.is_detail or metric.is_average:
            continue
        if metric.read:  # it has no estimate
            column, title = labeled, titled(title, whole.basis.labeled_mark * is_estimated)
        else:
            column = whole.column(metric.name, class_name)
        title = "Exact match" if settings.tags and metric.name == "accuracy" else title
        cells = ["", title, decimal(column.values[0]), bounds(column.intervals[0])]
        rows.append(cells + [decimal(labeled.values[0])] * is_estimated)
    rows[0][0] = class_name or f"all {'tags' if settings.tags else 'classes'}"
    return rows


def windows(
    by_window: dict[str, Json], settings: ModelSettings, title: str, first: str, is_brief: bool
) -> RenderableType:
    if is_brief:
        metrics = "accuracy", "macro_recall", "macro_f1"
        lines = [
            [titled(window, figures["basis"]), f"{figures['events']:,}"]
            + [decimal(figures[metric]) for metric in metrics]
            for window, figures in by_window.items()
        ]
        return TextTable(
            title, [first, "Events", *(MODEL_METRICS[m].title for m in metrics)], lines
        )
    marks = {figures["basis"] for figures in by_window.values()}
    has_estimate = "estimated" in marks
    has_basis = has_estimate or len(marks) > 1
    rows = []
    for window, figures in by_window.items():
        for name, of_class in figures["classes"].items():
            rates = (decimal(of_class[rate]) for rate in ("precision", "recall", "roc_auc"))
            recall = figures.get("labeled", figures)["classes"][name]["recall"]
            basis = [figures["basis"] or "labeled"] * has_basis + [decimal(recall)] * has_estimate
            rows.append([window, name, *counts(of_class, settings), *rates, *basis])
    headers = [first, "Class", "TP", "FP", "FN", "TN", "Precision", "Recall", "ROC AUC"]
    headers += ["Basis"] * has_basis + ["Labeled recall"] * has_estimate
    title = title if has_basis else titled(title, *marks)
    return TextTable(title, headers, rows, words=(0, 1, 9), spare=("TN", "TP"))
