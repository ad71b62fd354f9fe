"""When predictions stand in for a rule's catches, which get almost no labels.

Without catches the miss rate is near 100% whatever the model does, so it cannot rise. Misses are
then set against the predictions that could be catches.
"""

from typing import NamedTuple

FEWEST_MISSES = 10  # that can show a lack of catches

_MISSES_PER_CATCH = 2  # from here on, the catches bring most of the sampling error
_LABELED_SHARE = 0.1  # with more labels, it is the model that has few catches
_MARGIN = 2  # by which a choice must be wrong to be undone


class RecentCounts(NamedTuple):
    """The labels and the predictions of one class that came in some time."""

    tp: float
    fp: float
    fn: float
    tn: float
    flagged: float
    passed: float


def are_scarce(catches: float, misses: float) -> bool:
    return _MISSES_PER_CATCH * catches < misses


def needs_stand_in(counts: RecentCounts, of_misses: bool, has_one: bool) -> bool:
    tp, fp, fn, tn, flagged, passed = counts
    # Passed cases that are reported as positive are no sample of the passed ones.
    catches, misses, labeled, made = (
        (tp, fn, tp + fp, flagged) if of_misses else (tn, fp, tn, passed)
    )
    margin = _MARGIN if has_one else 1
    return are_scarce(catches, margin * misses) and labeled < margin * _LABELED_SHARE * made
