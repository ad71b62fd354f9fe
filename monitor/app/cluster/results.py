"""What workers tell `monitor serve`: the messages of the results topic."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import msgspec

from monitor.config.models import ModelSettings
from monitor.engine.commands import Ingest, feed_rows, tagged
from monitor.errors import MonitorError
from monitor.events.columns.factor import Factor
from monitor.events.feed import FeedCounts
from monitor.events.outcomes import Outcomes
from monitor.events.records import Record
from monitor.inputs.sources.base import Delivery
from monitor.inputs.sources.kafka.messages import Message, place_of
from monitor.join.stored import classes_checksum
from monitor.store import codec

_VERSION = 3  # it adds feed counters and left-out cases, on which a reader of 2 would fail
_LARGEST_MESSAGE = 1 << 20  # bytes; one outcome alone may be larger


class ModelColumns(Record):
    """What a model's columns mean to a worker, whose config may be older or newer than ours."""

    classes: int
    numbers: list[str]
    segments: list[str]


def model_columns(settings: ModelSettings) -> ModelColumns:
    return ModelColumns(classes_checksum(settings), [*settings.numbers], settings.segment_columns)


@dataclass(frozen=True)
class WorkerResult:
    """A replay makes the same result again, with the same `origin`, `ingest.now` and `part`."""

    origin: str  # a partition of the join, on whose clock no two results have one time
    ingest: Ingest  # its feed leaves `pending` out
    columns: dict[str, ModelColumns]
    pending: FeedCounts  # all that waits in the partition: a monitor may join in at any time
    rows: dict[str, int] = field(default_factory=dict)  # taken, by model
    part: int = 0

    def messages(self) -> list[bytes]:
        if len(whole := self._encoded()) <= _LARGEST_MESSAGE:
            return [whole]
        now, ingest = self.ingest.now, self.ingest
        rest = [Ingest(now, unlabeled=[p]) for rows in ingest.unlabeled for p in _pieces(rows)]
        rest += [Ingest(now, [piece]) for rows in ingest.outcomes for piece in _pieces(rows)]
        parts = [replace(self, ingest=replace(ingest, outcomes=[], unlabeled=[]))]
        parts += [replace(self, ingest=piece, rows={}) for piece in rest]
        return [replace(result, part=part)._encoded() for part, result in enumerate(parts)]

    @classmethod
    def decoded(cls, value: bytes) -> Self:
        """A message is a list that starts with its version."""
        match codec.decode(value):
            case [1, str(), dict(), dict(), list(), dict(), int()]:
                raise MonitorError(
                    "a worker sent results of version 1, which are no longer read; run the "
                    "previous release of the workers and of `monitor serve` until `serve` has "
                    "caught up, then upgrade"
                )
            case [int(version), dict()] if version > _VERSION:
                raise MonitorError(
                    f"a worker sends results of version {version}; upgrade `monitor serve` first"
                )
            case [2 | 3, sent]:
                return codec.convert(sent, cls)
        raise msgspec.ValidationError("it is no result")

    def _encoded(self) -> bytes:
        plain = {"ingest": tagged(self.ingest), "pending": feed_rows(self.pending)}
        return codec.encode([_VERSION, vars(self) | plain])


def _pieces(outcomes: Outcomes) -> Iterator[Outcomes]:
    used_values = [Factor.of(factor.to_series()) for factor in outcomes.segments]
    outcomes = replace(outcomes, segments=used_values)
    middle = len(outcomes) // 2
    middle += bool(outcomes.sign[middle - 1] < 0)  # a retraction stays with its replacement
    if not 0 < middle < len(outcomes) or len(codec.encode(outcomes)) <= _LARGEST_MESSAGE:
        yield outcomes
    else:
        yield from _pieces(outcomes[:middle])
        yield from _pieces(outcomes[middle:])


@dataclass(frozen=True)
class WorkerResults(Delivery):
    """Delivers results. Its batch holds only the rejections of messages that are no results."""

    results: list[WorkerResult] = field(default_factory=list)


def unpack_results(messages: list[Message]) -> WorkerResults:
    found = WorkerResults("Kafka", locate=lambda line: place_of(messages[line]))
    for line, message in enumerate(messages):
        try:
            found.results.append(WorkerResult.decoded(message.value()))
        except (msgspec.DecodeError, TypeError, ValueError):
            problem = "no result of a worker of this version; is the topic shared?"
            found.batch.rejections.add(line, "malformed", problem)
    return found
