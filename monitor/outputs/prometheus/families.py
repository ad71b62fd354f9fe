"""Gives each family its name, type and help text. docs/reference/metrics.md lists them."""

import numpy as np
from prometheus_client.metrics_core import Metric as Family

from monitor.stats.arrays import Floats, sums_at
from monitor.stats.cells import Cells
from monitor.stats.metrics.declarations import METRICS

Labels = dict[str, str]

OUTCOMES = ("true_positive", "false_positive", "false_negative", "true_negative")
_HELP = {
    **{name: metric.help for name, metric in METRICS.items()},
    **{f"{name}_interval": f"Bounds of the 95% interval of {name}." for name in METRICS},
    "window_outcomes": "Outcomes in the window, one class against the rest.",
    "window_disputed": "Cases in the window that are left out because their labelers are tied.",
    "window_unanswered": "Labeled rows in the window for which the model gave no answer.",
    "labeler_labels": "Cases for which a labeler has a label that counts.",
    "labeler_agreement": "Share of a labeler's labels that match the trusted or the majority.",
    "window_estimated": "1 if the rates of the window are estimates, 0 if of its labeled cases.",
    "window_confusion": "Outcomes in the window, by actual and predicted class.",
    "outcomes_total": "Outcomes ever counted.",
    "retracted_outcomes_total": "Outcomes taken back because their label was corrected.",
    "overflow_outcomes_total": "Outcomes whose segment value was past `max_segments`.",
    "feature_roc_auc": "ROC AUC of an input feature against the label; 0.5 carries no signal.",
    "predictions_total": "Predictions by predicted class, labeled or not.",
    "labeled_predictions_total": "Predictions that got a label, by predicted class.",
    "labeled_ratio": "Share of all predictions of a class that have got a label.",
    "pending_predictions": "Predictions that wait for a label.",
    "pending_labels": "Labels that wait for a prediction.",
    "duplicates_total": "Repeated predictions and labels, which were counted once.",
    "expired_total": "Predictions and labels that were not matched within `label_wait`.",
    "forgotten_ids_total": "Ids that the join forgot early, to stay within `max_join_mb`.",
    "corrections_total": "Labels that replaced a different one.",
    "conflicting_predictions_total": "Predictions that share their id with a different one.",
    "assumed_negative_total": "Predictions counted as negative because no label came.",
    "unreadable_labels_total": "Labels that named no model and are none of this model's classes.",
    "label_delay_seconds": "Time from a prediction to its label, for those joined by id.",
    "last_label_timestamp_seconds": "When the newest label became known.",
    "release_timestamp_seconds": "When a version was released or rolled back; the latest 20.",
    "comparison_pairs": "Labeled cases that both models have predicted.",
    "comparison_difference": "The challenger's metric minus the champion's.",
    "comparison_difference_interval": "Bounds of the 95% interval of that difference.",
    "comparison_p_value": "Two-sided, for a single look.",
    "comparison_verdict": "1 if the challenger is better, -1 if worse, and 0 while undecided.",
    "comparison_cases_needed": "About how many more labeled cases a verdict needs.",
    "alert_firing": "1 while the rule fires.",
    "alert_state": "1 for the rule's present state.",
    "alert_annotation": "The summary and annotations of a firing alert, in the label `text`.",
    "alert_worse": "When a firing alert last got clearly worse, in the label `text`.",
    "alert_link": "The page at a firing alert, in the label `text`.",
    "retractions_total": "Labels that were taken back.",
    "rejected_events_total": "Rows that could not be used.",
    "omitted_segments": "Segments that this scrape leaves out, to keep within `max_series`.",
    "build_info": "The monitor's version.",
}


def empty_family(name: str, prefix: str = "classifier_", is_histogram: bool = False) -> Family:
    kind = "histogram" if is_histogram else "counter" if name.endswith("_total") else "gauge"
    return Family(prefix + name.removesuffix("_total"), _HELP[name], kind)


def outcome_totals(cells: Cells, class_id: int, segments: int, classes: int) -> Floats:
    """Sums the cells, in a row for each of `OUTCOMES` and a column for each segment.

    Each is a sum of its own cells: a difference of weights could round down, like a reset.
    """
    rest, predicted = np.divmod(cells.keys, classes)
    segment, label = np.divmod(rest, classes)
    outcome = 2 * (predicted != class_id) + (label != class_id)
    return sums_at(outcome * segments + segment, cells.counts, 4 * segments).reshape(4, segments)
