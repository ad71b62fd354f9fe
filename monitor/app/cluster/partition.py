"""One partition of the join: a batch and the partition's state to a result.

Nothing here may read a clock or remember anything outside the state: a replay must give the same
results, on any worker.
"""

from collections import Counter
from dataclasses import dataclass, replace

from monitor.app.cluster.batches import MessageBatch, limit_to_one_id
from monitor.app.cluster.join_store import KeyValues, WorkerJoinStore
from monitor.app.cluster.partition_state import PartitionState
from monitor.app.cluster.records import InputMessage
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
        """A batch may be of a topic that has since left the config."""
        return self._mappings.get(topic) or mapping_of(self._config, SourceSettings())

    def process(
        self, batch: MessageBatch, origin: str, offset: int, store: KeyValues
    ) -> WorkerResult | None:
        if stored := store.get_many([_STATE_KEY])[0]:
            state = PartitionState.decode(stored, f"the state of {origin}")
        else:
            state = PartitionState(next_second=batch.now // SECOND)
        if offset <= state.offset and batch.now <= state.now:
            return None  # the state was not rolled back, and is only saved after its results
        state.advance(batch, offset)
        ids, monitoring = WorkerJoinStore(store, state.next_second), self._config.monitoring
        models = {*monitoring.models, *state.pending} - {ANY_MODEL}
        context, rows = _IntakeContext(monitoring, state.now, models), Counter[str]()
        command: Ingest | None
        if messages := state.take_unseen(batch):
            command = self._ingest(batch.topic, messages, context, ids, state.watermark, rows)
        else:
            command = intake.expiring(state.now, context, ids, watermark=state.watermark)
        result = self._result(command, origin, rows, state) if command else None
        state.next_second = ids.next_second
        store.update({_STATE_KEY: state.encode()})
        return result

    def _ingest(
        self,
        topic: str,
        messages: list[InputMessage],
        context: _IntakeContext,
        ids: WorkerJoinStore,
        watermark: int,
        rows: Counter[str],
    ) -> Ingest:
        values = [message.value for message in messages]
        batch = decode_messages(values, self.mapping_of(topic), InferredFormat())
        limit_to_one_id(batch)
        command = intake.arriving(
            batch, topic, context.now, self._config.max_future, context, ids, watermark=watermark
        )
        rows.update({events.model: len(events) for events in batch.events})

        def locate(line: int) -> tuple[str, int]:
            return partition_name(topic, messages[line].partition), messages[line].offset

        return intake.located(command, locate)

    def _result(
        self, command: Ingest, origin: str, rows: Counter[str], state: PartitionState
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
        return WorkerResult(origin, replace(command, feed=feed), columns, pending, dict(rows))
