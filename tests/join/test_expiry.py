"""An entry expires only once its deadline is before both the clock and the watermark."""

from contextlib import closing

import pytest

from monitor.config.loading import config_of
from monitor.join.batch import join
from monitor.store.store import Store
from monitor.times import NEVER
from tests.join.test_dictionary import Row, arrivals_of

MONITORING = config_of({"label_wait": "100ms"}).monitoring
DEADLINE = 100_000  # in microseconds, of a prediction at time 0
PREDICTION = Row("a", "x", 0, 0, 0.9)


def joined(runs, rows, now, watermark=None):
    """Every stored entry is offered as due, so the rule alone decides."""
    due = runs.take_due(NEVER, None)
    return join(MONITORING, runs, list(arrivals_of(rows)), due, now, watermark)


@pytest.fixture
def runs():
    with closing(Store(None)) as store:
        joined(store.runs, [PREDICTION], 0)
        yield store.runs


@pytest.mark.parametrize(
    ("now", "watermark", "expired"),
    [
        (DEADLINE, None, 0),
        (DEADLINE + 1, None, 1),
        (2 * DEADLINE, DEADLINE, 0),
        (2 * DEADLINE, DEADLINE + 1, 1),
    ],
)
def test_a_prediction_is_kept_through_the_instant_of_its_deadline(runs, now, watermark, expired):
    assert joined(runs, [], now, watermark).feed["a", "expired", "prediction"] == expired


@pytest.mark.parametrize(("late_by", "outcomes"), [(0, 1), (1, 0)])
@pytest.mark.parametrize("has_later_row", [False, True])
def test_a_label_at_the_deadline_still_counts(runs, late_by, outcomes, has_later_row):
    now = DEADLINE + late_by
    rows = [Row("a", "x", now, now, label="1"), *[Row("a", "y", now + 1, 0, 0.9)] * has_later_row]
    assert sum(len(found) for found, _ in joined(runs, rows, rows[-1].now).outcomes) == outcomes


@pytest.mark.parametrize(("now", "parts"), [(DEADLINE, 0), (DEADLINE + 1, 1)])
def test_the_store_offers_an_entry_only_after_its_deadline(runs, now, parts):
    assert len(runs.take_due(now, None)) == parts
