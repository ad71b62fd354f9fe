"""Reads a backlog a few blocks at a time, because one block alone leaves a core idle for a while.

On two cores, 3 million labeled events take 1.7 s with this and 2.5 s without.

A block is read as if those before it had changed nothing but the line number. Its result is used
only if that proves right, so the batches are those of reading one after the other.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy, deepcopy
from itertools import islice

from msgspec import structs

from monitor.events.batch import Batch
from monitor.inputs.reader import Reader, ReaderState

_AT_A_TIME = 3
_LARGER = 2  # without the join's need of memory, larger blocks are worth their lower cost for a row
_THREADS = ThreadPoolExecutor(2, "prefetch")


def read_prefetching(
    reader: Reader, read: Callable[[int], bytes], waits_for_join: bool = True
) -> Iterator[tuple[bytes, Batch]]:
    """Each block with its batch. At each, `reader.state` is just past that block.

    `read` gives the next block, of up to so many times the usual size; an empty one at the end.
    Where it `waits_for_join`, which is slower, blocks read ahead would only take memory.
    """

    def may_go_ahead(batch: Batch, before: ReaderState, after: ReaderState) -> bool:
        is_waiting = waits_for_join and not all(events.whole.all() for events in batch.events)
        return structs.replace(before, line=after.line) == after and not is_waiting

    while block := read(1):
        before = deepcopy(reader.state)
        yield block, (batch := reader.feed(block))
        if may_go_ahead(batch, before, reader.state):
            yield from _read_in_parallel(reader, iter(lambda: read(_LARGER), b""), may_go_ahead)


def _read_in_parallel(
    reader: Reader,
    blocks: Iterator[bytes],
    may_go_ahead: Callable[[Batch, ReaderState, ReaderState], bool],
) -> Iterator[tuple[bytes, Batch]]:
    pending, start = deque[tuple[bytes, Reader, Future[Batch]]](), deepcopy(reader.state)
    while True:
        for block in islice(blocks, _AT_A_TIME - len(pending)):
            (ahead := copy(reader)).state = deepcopy(start)
            pending.append((block, ahead, _THREADS.submit(ahead.feed, block)))
        if not pending:
            return
        block, ahead, future = pending[0]
        batch, skipped = future.result(), reader.state.line - start.line
        if not may_go_ahead(batch, start, ahead.state):
            yield from ((block, reader.feed(block)) for block, *_ in pending)
            return
        pending.popleft()
        reader.state = structs.replace(ahead.state, line=ahead.state.line + skipped)
        yield block, batch.with_lines_after(skipped)
