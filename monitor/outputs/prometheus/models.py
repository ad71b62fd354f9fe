"""Builds the families of whole models, their alerts and their feeds for one scrape."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import islice, product
from typing import Any

from prometheus_client.metrics_core import Metric as Family
from prometheus_client.samples import Sample
from prometheus_client.utils import floatToGoString

from monitor.alerts.alert import AlertTransition, Subject
from monitor.alerts.incidents import escalations
from monitor.alerts.links import link_to
from monitor.config.models import ModelSettings
from monitor.counts.segments import OVERFLOW
from monitor.engine.snapshot import ModelView, Snapshot
from monitor.events.feed import DELAY_BUCKETS, ID_STATES, Feed
from monitor.events.rejections import REASONS
from monitor.figures.basis import Basis
from monitor.figures.breakdown import BreakdownView
from monitor.figures.comparisons.view import ComparisonView
from monitor.figures.labelers import labelers_of
from monitor.figures.selection import Selection
from monitor.figures.table import MetricColumn, MetricTable
from monitor.figures.values import Json
from monitor.figures.window import WindowView
from monitor.outputs.comparisons import COMPARED, VERDICTS, differences_of, is_known
from monitor.outputs.prometheus.families import OUTCOMES, Labels, empty_family, outcome_totals
from monitor.stats.cells import Cells
from monitor.stats.metrics.declarations import (
    CLASS_ESTIMATES,
    CLASS_RATES,
    ESTIMATED,
    EXPECTED,
    FEATURE_METRICS,
    LABELED,
    LABELED_CLASS_METRICS,
    LABELED_MODEL_METRICS,
    MODEL_ESTIMATES,
    MODEL_METRICS,
    SCORE_METRICS,
)
from monitor.times import SECOND, iso

_VERSION = version("classifier-monitor")
_LARGEST_FULL_MATRIX = 16
_MOST_RELEASES = 20  # of a model
_MOST_LABELERS = 50  # of a model; the busiest
Causes = dict[Subject, AlertTransition]  # of the alerts that fire


def _estimates(window: WindowView) -> list[tuple[str, MetricTable]]:
    both = (ESTIMATED, window.estimate), (EXPECTED, window.expected)
    return [(prefix, table) for prefix, table in both if table]


class ModelFamilies:
    """Gathers a snapshot's samples under their families, and frees the figures of each model."""

    def __init__(self, snapshot: Snapshot, page_url: str | None, causes: Causes) -> None:
        self.families: dict[str, Family] = {}
        self.bases: dict[str, dict[str, Basis]] = {}  # by model and window
        self._page_url, self._causes = page_url, causes
        for model in snapshot.models.values():
            self._whole_model(model)
            for field, breakdown in model.by_field.items():
                self._overflow({"model": model.name, "field": field}, breakdown, model.settings)
            self._model_feed(model)
            self._alerts(model)
            marks = [m for m in snapshot.marks if m.model == model.name and m.version]
            latest = {(m.action, m.version): m.time for m in marks[-_MOST_RELEASES:]}
            for (action, name), time in latest.items():
                labels = {"model": model.name, "version": name or "", "action": action}
                self._add("release_timestamp_seconds", labels, time / SECOND)
        for comparison in snapshot.comparisons:
            self._comparison(comparison)
        if any(model == "" for model, _, _ in snapshot.unnamed_labels.counts):
            self._join_counts(snapshot.unnamed_labels, ["label"])
        for reason in REASONS:
            self._add("rejected_events_total", {"reason": reason}, snapshot.rejected[reason])
        self._add("build_info", {"version": _VERSION}, 1)

    def _add(self, name: str, labels: Labels, value: float | None, suffix: str = "") -> None:
        if value is None:
            return
        if name not in self.families:
            self.families[name] = empty_family(name, is_histogram=bool(suffix))
        self.families[name].samples.append(Sample(f"classifier_{name}{suffix}", labels, value))

    def _whole_model(self, model: ModelView) -> None:
        selections = [Selection(model, name) for name in model.overall.windows]
        for whole in selections:
            self._all_classes({"model": model.name, "window": whole.window}, whole)
        for part in model.by_class:
            labels, overall, settings = {"model": model.name}, part.overall, part.settings
            self._totals("outcomes_total", labels, overall.counted, settings)
            self._totals("retracted_outcomes_total", labels, overall.retracted, settings)
            for whole, class_name in product(selections, settings.reported_classes):
                of_class = labels | {"window": whole.window, "class": class_name}
                self._class(of_class, whole, class_name)
        self.bases[model.name] = {whole.window: whole.basis for whole in selections}
        for whole in selections:
            model.release(whole.window, with_overall=True)

    def _overflow(self, labels: Labels, breakdown: BreakdownView, settings: ModelSettings) -> None:
        overflow = 0
        if OVERFLOW in breakdown.segments:
            segment_id, classes = breakdown.segments.index(OVERFLOW), len(settings.class_names)
            overflow = int(breakdown.counted.matrix(segment_id, classes).sum())
        self._add("overflow_outcomes_total", labels, overflow)

    def _totals(self, name: str, labels: Labels, cells: Cells, settings: ModelSettings) -> None:
        for class_name, class_id in settings.reported_classes.items():
            totals = outcome_totals(cells, class_id, 1, len(settings.class_names))
            self._outcomes(name, labels | {"class": class_name}, totals[:, 0].tolist())

    def _outcomes(self, name: str, labels: Labels, counts: Sequence[float]) -> None:
        for outcome, count in zip(OUTCOMES, counts, strict=True):
            self._add(name, {**labels, "outcome": outcome}, count)

    def _all_classes(self, labels: Labels, whole: Selection) -> None:
        window, model = whole.view(), whole.model
        by_prefix = {
            "": whole.columns(LABELED_MODEL_METRICS),
            LABELED: window.table.columns(MODEL_METRICS, model.settings),
        } | {p: table.columns(MODEL_ESTIMATES, model.settings) for p, table in _estimates(window)}
        for prefix, columns in by_prefix.items():
            for column in columns:
                if whole.has_averages or not column.metric.is_average:
                    self._metric(column, labels, prefix)
        self._add("window_estimated", labels, int(not whole.basis.has_labeled_rates))
        self._add("window_disputed", labels, whole.disputed)
        self._add("window_unanswered", labels, whole.unanswered)
        names = model.settings.class_names
        for label, row in zip(names, window.table.matrix(0), strict=True) if not model.tags else ():
            for predicted, count in zip(names, row, strict=True):
                if count or len(names) <= _LARGEST_FULL_MATRIX:
                    cell = {"actual": label, "predicted": predicted}
                    self._add("window_confusion", labels | cell, count)

    def _class(self, labels: Labels, whole: Selection, class_name: str) -> None:
        window, class_id = whole.view(class_name), whole.classes[class_name]
        table, made, settings = window.table, window.predictions, whole.settings
        self._outcomes("window_outcomes", labels, table.outcomes(class_id, 0))
        for column in whole.columns(LABELED_CLASS_METRICS, class_name):
            if whole.basis.has_labeled_rates or not column.metric.is_detail:
                self._metric(column, labels)
        for column in table.columns(CLASS_RATES, settings, class_id):
            self._metric(column, labels, LABELED)
        for name in SCORE_METRICS if made else ():
            self._metric(window.column(name, class_id), labels)
        for prefix, estimate in _estimates(window):
            for column in estimate.columns(CLASS_ESTIMATES, settings, class_id):
                self._metric(column, labels, prefix)
        for feature in settings.features:
            of_feature = labels | {"feature": feature}
            self._add(
                "feature_roc_auc", of_feature, table.column("roc_auc", class_id, feature).values[0]
            )
            for name in FEATURE_METRICS if made else ():
                self._metric(window.column(name, class_id, feature), of_feature)

    def _comparison(self, comparison: ComparisonView) -> None:
        pair = {"champion": comparison.champion, "challenger": comparison.challenger}
        for name, compared in comparison.windows.items():
            labels, window = pair | {"window": name}, differences_of(compared)
            self._add("comparison_pairs", labels, window["pairs"])
            by_class = [({"class": c}, figures) for c, figures in window["classes"].items()]
            for of_class, figures in [({}, window), *by_class]:
                for metric in (key for key in COMPARED if key in figures):
                    self._difference(labels | of_class | {"metric": metric}, figures[metric])

    def _difference(self, labels: Labels, found: Json) -> None:
        if not is_known(found):
            return
        for key in ("difference", "p_value", "cases_needed"):
            self._add(f"comparison_{key}", labels, found[key])
        for bound, value in zip(("lower", "upper"), found["interval"] or (), strict=False):
            self._add("comparison_difference_interval", labels | {"bound": bound}, value)
        verdict = next(number for number, word in VERDICTS.items() if word == found["verdict"])
        self._add("comparison_verdict", labels, verdict)

    def _metric(self, column: MetricColumn[Any], labels: Labels, prefix: str = "") -> None:
        name = prefix + column.metric.name
        if column.metric.parameter:
            labels = labels | {column.metric.parameter: str(column.argument)}
        self._add(name, labels, column.values[0])
        if interval := column.intervals[0]:
            for bound, value in zip(("lower", "upper"), interval, strict=True):
                self._add(f"{name}_interval", labels | {"bound": bound}, value)

    def _model_feed(self, model: ModelView) -> None:
        feed, labels = model.feed, {"model": model.name}
        for name in model.settings.class_names:
            of_class = labels | {"class": name}
            self._add("predictions_total", of_class, feed.count("predictions", name))
            self._add("labeled_predictions_total", of_class, feed.count("labeled", name))
            self._add("labeled_ratio", of_class, feed.labeled_ratio(name))
        self._join_counts(feed, ["prediction", "label"])
        self._add("conflicting_predictions_total", labels, feed.count("conflicts"))
        for name, labeler in islice(labelers_of(feed, model.configured).items(), _MOST_LABELERS):
            for key in "labels", "agreement":
                self._add(f"labeler_{key}", labels | {"labeler": name}, labeler[key])
        self._add("assumed_negative_total", labels, feed.count("assumed_negative"))
        self._add("unreadable_labels_total", labels, feed.count("unreadable_labels"))
        bounds = [*(floatToGoString(bound / SECOND) for bound in DELAY_BUCKETS), "+Inf"]
        for bound, count in zip(bounds, feed.delays, strict=True):
            self._add("label_delay_seconds", labels | {"le": bound}, count, "_bucket")
        self._add("label_delay_seconds", labels, feed.delays[-1], "_count")
        self._add("label_delay_seconds", labels, feed.count("delay_seconds"), "_sum")
        if model.last_label is not None:
            self._add("last_label_timestamp_seconds", labels, model.last_label / SECOND)

    def _join_counts(self, feed: Feed, sides: list[str]) -> None:
        labels = {"model": feed.model}
        self._add("corrections_total", labels, feed.count("corrections"))
        self._add("retractions_total", labels, feed.count("retractions"))
        for state in ID_STATES:
            count = feed.count("forgotten", state)
            self._add("forgotten_ids_total", labels | {"state": state}, count)
        for side in sides:
            self._add(f"pending_{side}s", labels, feed.count("pending", side))
            self._add("duplicates_total", labels | {"half": side}, feed.count("duplicates", side))
            self._add("expired_total", labels | {"half": side}, feed.count("expired", side))

    def _alerts(self, model: ModelView) -> None:
        worse_at = escalations(model.alerts)
        for alert in model.alerts:
            labels = alert.labels | alert.subject.labels
            self._add("alert_firing", labels, alert.state == "firing")
            self._add("alert_state", labels | {"state": alert.state}, 1)
            if time := worse_at.get(alert.subject):
                self._add("alert_worse", labels | {"name": "worse at", "text": iso(time)}, 1)
            if cause := self._causes.get(alert.subject):
                if self._page_url:
                    start = alert.incident or cause  # a class may have joined it
                    has_news = cause.time > cause.fired or cause.subject == start.subject
                    told = replace(cause, fired=start.fired) if has_news else start
                    link = {"name": "link", "text": link_to(told, self._page_url)}
                    self._add("alert_link", labels | link, 1)
                for name, text in ({"summary": cause.summary} | cause.annotations).items():
                    self._add("alert_annotation", labels | {"name": name, "text": text}, 1)
