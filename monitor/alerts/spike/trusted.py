"""Chooses the labels that a spike rule reads, where the model has trusted labelers.

Approximate labels change with their labeler, as when a judge gets a new prompt. So while trusted
labelers check enough of them, the rule reads only theirs.
"""

import numpy as np

from monitor.alerts.spike.state import SpikeState
from monitor.counts.delays import LabelDelays
from monitor.events.outcomes import Outcomes
from monitor.stats.arrays import Bools


def choose_labels(state: SpikeState, delays: LabelDelays) -> None:
    """The two kinds have different rates, so a change waits for an incident's end, and relearns."""
    if state.only_trusted != delays.is_audited and not (state.firing and delays.audit):
        state.only_trusted = delays.is_audited
        if not state.firing:
            state.series, state.periods, state.modes = {}, {}, {}
    weight = delays.audit.labels_per_trusted if delays.audit and state.only_trusted else 1.0
    for budget in state.budgets.values():
        budget.weight = weight


def are_new_labels(outcomes: Outcomes, only_trusted: bool) -> Bools:
    """A case is counted anew when another labeler confirms it, which is no news to the rule."""
    is_read = ~(outcomes.are_unchecked & only_trusted)
    repeats = (outcomes.replaced & is_read)[:-1] & (outcomes.label[:-1] == outcomes.label[1:])
    return np.asarray(is_read & ~np.append(False, repeats))
