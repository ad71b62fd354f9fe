"""What a spike rule does about a model's releases."""

from dataclasses import replace

from monitor.alerts.alert import AlertTransition
from monitor.alerts.evaluator import (
    IncomingOutcomes,
    Key,
    Point,
    RuleContext,
    RuleState,
)
from monitor.alerts.releases import LONGEST_ROLLOUT, Release, release_at
from monitor.alerts.spike import evidence as words
from monitor.alerts.spike import releases
from monitor.alerts.spike.evidence import Evidence
from monitor.alerts.spike.opposite import OppositeSpikeEvaluator
from monitor.alerts.spike.rollout import Rollout
from monitor.alerts.spike.state import BESIDE, FURTHER_TESTS, ONLY_AUDITED, SpikeState
from monitor.config.models import VERSION
from monitor.config.rules import SpikeRule
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Ints
from monitor.times import DAY, NEVER


class VersionedSpikeEvaluator(OppositeSpikeEvaluator):
    """It names the release behind an incident, ends the incident with it, and judges canaries."""

    def __init__(self, rule: SpikeRule, context: RuleContext, stored: RuleState | None) -> None:
        super().__init__(rule, context, stored)
        self._rollout = Rollout(context, self.state.rollout, self._reviews.labels_of)

    def batch_end(self, outcomes: Outcomes, events: Ints, start: int) -> int:
        end, rollout = len(outcomes), self.state.rollout
        if self._judges_rollout:
            end = min(end, start + max(rollout.due - rollout.outcomes, 1))
        return end + bool(end < len(outcomes) and outcomes.replaced[end - 1])

    def before(self, incoming: IncomingOutcomes) -> None:
        super().before(incoming)
        self.state.rollout.outcomes += len(incoming.outcomes)

    @property
    def _judges_rollout(self) -> bool:
        is_learned = not (self.rule.per or self.rule.baseline)
        return is_learned and self._context.timed and self._rollout.candidate is not None

    def after(self, point: Point, is_end: bool = False) -> None:
        super().after(point, is_end)
        state, classes = self.state, len(self._class_ids)
        is_due = is_end or state.rollout.outcomes >= state.rollout.due
        if not (is_due and self._judges_rollout and (release := self._rollout.candidate)):
            return
        self._rollout.schedule(classes)
        for class_id in sorted(state.modes):
            cause = self._firing.get(key := (class_id, BESIDE))
            if cause and not release.is_named_in(cause.evidence):
                continue
            evidence = self._rollout.review(release, class_id, point.time, classes, bool(cause))
            if evidence and not self._reviews.starts_to_ignore_shadows(class_id, point.time):
                summary = words.firing_summary(
                    words.Wording(self.rule.spike), evidence, is_late=False
                )
                if cause:
                    self._refresh(key, point, summary, evidence, is_worse=False)
                else:
                    self._fire(key, point, summary, evidence)
            elif cause:
                summary = f"Version {release.name} is no longer worse than those beside it."
                self._resolve(key, point, summary, cause.evidence)

    def note_release(self, release: Release, point: Point) -> None:
        if release.until == NEVER:
            self._rollout.restart()
            if release.is_change and not self.rule.baseline:
                releases.expect_change(self.state, release)
            return
        ended = [
            k for k, cause in sorted(self._firing.items()) if release.is_named_in(cause.evidence)
        ]
        # One that was only tried on a part of the traffic says nothing against the rest.
        was_all = release.is_rolled_back and release.took_over and release.is_change
        was_all &= release.until - release.since <= LONGEST_ROLLOUT
        if was_all or any(segment != BESIDE for _, segment in ended):
            for key in self.state.series:
                _ = key[0] in self.state.modes and self.state.series_by_period(key)
            releases.leave_out(self.state, release, ended, point.time)
        for key in ended:
            summary = f"{release.ending[0].upper()}{release.ending[1:]}."
            self._resolve(key, point, summary, self._firing[key].evidence)

    def inherit(self, old: SpikeState | None, release: Release, point: Point) -> None:
        state = self.state
        if self.rule.per or self.rule.baseline or (old and old.meaning != state.meaning):
            return
        if old and old.only_trusted != state.only_trusted:
            return
        for class_id in (c for c in self._class_ids if (c, 0) not in self._firing):
            if old:
                releases.inherit(state, old, class_id, release, point.time)
            else:
                for tests in state.series, state.periods:
                    tests.pop((class_id, 0), None)
                state.modes.pop(class_id, None)
            if (series := state.series.get((class_id, 0))) and series.step:
                series.close_step(release.since)
                evidence = series.test.firing and self._evidence(series, is_update=False)
                if evidence and not self._reviews.takes_over((class_id, 0), point, evidence):
                    self._announce((class_id, 0), point, evidence)

    def _with_release(self, key: Key, point: Point, evidence: Evidence) -> Evidence:
        """Adds the release that the incident began with."""
        if cause := self._firing.get(key):
            named = cause.evidence.get("release")
        else:
            mode, timed = self.state.modes.get(key[0]), self._context.timed
            began = (
                words.time_of(evidence["began"])
                if timed
                else self.state.series[key].test.incident.began
            )
            margin = (
                DAY if key[1] == ONLY_AUDITED else mode.period if mode and mode.by_period else 0
            )
            release = release_at(self._context.releases, began or point.time, point.time, margin)
            is_cause = release and (not mode or self._rollout.is_cause(release, key[0], point.time))
            named = release.evidence(timed) if release and is_cause else None
        if not named:
            return evidence
        segments = [where for where in evidence.get("segments", []) if where["field"] != VERSION]
        return evidence | {"release": named, "segments": segments}

    def _cause(self, key: Key) -> AlertTransition | None:
        return self._firing.get(key) or self._other_cause(key)

    def _other_cause(self, key: Key) -> AlertTransition | None:
        """All tests of a class in the whole model share one alert."""
        tests = () if self.rule.per else (0, *FURTHER_TESTS)
        return next(
            filter(None, (self._firing.get((key[0], t)) for t in tests if t != key[1])), None
        )

    @property
    def causes(self) -> list[AlertTransition]:
        return list({cause.subject: cause for cause in self._firing.values()}.values())

    def _emit(self, key: Key, transition: AlertTransition) -> None:
        metric = "recall" if self._of_positives else "specificity"
        for release in self._context.releases[::-1] if "release" in transition.evidence else ():
            if release.is_named_in(transition.evidence):
                release.spikes = [*dict.fromkeys([*release.spikes, metric])]
                break
        other = self._other_cause(key)
        if not other or transition.is_update:
            super()._emit(key, transition)
        elif transition.state == "firing":
            if key[1] == 0 and transition.evidence.get("release") != other.evidence.get("release"):
                summary, evidence = f"Worse: {transition.summary}", transition.evidence
                super()._emit(
                    key, replace(transition, summary=summary, evidence=evidence | {"worse": True})
                )
        elif key[1] == 0 and "beside" in other.evidence and not self._judges_rollout:
            # No other version is left to compare with.
            self._resolve(
                (key[0], BESIDE),
                Point(transition.time, transition.event),
                transition.summary,
                transition.evidence,
            )

    def _announce(self, key: Key, point: Point, evidence: Evidence, is_worse: bool = False) -> None:
        if key in self._firing or "incident" not in evidence:
            evidence = self._with_release(key, point, evidence)
        super()._announce(key, point, evidence, is_worse)

    def _accept(self, key: Key, point: Point) -> str:
        if version := self._firing[key].evidence.get("release", {}).get("version"):
            self.state.rollout.accepted.append(version)
        if key[1] == BESIDE:
            return f"version {version} is no longer judged against those beside it"
        return super()._accept(key, point)
