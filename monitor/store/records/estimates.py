"""What the estimates are made from, as stored."""

from monitor.events.records import Columns, Record
from monitor.store.records.windows import Breakdown


class Arrivals(Record):
    labels: int
    first: int
    last: int
    squared_gaps: int


class LabelDelays(Record):
    since: int
    triangle: Columns
    last_prediction: int
    arrivals: list[Arrivals]


class Cohorts(Record):
    labeled: dict[str, Breakdown]  # by segment field; "" for the whole model
    unlabeled: dict[str, Breakdown]
    delays: LabelDelays | None
