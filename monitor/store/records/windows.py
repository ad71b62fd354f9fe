"""Windows, as stored."""

from monitor.events.records import Array, Columns, Record

Summaries = dict[str, Columns]  # by the name of their kind


class TimeWindow(Record, tag="time"):
    since: int
    oldest_bucket: int
    buckets: list[tuple[int, list[Summaries]]]


class CountWindow(Record, tag="count"):
    # By segment, chunks of rows with the fields "key", "time", "token" and the summaries' inputs.
    rows: list[tuple[int, list[Array]]]


class AllTimeWindow(Record, tag="all"):
    since: int
    parts: list[Summaries]
    trend_shift: int
    trend: list[tuple[int, int, Columns]]  # each with the times of its first and last outcome


Window = TimeWindow | CountWindow | AllTimeWindow


class PeriodBuckets(Record):
    since: int
    buckets: list[tuple[int, int, list[Summaries]]]  # each with its start and end


class RecentHistory(Record):
    incidents: list[tuple[int, int]]
    normal_since: int


class Segments(Record):
    cap: int
    names: list[str]
    admitted_at: list[int]
    last_seen: list[int]
    removed_at: int


class Breakdown(Record):
    since: int
    features_since: dict[str, int]
    counted: Columns
    retracted: Columns
    windows: dict[str, Window]  # by definition: "all", "50" or "60000000us"
    by_period: dict[str, PeriodBuckets]


class HistoryRow(Record):
    segments: list[str]
    summaries: dict[str, bytes]  # by name: the columns as MessagePack, compressed by zlib
