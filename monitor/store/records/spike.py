"""The state of spike rules, as stored."""

from monitor.events.records import Array, Record

Key = tuple[int, int]  # a class id, or -1 for all classes, and a segment id


class Cases(Record):
    cases: int
    misses: int
    began: int | None


class Rise(Record):
    statistic: float
    cusum: float
    since_zero: Cases
    by_segment: dict[int, int]


class Block(Record):
    cases: int
    misses: int
    credit: float
    by_segment: dict[int, int]
    since: int


class Improvement(Record):
    cusum: float
    run: Cases


class Baseline(Record):
    given: float | None
    learned: Cases
    staged: Cases
    stage_left: int
    improvement: Improvement


class SpikeSeries(Record):
    baseline: Baseline
    rises: list[Rise]
    firing: bool
    incident: Cases
    recovery: list[float]
    cases: int
    open_step: Block | None
    suspect_from: int
    last_incident: tuple[int, int]
    present: tuple[Block, Block]  # the counts, and the open stage
    missed_ids: list[str | None]


class TimeCredit(Record):
    period: int
    last: int | None
    balances: list[float]


class AgeCounts(Record):
    """Arrays of seven rows, one after another: the periods of arrival, prediction and label, then
    segment, kind, count and credit."""

    closed: Array
    open: list[Array]
    first: int


class AgeSeries(Record):
    began: int | None
    excluded: list[tuple[int, int]]
    seen: Cases
    learned: Cases
    improvement: Improvement
    ids: list[tuple[int, str]]


class LateLabels(Record):
    since: int
    period: int
    by_age: bool
    due: int
    stage_end: int
    learned_to: int
    delays: list[list[int]]
    gaps: list[list[int]]
    last_labels: list[int]
    cases: AgeCounts
    predictions: AgeCounts
    by_field: AgeCounts
    series: list[tuple[int, AgeSeries]]
    untested: list[int]
    uses_given: bool
    audit_changed: bool


class SpikeState(Record, tag="spike"):
    began: int | None
    open_step: tuple[int, int] | None
    series: list[tuple[Key, SpikeSeries]]
    credit: list[tuple[int, TimeCredit]]
    segment_numbering: list[int | str]
    late: list[tuple[int, LateLabels]]  # by class id
