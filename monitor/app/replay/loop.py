"""The replay loop, which `monitor report` and a backfill of `monitor serve` share."""

from collections.abc import Callable
from contextlib import closing

from monitor.app.replay.read_ahead import read_ahead
from monitor.app.replay.spool import Spool
from monitor.events.batch import Batch
from monitor.stats.metrics.river_matrix import river_metrics

Step = Callable[[], None]


def replay_spool(
    spool: Spool,
    prepare: Callable[[Batch], Step],
    on_progress: Callable[[float, int], None],
    arrival: int | None = None,
) -> None:
    """Apply each batch in the order of time, and tell the share that is done and the time.

    `prepare` gives the step that applies a batch. It runs on another thread, a batch ahead.
    river is imported while the first one is prepared.
    """

    def prepared(batch: Batch) -> tuple[int, int, Step]:
        return batch.accepted, max(int(e.time[-1]) for e in batch.events), prepare(batch)

    done = 0
    with closing(read_ahead(map(prepared, spool.batches(arrival)), river_metrics)) as steps:
        for rows, reached, step in steps:
            step()
            on_progress((done := done + rows) / spool.rows, reached)
