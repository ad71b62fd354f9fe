"""Judges a version against those that serve beside it, for a spike rule on a whole model."""

import math
from collections.abc import Callable

import numpy as np

from monitor.alerts.evaluator import RuleContext
from monitor.alerts.releases import Release
from monitor.alerts.spike import evidence as words
from monitor.alerts.spike.evidence import Evidence
from monitor.alerts.spike.labels import ClassLabels
from monitor.alerts.spike.state import RolloutState
from monitor.alerts.spike.usual import period_for
from monitor.config.models import VERSION
from monitor.stats.improvement import CaseCounts
from monitor.stats.side_by_side import SideBySide
from monitor.times import NEVER

_PERIODS = 32
_FEWEST_OUTCOMES, _MOST_OUTCOMES, _GROWTH = 32, 16_384, 16  # between two reviews
_NEARLY_ALL, _LIKELY = 0.9, math.log(3)


class Rollout:
    """It reads the delay triangle by version."""

    def __init__(
        self, context: RuleContext, state: RolloutState, labels: Callable[[int, str], ClassLabels]
    ) -> None:
        self._context, self.state, self._labels = context, state, labels

    @property
    def candidate(self) -> Release | None:
        """The latest release that still shares the traffic with an older version."""
        waiting = (r for r in reversed(self._context.releases) if r.until == r.sole_since == NEVER)
        return next((r for r in waiting if r.name not in self.state.accepted), None)

    def restart(self) -> None:
        self.state.outcomes = 0
        self.schedule(1)

    def schedule(self, classes: int) -> None:
        step = max(self.state.outcomes // _GROWTH, _FEWEST_OUTCOMES)
        self.state.due = self.state.outcomes + min(step * (classes + 3) // 4, _MOST_OUTCOMES)

    def is_cause(self, release: Release, class_id: int, time: int) -> bool:
        """False if other versions serve too, and fail alike."""
        if not (found := self._compare(release, class_id, time)):
            return True
        is_alone = found.cases[0].sum() >= _NEARLY_ALL * found.cases.sum()
        return bool(is_alone or found.log_evidence > _LIKELY)

    def review(
        self, release: Release, class_id: int, time: int, classes: int, is_firing: bool
    ) -> Evidence | None:
        """The evidence, if it is worse or has not recovered."""
        found = self._compare(release, class_id, time)
        if not found or found.has_recovered:
            return None
        if found.log_evidence < (0 if is_firing else math.log(classes / release.credit)):
            return None
        cases, misses, rate = found.totals
        evidence = words.figures(CaseCounts(cases, misses, release.since), rate, timed=True)
        return evidence | {
            "release": release.evidence(True),
            "beside": True,
            "segments": [],
            "ids": [],
        }

    def _compare(self, release: Release, class_id: int, time: int) -> SideBySide | None:
        counts = self._context.counts
        if release.is_model or VERSION not in counts.delays.triangles:
            return None
        names, period = counts.segments[VERSION].names, period_for(time - release.since, _PERIODS)
        if release.name not in names:
            return None
        rows = self._labels(class_id, VERSION).by_period(time + 1, period, release.since)
        is_group = np.arange(len(rows)) == names.index(release.name)
        return SideBySide(rows[is_group].sum(axis=0), rows[~is_group].sum(axis=0))
