"""The tables of what a model did."""

from rich.console import RenderableType

from monitor.config.monitoring import ModelSettings
from monitor.outputs.terminal.cells import Cell, Grid, bounds, cases, counts, decimal, plain, titled
from monitor.outputs.values import Json
from monitor.outputs.wording import window_figures_named
from monitor.stats.metrics.declarations import (
    CALIBRATION_METRICS,
    CLASS_METRICS,
    MODEL_METRICS,
    TOP_K,
)

_RATES = ("precision", "recall", "f1")
_IF_DEFINED = ("brier", "log_loss", "calibration_error")
_LARGEST_MATRIX = 10
_CONFUSIONS_SHOWN = 10
_CLASS_METRICS = {n: m.title for n, m in CLASS_METRICS.items() if n != "roc_auc_error_bound"}
_MODEL_METRICS = {n: m.title for n, m in MODEL_METRICS.items() if not m.is_average}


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
    return Grid(_title("Confusion matrix", figures, settings), headers, rows, footnote)


def _title(title: str, figures: Json, settings: ModelSettings) -> str:
    return titled(title, window_figures_named(figures, settings))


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
    title = _title("Commonest confusions", figures, settings)
    return Grid(title, ["Actual", "Predicted", "Events"], rows, footnote, (0, 1))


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
    support = {name: each["tp"] + each["fn"] for name, each in figures["classes"].items()}
    if "negative_class" in figures:
        (own,), name = classes.values(), settings.class_names[0]
        classes[name], support[name] = figures["negative_class"], own["fp"] + own["tn"]
    rows = [
        [name, *(decimal(each[rate]) for rate in _RATES), cases(support[name], settings)]
        for name, each in classes.items()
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
    return Grid(_title(title, figures, settings), headers, [*rows, None, *averages], footnote)


def intervals(figures: Json, settings: ModelSettings, shown: list[str]) -> RenderableType:
    labeled = figures.get("labeled")

    def lines(class_name: str | None, metrics: dict[str, str]) -> list[list[str] | None]:
        of, *others = (
            each if class_name is None else each["classes"][class_name]
            for each in filter(None, (figures, labeled))
        )
        found = [
            ["", title, decimal(of[name]), bounds(of, name), *(decimal(o[name]) for o in others)]
            for name, title in metrics.items()
            if name in of and (of[name] is not None or name not in _IF_DEFINED)
        ]
        found[0][0] = (
            f"all {'tags' if settings.tags else 'classes'}" if class_name is None else class_name
        )
        return [*found, None]

    brief = ("precision", "recall", "specificity", "roc_auc", "average_precision")
    is_binary = "negative_class" in figures
    metrics = {name: text for name, text in _CLASS_METRICS.items() if is_binary or name in brief}
    partial = " (labeled only)" * bool(labeled)
    metrics |= {name: CALIBRATION_METRICS[name].title + partial for name in _IF_DEFINED}
    rows = [row for name in shown for row in lines(name, metrics)]
    rows += lines(None, {"accuracy": "Exact match"} if settings.tags else _MODEL_METRICS)[:-1]
    for k, value in figures.get(TOP_K, {}).items():
        interval = bounds({"intervals": figures["intervals"][TOP_K]}, k)
        rows.append(["", f"Top-{k} accuracy{partial}", decimal(value), interval])
    headers, footnote = ["Class", "Metric", "Value", "95% interval"], ""
    if labeled:
        headers = ["Class", "Metric", "Estimate", "95% interval", "Labeled only"]
        footnote = (
            f"Completeness: {figures['completeness']:.1%} of the expected misses are labeled."
        )
    return Grid(_title("Metrics", figures, settings), headers, rows, footnote, words=(0, 1))


def windows(
    by_window: dict[str, Json], settings: ModelSettings, title: str, first: str, is_brief: bool
) -> RenderableType:
    if is_brief:
        names = "accuracy", "macro_recall", "macro_f1"
        lines = [
            [titled(name, window_figures_named(each, settings)), f"{each['events']:,}"]
            + [decimal(each[metric]) for metric in names]
            for name, each in by_window.items()
        ]
        return Grid(title, [first, "Events", *(MODEL_METRICS[n].title for n in names)], lines)
    rates = ("precision", "recall", "roc_auc")
    has_estimate = any("labeled" in figures for figures in by_window.values())

    def basis(figures: Json, class_name: str) -> list[str]:
        recall = figures.get("labeled", figures)["classes"][class_name]["recall"]
        return ["estimated" if "labeled" in figures else "labeled", decimal(recall)] * has_estimate

    rows = [
        [
            *(window, name, *counts(each, settings)),
            *(decimal(each[rate]) for rate in rates),
            *basis(figures, name),
        ]
        for window, figures in by_window.items()
        for name, each in figures["classes"].items()
    ]
    headers = [first, "Class", "TP", "FP", "FN", "TN", "Precision", "Recall", "ROC AUC"]
    headers += ["Basis", "Labeled recall"] * has_estimate
    return Grid(title, headers, rows, words=(0, 1, 9), spare=("TN", "TP"))
