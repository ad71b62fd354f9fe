"""One partition of the join: a batch and the partition's state to a result.

Nothing here may read a clock or remember anything outside the state: a replay must give the same
results, on any worker.
"""

from collections import Counter
from dataclasses import dataclass, replace

from monitor.app.cluster.batches import limit_to_one_id
from monitor.app.cluster.join_store import KeyValues, WorkerJoinStore
from monitor.app.cluster.records import InputMessage, MessageBatch, PartitionState
from monitor.app.cluster.results import WorkerResult, model_columns
from monitor.config.monitoring import Monitoring
from monitor.config.schema import Config, SourceSettings
from monitor.engine import intake
from monitor.engine.commands import Ingest
from monitor.events.batch import ANY_MODEL
from monitor.events.feed import FeedCounts
from monitor.inputs.inferred import InferredFormat
from monitor.inputs.mapping import FieldMapping, mapping_of
from monitor.inputs.sources.kafka.messages import decode_messages, partition_name
from monitor.times import SECOND

_STATE_KEY = b"head"


@dataclass(frozen=True)
class _IntakeContext:
    """Stands in for the engine, which intake expects and a worker lacks."""

    monitoring: Monitoring
    now: int
    models: set[str]


class JoinPartition:
    """Joins a batch against a partition's state, and makes the result for `serve`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._mappings = {
            topic: mapping_of(config, source)
            for source in config.sources
            for topic in (source.kafka.topics if source.kafka else ())
        }

    def mapping_of(self, topic: str) -> FieldMapping:
        """A topic that has since left the config is read with the default settings."""
        return self._mappings.get(topic) or mapping_of(self._config, SourceSettings())

    def process(
        self, batch: MessageBatch, origin: str, offset: int, store: KeyValues
    ) -> WorkerResult | None:
        if stored := store.get_many([_STATE_KEY])[0]:
            state = PartitionState.decode(stored, f"the state of {origin}")
        else:
            state = PartitionState(batch.now // SECOND, 0, 0, offset=-1, last_seen={}, pending={})
        if offset <= state.offset and batch.now <= state.now:
            return None  # the state was not rolled back, and is only saved after its results
        # Each batch gets a time of its own, by which `serve` knows its result.
        state.offset, state.now = offset, max(batch.now, state.now + 1)
        state.watermark = max(state.watermark, batch.watermark)
        ids, monitoring = WorkerJoinStore(store, state.next_second), self._config.monitoring
        models = {*monitoring.models, *state.pending} - {ANY_MODEL}
        context, rows = _IntakeContext(monitoring, state.now, models), dict[str, int]()
        command: Ingest | None
        if messages := _take_unseen(batch, state):
            values, topic = [message.value for message in messages], batch.topic
            read = decode_messages(values, self.mapping_of(topic), InferredFormat())
            limit_to_one_id(read)
            command = intake.located(
                intake.arriving(
                    read, topic, state.now, self._config.max_future, context, ids, state.watermark
                ),
                lambda at: (partition_name(topic, messages[at].partition), messages[at].offset),
            )
            rows = {events.model: len(events) for events in read.events}
        else:
            command = intake.expiring(state.now, context, ids, state.watermark)
        result = self._result(command, origin, rows, state) if command else None
        state.next_second = ids.next_second
        store.update({_STATE_KEY: state.encode()})
        return result

    def _result(
        self, command: Ingest, origin: str, rows: dict[str, int], state: PartitionState
    ) -> WorkerResult:
        feed: FeedCounts = Counter()
        for (model, counter, detail), count in command.feed.items():
            waiting = state.pending.setdefault(model, {})
            if counter == "pending":
                waiting[detail] = waiting.get(detail, 0) + count
            else:
                feed[model, counter, detail] = count
        pending: FeedCounts = Counter()
        for model, waiting in state.pending.items():
            pending.update({(model, "pending", side): count for side, count in waiting.items()})
        settings_of = self._config.monitoring.settings_of
        columns = {model: model_columns(settings_of(model)) for model in state.pending}
        return WorkerResult(origin, replace(command, feed=feed), columns, pending, rows)


def _take_unseen(batch: MessageBatch, state: PartitionState) -> list[InputMessage]:
    """An old offset with a newer timestamp than any before is of a recreated topic."""
    unseen = []
    for message in batch.messages:
        last_seen = state.last_seen.setdefault(batch.topic, {})
        offset, newest = last_seen.get(message.partition, (-1, message.timestamp))
        if message.offset > offset or message.timestamp > newest:
            last_seen[message.partition] = message.offset, max(message.timestamp, newest)
            unseen.append(message)
    return unseen
