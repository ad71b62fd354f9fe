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
    RATES,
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
    if is_binary and "completeness" in figures:
        labeled = counts(figures["labeled"]["classes"][names[1]], settings)
        footnote = "Labeled only: {} TP, {} FP, {} FN, {} TN.".format(*labeled)
    headers = ["", *(f"Predicted {names[at]}" for at in order)]
    return TextTable(titled("Confusion matrix", figures["counts_basis"]), headers, rows, footnote)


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
    footnote += "." if "completeness" in figures else ", and --format json has the whole matrix."
    title = titled("Commonest confusions", figures["counts_basis"])
    return TextTable(title, ["Actual", "Predicted", "Events"], rows, footnote, (0, 1))


def weakest_first(figures: Json) -> list[str]:
    """Orders the classes by F1. Those that never occurred come last."""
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

    def supported(count: float) -> str:  # counts of the labeled cases do not support an estimate
        return cases(count if figures["basis"] == figures["counts_basis"] else None, settings)

    rows = [
        [name, *(decimal(rates[rate]) for rate in _RATES), supported(support[name])]
        for name, rates in classes.items()
    ]
    events = supported(sum(support.values()))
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
    if not basis.has_labeled_rates:
        headers = ["Class", "Metric", "Estimate", "95% interval", "Labeled only"]
        if basis.is_estimated and not settings.tags:
            completeness = whole.value("completeness")
            footnote = f"Completeness: {completeness:.1%} of the expected misses are labeled."
    return TextTable(titled("Metrics", basis.rates_mark), headers, rows, footnote, words=(0, 1))


def _metric_rows(whole: Selection, class_name: str | None) -> list[list[str]]:
    settings, is_estimated, rows = whole.settings, not whole.basis.has_labeled_rates, []
    metrics = LABELED_CLASS_METRICS if class_name else LABELED_MODEL_METRICS
    brief = _WITH_MANY_CLASSES if class_name else ("accuracy",)
    is_brief = whole.has_averages if class_name else bool(settings.tags)
    table = whole.view(class_name).table
    for labeled in table.columns(metrics, settings, whole.class_id(class_name)):
        metric, title = labeled.metric, labeled.metric.title.format(labeled.argument)
        is_wanted = (
            labeled.values[0] is not None if metric.read else metric.name in brief or not is_brief
        )
        if not is_wanted or metric.is_detail or metric.is_average:
            continue
        if metric.name not in RATES:  # it is always of the labeled cases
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
    """Renders windows or periods that share one basis, though some may lack their estimate."""
    mark = max((figures["basis"] for figures in by_window.values()), key=len)
    title, is_estimated = titled(title, mark), mark == "estimated"
    reasons = {name: figures["reason"] for name, figures in by_window.items() if figures["reason"]}
    footnote = " ".join(
        f"No full estimate for {', '.join(n for n in reasons if reasons[n] == why)}: {why}."
        for why in dict.fromkeys(reasons.values())
    )
    if is_brief:
        metrics = "accuracy", "macro_recall", "macro_f1"
        lines = [
            [window, f"{figures['events']:,}", *(decimal(figures[metric]) for metric in metrics)]
            for window, figures in by_window.items()
        ]
        headers = [first, "Events", *(MODEL_METRICS[metric].title for metric in metrics)]
        return TextTable(title, headers, lines, footnote)
    rows = []
    for window, figures in by_window.items():
        completeness = (figures["estimated"] or {}).get("completeness")
        for name, of_class in figures["classes"].items():
            outcomes = [decimal(None)] * 4 if figures["reason"] else counts(of_class, settings)
            row = [window, name, *outcomes]
            row += [decimal(of_class[rate]) for rate in ("precision", "recall", "roc_auc")]
            if is_estimated:
                row.append(decimal(None) if completeness is None else f"{completeness:.0%}")
                row.append(decimal(figures["labeled"]["classes"][name]["recall"]))
            rows.append(row)
    headers = [first, "Class", "TP", "FP", "FN", "TN", "Precision", "Recall", "ROC AUC"]
    headers += ["Complete", "Labeled recall"] * is_estimated
    return TextTable(title, headers, rows, footnote, words=(0, 1), spare=("TN", "TP"))
