"""The checkpoint, and the commands of the journal, as stored."""

from typing import Any, Literal

from monitor.events.records import Array, Record
from monitor.store.records.alerts import AlertTransition, Rule
from monitor.store.records.estimates import Cohorts
from monitor.store.records.windows import Breakdown, RecentHistory, Segments

FeedCount = tuple[str, str, str, int | float]  # model, counter, detail and count
Observation = tuple[str, str, str, str, int]  # model, kind, group, value and count
RejectedRow = tuple[int, str, int, str, str]  # time, source, line, reason and message


class Outcomes(Record):
    model: str
    time: Array
    label: Array
    predicted: Array
    values: list[Array]
    segments: list[tuple[Array, list[str]]]  # for each field: codes, and the values they index
    ids: list[str | None]
    processed_at: Array
    sign: Array
    replaced: Array
    token: Array
    first_counted_at: Array
    labeled: Array
    predicted_at: Array
    prediction_counted_at: Array


class Cases(Record):
    chunks: list[tuple[list[str], Outcomes]]  # each with its segment fields
    dropped_through: int


class Model(Record):
    now: int  # it may be behind the engine until the next tick
    classes: list[str]
    events: int
    last_label: int | None
    last_seen: int
    cases: list[Cases]
    segments: dict[str, Segments]  # by field
    breakdowns: dict[str, Breakdown]  # by segment field; "" for the whole model
    cohorts: Cohorts | None  # None while every prediction has come with its label
    tags: "dict[str, Model]"
    recent: RecentHistory
    rules: dict[str, Rule]


class Comparison(Record):
    champion: str
    challenger: str
    since: int
    waiting: list[Array]  # chunks of outcomes that wait for the other model's
    only_right: tuple[list[str], list[str]]
    segments: dict[str, Segments]
    breakdowns: dict[str, Breakdown]
    rules: dict[str, Rule]


class Checkpoint(Record):
    config: dict[str, Any]  # with the keys of a config file
    now: int
    models: dict[str, Model]
    comparisons: list[Comparison]
    feed: list[FeedCount]
    observations: list[Observation]
    rejected: dict[str, int]
    recent_rejections: list[RejectedRow]
    transitions: list[AlertTransition]
    marks: list[tuple[int, str, str, str]]  # time, action, model and text


class Ingest(Record, tag="ingest"):
    now: int
    first_seen: dict[str, int]
    outcomes: list[Outcomes]
    unlabeled: list[Outcomes]
    feed: list[FeedCount]
    observations: list[Observation]
    rejected: dict[str, int]
    rejections: list[RejectedRow]


class Tick(Record, tag="tick"):
    now: int
    cause: Literal["time", "resume", "will_resume", "set_back", "end"]


class Configure(Record, tag="configure"):
    config: dict[str, Any]


class Forget(Record, tag="forget"):
    model: str
    cause: Literal["config", "request", "idle"]


class ForgetSegment(Record, tag="forget segment"):
    model: str
    field: str
    segment: str
    waiting: int


class Accept(Record, tag="accept"):
    model: str
    rule: str
    class_name: str | None
    segment: str | None


Command = Ingest | Tick | Configure | Forget | ForgetSegment | Accept
