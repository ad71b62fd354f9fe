"""The replay loop, which `monitor report` and a backfill of `monitor serve` share."""

from collections.abc import Callable
from contextlib import closing

from monitor.app.replay.read_ahead import read_ahead
from monitor.app.replay.spool import Spool
from monitor.events.batch import Batch


def replay_spool(
    spool: Spool,
    apply: Callable[[Batch], None],
    on_progress: Callable[[float, int], None],
    arrival: int | None = None,
) -> None:
    """Apply each batch in the order of time, and tell the share that is done and the time."""
    done = 0
    with closing(read_ahead(spool.batches(arrival))) as batches:
        for batch in batches:
            done += batch.accepted
            reached = max(int(events.time[-1]) for events in batch.events)
            apply(batch)
            on_progress(done / spool.rows, reached)
