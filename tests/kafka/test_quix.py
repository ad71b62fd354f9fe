from types import SimpleNamespace
from unittest.mock import Mock, call

import pytest
from quixstreams.checkpointing import Checkpoint
from quixstreams.state.rocksdb import RocksDBStorePartition

from monitor.app.cluster.quix import BulkState, WorkerApplication


def test_bulk_state_and_quix_streams_see_each_others_keys_saved_or_not(tmp_path):
    with RocksDBStorePartition(str(tmp_path / "0"), changelog_producer=Mock()) as partition:
        with partition.begin() as transaction:
            own = transaction.as_state(b"j")
            for key in (b"kept", b"changed", b"deleted"):
                own.set(key, 1)
        keys, values = (
            [b"kept", b"changed", b"deleted", b"new", b"absent"],
            [b"1", b"2", None, b"3", None],
        )
        with partition.begin() as transaction:
            bulk = BulkState(own := transaction.as_state(b"j"))
            bulk.update({b"changed": b"2", b"deleted": None, b"new": b"3"})
            assert bulk.get_many(keys) == [*map(own.get_bytes, keys)] == values
        bulk = BulkState(own := partition.begin().as_state(b"j"))
        assert bulk.get_many(keys) == [*map(own.get_bytes, keys)] == values


@pytest.mark.parametrize(("messages", "is_passed_on"), [(9_999, False), (10_000, True)])
def test_a_burst_is_passed_on_as_soon_as_no_more_messages_come(messages, is_passed_on):
    def message(offset):
        parts = {"error": None, "topic": "labels", "partition": 0, "offset": offset, "value": b"{}"}
        methods = {name: lambda value=value: value for name, value in parts.items()}
        return SimpleNamespace(**methods, timestamp=lambda: (1, 0))

    waiting, app, sink = map(message, range(messages)), Mock(), Mock(add=lambda *_: None)
    app._consumer._consumer.poll = lambda _: next(waiting, None)
    app._processing_context.checkpoint = Checkpoint(3600, Mock(), Mock(), Mock(), Mock(), Mock())
    WorkerApplication.send_straight_to(app, sink, ["labels"])
    for _ in range(messages // 1000 + 1):
        app._processing_context.commit_checkpoint.assert_not_called()
        app._consumer.poll_row(0.1, False)
    commits = app._processing_context.commit_checkpoint.mock_calls
    assert commits == [call(force=True)] * is_passed_on
