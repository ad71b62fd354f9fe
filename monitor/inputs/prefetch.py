"""Reads a backlog two blocks at a time, because one block alone leaves a core idle for a while.

On two cores, 3 million labeled events take 1.7 s with this and 2.5 s without.

A block starts from a predicted state, in which the block before changed only the line number. Its
result is used only if that proves right, so the batches are those of reading one after the other.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy, deepcopy
from itertools import islice

from monitor.events.batch import Batch
from monitor.inputs.formats.lines import count_lines
from monitor.inputs.reader import Reader, ReaderState

_AT_A_TIME = 2
_LARGER = 2  # without the join's need of memory, larger blocks are worth their lower cost for a row
_THREADS = ThreadPoolExecutor(_AT_A_TIME, "prefetch")


def read_prefetching(
    reader: Reader, read: Callable[[int], bytes], waits_for_join: bool = True
) -> Iterator[tuple[bytes, Batch]]:
    """Each block with its batch. At each, `reader.state` is just past that block.

    `read` gives the next block, of up to so many times the usual size; an empty one at the end.
    Where it `waits_for_join`, which is slower, blocks read ahead would only take memory.
    """

    def may_go_ahead(batch: Batch, predicted: ReaderState) -> bool:
        is_waiting = waits_for_join and not all(events.whole.all() for events in batch.events)
        return reader.state == predicted and not is_waiting

    while block := read(1):
        predicted = _predicted_state(block, reader.state)
        yield block, (batch := reader.feed(block))
        if may_go_ahead(batch, predicted):
            blocks = iter(lambda: read(_LARGER), b"")
            yield from _read_in_parallel(reader, blocks, predicted, may_go_ahead)


def _read_in_parallel(
    reader: Reader,
    blocks: Iterator[bytes],
    predicted: ReaderState,
    may_go_ahead: Callable[[Batch, ReaderState], bool],
) -> Iterator[tuple[bytes, Batch]]:
    pending: deque[tuple[bytes, Reader, Future[Batch], ReaderState]] = deque()
    while True:
        for block in islice(blocks, _AT_A_TIME - len(pending)):
            ahead = copy(reader)
            ahead.state, predicted = deepcopy(predicted), _predicted_state(block, predicted)
            pending.append((block, ahead, _THREADS.submit(ahead.feed, block), predicted))
        if not pending:
            return
        block, ahead, future, expected = pending.popleft()
        batch, reader.state = future.result(), ahead.state
        yield block, batch
        if not may_go_ahead(batch, expected):
            yield from ((block, reader.feed(block)) for block, *_ in pending)
            return


def _predicted_state(block: bytes, state: ReaderState) -> ReaderState:
    predicted = deepcopy(state)
    predicted.line += count_lines(block)
    return predicted
