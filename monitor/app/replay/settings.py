"""Adapts a config to what a replay can follow."""

from typing import Any

from monitor.alerts.spike.budget import DEFAULT_CASES
from monitor.config.models import ModelSettings
from monitor.config.monitoring import Monitoring
from monitor.config.rules import DriftRule, Rule, SilenceRule, SpikeRule, ThresholdRule
from monitor.config.values import Span, parse_window

NO_DEFAULT_RULES = (
    "The default rules were not run: the input has no timestamps, so the order of its rows may "
    "mean nothing. Name a --timestamp field, or list `alerts` in a --config to run rules in the "
    "order of the rows."
)


def for_replay(monitoring: Monitoring, timed: bool) -> tuple[Monitoring, list[str]]:
    """Add the window `all`, and drop what needs times if the input has none. Notes say so."""

    def windows(settings: ModelSettings) -> list[Span]:
        kept = [span for span in settings.windows if timed or not span.duration]
        return list(dict.fromkeys([*kept, parse_window("all")]))

    models = {
        name: given.changed(windows=windows(monitoring.settings_of(name)))
        for name, given in monitoring.models.items()
    }
    adapted = [(rule, "") if timed else _without_time(rule) for rule in monitoring.alerts]
    if monitoring.has_default_rules and not timed:
        adapted = [(None, NO_DEFAULT_RULES)]
    alerts = [rule for rule, _ in adapted if rule]
    notes = ([] if timed else _unused(monitoring)) + [note for _, note in adapted if note]
    return monitoring.changed(windows=windows(monitoring), models=models, alerts=alerts), notes


def _unused(monitoring: Monitoring) -> list[str]:
    """Gives a note if the user made settings that do nothing without times."""
    unused = []
    for settings in monitoring, *monitoring.models.values():
        given = settings.model_fields_set
        unused += [
            f"the window {w.name}" for w in settings.windows if w.duration and "windows" in given
        ]
        unused += [f"`{key}`" for key in ("label_wait", "reference", "timezone") if key in given]
    names = ", ".join(dict.fromkeys(unused))
    return [f"The input has no timestamps, so there is no use for {names}."] if unused else []


def _without_time(rule: Rule) -> tuple[Rule | None, str]:
    start = f"The input has no timestamps, so {rule.name}"
    window = getattr(rule, "window", None)
    if isinstance(rule, SilenceRule | DriftRule) or (window and window.duration):
        return None, f"{start} was not replayed."
    changes, update = [], dict[str, Any]()
    if isinstance(rule, ThresholdRule) and rule.for_:
        changes, update = ["without its `for`"], {"for_": 0}
    if isinstance(rule, SpikeRule):
        changes, update = ["without its `step`"] * bool(rule.step), {"step": None}
        budget = rule.false_alarm_every
        if not (budget and budget.count):
            changes += [f"with one false alarm in {DEFAULT_CASES:,} cases"] * bool(budget)
            update["false_alarm_every"] = Span(str(DEFAULT_CASES), count=DEFAULT_CASES)
    adapted = rule.model_copy(update=update)
    return adapted, f"{start} was replayed {' and '.join(changes)}." if changes else ""
