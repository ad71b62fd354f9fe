"""A model that takes over the traffic of one whose name differs only in its numbers."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from monitor.alerts.releases import LONGEST_ROLLOUT, Release
from monitor.counts.traffic import Change, PredictionTimes, Traffic
from monitor.engine.model import Model
from monitor.engine.releases import FEWEST_BEFORE, end_release, start_release, without_numbers
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints
from monitor.times import NEVER

_TO_TELL = 400  # predictions, within which a takeover shows even at a quiet hour
_BRIEFLY = 0.05  # of its predictions
_LEAP = 4  # times its earlier rate, which a daily cycle seldom reaches
_GAVE_UP, _TOOK_OVER = 0.8, 0.2  # times its earlier rate: its own, and then the new model's


@dataclass
class Family:
    """The models whose names differ only in their numbers."""

    traffic: Traffic = field(default_factory=Traffic)
    starts: dict[str, Change] = field(default_factory=dict)  # the latest of each that has served

    def take_change(self, change: Change, models: Mapping[str, Model]) -> None:
        if not (model := models.get(change.name)):
            return
        if change.kind == "came":
            self.starts[change.name] = change
            self._expect_takeover(change, models)
        model.advance(change.time)
        if change.kind != "ended":
            _reinstate(model, change, models)
            return
        last = next((r for r in reversed(model.state.releases) if r.is_model), None)
        if last and last.is_rolled_back and last.successor in change.serving:
            _retire(model, f"model {last.successor} has its traffic again")
        elif new := self._successor(change, models):
            _hand_over(model, new, self.starts[new.name], change, last)

    def _expect_takeover(self, start: Change, models: Mapping[str, Model]) -> None:
        for name, predictions in start.serving.items():
            if predictions >= FEWEST_BEFORE and name in models and (first := self.starts.get(name)):
                gap = (start.made - first.made) / max(predictions - first.predictions, 1)
                expected = int(min(_TO_TELL * gap, LONGEST_ROLLOUT)), start.time + LONGEST_ROLLOUT
                models[name].advance(start.time)
                models[name].tell_all_rules(lambda rule, _, e=expected: rule.expect_takeover(*e))  # type: ignore[misc]

    def _successor(self, end: Change, models: Mapping[str, Model]) -> Model | None:
        """Beside one that it merely runs with, a model keeps its own traffic to the end."""
        starts = [
            start for name in end.serving if name in models and (start := self.starts.get(name))
        ]
        starts = [start for start in starts if start.serving.get(end.name, 0) >= FEWEST_BEFORE]
        if not (starts and (first := self.starts.get(end.name))):
            return None
        start = max(starts, key=lambda start: start.time)
        old, new = models[end.name], models[start.name]
        if start.predictions > start.serving[end.name] or not new.state.fits(old.configured):
            return None
        alone = start.serving[end.name] - first.predictions
        beside = end.predictions - start.serving[end.name]
        rate = alone / max(start.made - first.made, 1)
        gave_up = beside < max(_BRIEFLY * alone, _GAVE_UP * rate * (end.made - start.made))
        since_then = max(end.time - min(start.time, end.time), 1)
        took_over = end.serving[start.name] - start.predictions >= _TOOK_OVER * rate * since_then
        is_successor = gave_up and (took_over or beside >= _BRIEFLY * alone)
        return new if is_successor or _has_leapt(start, end, rate) else None


def _has_leapt(start: Change, end: Change, old_rate: float) -> bool:
    """Whether a canary, too small to show in the old model's traffic, got all of it at its end."""
    after = end.total - end.total_at_last
    before = end.serving[start.name] - start.predictions - after
    rate_before = before / max(end.made - start.made, 1)
    rate_after = after / max(end.time - end.made, 1)
    was_small = len(end.serving) == 1 and rate_before < _TOOK_OVER * old_rate
    return was_small and rate_after >= max(_TOOK_OVER * old_rate, _LEAP * rate_before)


def changes_in_families(
    families: dict[str, Family], new: Mapping[str, list[tuple[Outcomes, Ints]]]
) -> list[tuple[Family, Change]]:
    """Adds each model's new predictions to the traffic of its family."""
    by_family = defaultdict[str, dict[str, PredictionTimes]](dict)
    for name, rows in new.items():
        if rows and any(map(str.isdigit, name)):
            by_family[without_numbers(name)][name] = PredictionTimes.among(rows)
    changes = []
    for pattern, by_name in by_family.items():
        family = families.setdefault(pattern, Family())
        changes += [(family, change) for change in family.traffic.add(by_name)]
    return changes


def leave_family(families: dict[str, Family], name: str) -> None:
    if family := families.get(pattern := without_numbers(name)):
        family.starts.pop(name, None)
        family.traffic.names.pop(name, None)
        if not family.traffic.names:
            del families[pattern]


def _hand_over(old: Model, new: Model, start: Change, end: Change, last: Release | None) -> None:
    if last and last.until == NEVER:
        end_release(old, last, end, new.name, is_rolled_back=False)
    _retire(old, f"model {new.name} has taken over its traffic")
    new.advance(end.time)
    release = Release(new.name, start.made, old.name, is_model=True, sole_since=end.made)
    start_release(new, release)
    new.inherit(old, release)


def _reinstate(old: Model, back: Change, models: Mapping[str, Model]) -> None:
    """It is a roll-back, or the two run side by side after all."""
    _retire(old, None)
    for new in (model for model in models.values() if model.state.predecessor == old.name):
        new.advance(back.time)
        release = next((r for r in reversed(new.state.releases) if r.is_model), None)
        if release and release.until == NEVER:
            end_release(new, release, back, old.name, is_rolled_back=True)
            new.inherit(None, release)


def _retire(model: Model, why: str | None) -> None:
    model.tell_all_rules(lambda rule, point: rule.retire(why, point))
