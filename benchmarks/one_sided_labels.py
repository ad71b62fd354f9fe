"""Pages of the spike rules where only flagged cases, or only passed ones, get labels.

It prints a table of docs/measurements.md, and fails if a budget is overspent.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks import real
from benchmarks.fraud_world import Constant, World, changing, day_of
from benchmarks.real_pages import BREAK_DAYS, first_page, pages
from benchmarks.spike import table
from monitor.times import HOUR, NEVER

WORLD = World(frauds=Constant(30), legitimate=600, specificity=Constant(0.97))
MORE_FALSE_FLAGS = {"specificity": lambda day: changing(0.97, 0.91, day)}
MORE_MISSES = {"recall": lambda day: changing(0.8, 0.5, day)}

_RUNS, _YEAR, _PAGES_A_YEAR = 6, 365, 4


def reviewed(payments, share=1):
    """That share of the flags is labeled within hours, and nothing else is."""
    lot, hours = np.random.default_rng(1).random((2, len(payments.score)))
    comes = payments.predicted_at + ((1 + 6 * hours) * HOUR).astype(np.int64)
    return replace(payments, labeled_at=np.where(payments.flagged & (lot < share), comes, NEVER))


def blocked(payments):
    """Flagged payments do not go through, so only misses are reported."""
    is_missed = payments.fraud & ~payments.flagged
    return replace(payments, labeled_at=np.where(is_missed, payments.labeled_at, NEVER))


def broken(change, day, seed=0):
    return replace(WORLD, **{key: of(day) for key, of in change.items()}).payments(seed, _YEAR)


def with_false_flags(payments, day, share=0.3):
    """From that day on, this share of all cases is flagged whatever its score was."""
    lot = np.random.default_rng(0).random(len(payments.score))
    is_added = (day_of(payments.predicted_at) >= day) & (lot < share)
    return replace(payments, score=np.where(is_added, 0.99, payments.score))


def main():
    years = [WORLD.payments(seed, _YEAR) for seed in range(_RUNS)]
    flights, a_tenth = real.flights(), partial(reviewed, share=0.1)
    flags = "false_positives", partial(broken, MORE_FALSE_FLAGS)
    misses = "false_negatives", partial(broken, MORE_MISSES)
    real_flags = "false_positives", partial(with_false_flags, flights)
    real_misses = "false_negatives", partial(real.with_flags_lost, flights, 0.9)
    rows = []
    for name, labeled, healthy, (kind, break_at) in [
        ("Payments, all flags reviewed", reviewed, years, flags),
        ("Payments, a tenth reviewed", a_tenth, years, flags),
        ("Payments, flags blocked", blocked, years, misses),
        ("Flights, all flags reviewed", reviewed, [flights], real_flags),
        ("Flights, a tenth reviewed", a_tenth, [flights], real_flags),
        ("Flights, only misses reported", blocked, [flights], real_misses),
    ]:
        raised = sum(len(pages(labeled(year), _YEAR + 2, spike=kind)) for year in healthy)
        days = [first_page(labeled(break_at(day)), day, 40, spike=kind) for day in BREAK_DAYS]
        allowed = _PAGES_A_YEAR * len(healthy)
        rows.append([name, raised, allowed, f"{np.median(days):.1f}", f"{max(days):.1f}"])
    header = ["Labels", "False pages", "Allowed", "Median days to the page", "Slowest"]
    table(f"Labels of one side, over {len(BREAK_DAYS)} breaks", header, rows)
    if any(raised > allowed for _, raised, allowed, *_ in rows):
        sys.exit("a budget is overspent")
