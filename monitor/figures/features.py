"""Finds how well each input feature separates a class from the rest, and how it has drifted."""

from monitor.figures.moves import moved_features
from monitor.figures.selection import Selection
from monitor.figures.values import Json, values_of
from monitor.stats.metrics.declarations import FEATURE_METRICS

_NEXT_TO_CHANCE = 0.02


def features_of(selection: Selection, class_name: str) -> list[Json]:
    """The best comes first, by how well it separates the labeled cases in either direction."""
    view, class_id = selection.view(class_name), selection.classes[class_name]
    table, predictions, segment = view.table, view.predictions, selection.segment_id
    found: list[Json] = []
    for feature in selection.settings.features:
        ranking = table.class_counts(class_id, feature).ranking
        cases = round(ranking.positives[segment] + ranking.negatives[segment])
        columns = (table.column(m, class_id, feature) for m in ("roc_auc", "roc_auc_error_bound"))
        drift = {
            metric: predictions and predictions.column(metric, 0, feature).values[segment]
            for metric in FEATURE_METRICS
        }
        found.append({"feature": feature, "cases": cases} | values_of(columns, segment) | drift)
    return sorted(found, key=lambda f: 1 if f["roc_auc"] is None else -abs(f["roc_auc"] - 0.5))


def features_against(selection: Selection, class_name: str, longer: Selection) -> list[Json]:
    """Puts first the features that have moved or lost their signal, since they may be the cause.

    `longer` is the same model and segment over a longer time.
    """
    before = {f["feature"]: f for f in features_of(longer, class_name)}
    moved = moved_features(selection, class_name)
    features = features_of(selection, class_name)
    for feature in features:
        usual = before[feature["feature"]]
        feature["direction"] = direction_of(feature)
        feature["lost"] = usual["roc_auc"] if _has_faded(feature, usual) else None
        feature["moved"] = moved.get(feature["feature"], 0)
    return sorted(features, key=lambda feature: (feature["lost"] is None, -feature["moved"]))


def direction_of(feature: Json) -> str:
    """Says in words what a feature's AUC means."""
    if not feature["cases"]:
        return "no numbers in this field"
    interval = feature["intervals"]["roc_auc"]
    if interval is None:
        return "too few cases"
    if interval[0] <= 0.5 <= interval[1] or abs(feature["roc_auc"] - 0.5) < _NEXT_TO_CHANCE:
        return "does not separate"
    return "higher is positive" if feature["roc_auc"] > 0.5 else "lower is positive"


def _has_faded(now: Json, usual: Json) -> bool:
    """A faded feature plausibly keeps no more than half of its AUC's distance from 0.5."""
    interval, usual_interval = now["intervals"]["roc_auc"], usual["intervals"]["roc_auc"]
    if not (interval and usual_interval):
        return False
    least_before = max(usual_interval[0] - 0.5, 0.5 - usual_interval[1])
    return bool(max(abs(bound - 0.5) for bound in interval) < least_before / 2)
