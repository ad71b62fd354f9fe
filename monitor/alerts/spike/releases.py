"""What a release, its end and a takeover do to the tests of a spike rule."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from monitor.alerts.evaluator import Key
from monitor.alerts.releases import Release
from monitor.alerts.spike.present import Block
from monitor.alerts.spike.series import Series
from monitor.alerts.spike.state import SpikeState
from monitor.stats.arrays import Bools, Ints
from monitor.stats.spike import SpikeTest
from monitor.times import NEVER

_MOST_LEFT_OUT = 20


def expect_change(state: SpikeState, release: Release) -> None:
    """A break is likelier to begin at a release, so the tests need less evidence from there."""
    for series in state.series.values():
        series.test.expect_change(release.credit / len(state.series))


def leave_out(state: SpikeState, release: Release, ended: list[Key], now: int) -> None:
    """Its predictions are tested no more, however late their labels come, and are no reference."""
    span = release.since, release.until + 1
    state.left_out = [*state.left_out[1 - _MOST_LEFT_OUT :], span]
    for key, series in state.series.items():
        if key in ended or not series.test.firing:
            series.restart(now)
    for key, periods in state.periods.items():
        periods.left_out.append(span)
        if key in ended:
            periods.incident, periods.slack = None, 0


def are_left_out(state: SpikeState, made: Ints) -> Bools:
    found = np.zeros(len(made), bool)
    for since, until in state.left_out:
        found |= (made >= since) & (made < until)
    return found


def inherit(state: SpikeState, old: SpikeState, class_id: int, release: Release, now: int) -> None:
    """The cases that the new model has had so far wait to be tested as one step."""
    key, mode = (class_id, 0), state.modes.get(class_id)
    if class_id not in old.modes or key in state.firing:
        return
    state.left_out, so_far = list(old.left_out), state.series.pop(key, None)
    if not (mode and mode.by_period):
        state.modes[class_id] = replace(old.modes[class_id], due={}, shares={}, audit_due=NEVER)
    if key in old.logs:
        state.logs[key] = old.logs[key].closed(release.since)
    if periods := deepcopy(old.periods.get(key)):
        periods.left_out += [(periods.incident.began, release.since)] if periods.incident else []
        state.periods[key] = replace(periods, incident=None, ids=[], slack=0)
    if state.modes[class_id].by_period:
        state.modes[class_id].due[0] = state.modes[class_id].next_review(now, False)
    elif series := old.series.get(key):
        state.series[key] = new = Series(SpikeTest(deepcopy(series.test.baseline)), series.cases)
        if so_far:
            new.ids, new.step = (
                so_far.ids,
                Block(so_far.seen.cases, so_far.seen.misses, credit=release.credit),
            )
    elif so_far:
        state.series[key] = so_far
