import numpy as np
import pytest

from monitor.counts import queue as module
from monitor.counts.queue import Queue

ROW = np.dtype([("key", "<i4"), ("token", "<i8")])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(module, "_SMALLEST_CHUNK", 4)
    monkeypatch.setattr(module, "_LARGEST_CHUNK", 64)


@pytest.mark.parametrize("limit", [3, 100, 2000])
def test_it_behaves_as_a_list(limit):
    random, queue, held = np.random.default_rng(limit), Queue(), []
    for step in range(300):
        keys = step * 200 + np.arange(min(random.choice([0, 1, 5, 150]), limit))
        # Many tokens share a hash, and some rows have none.
        rows = [(key, (key << 32 | key % 50) * (key % 7 > 0)) for key in keys.tolist()]
        queue, dropped = queue.pushed(np.array(rows, ROW), limit)
        left, held = (held + rows)[:-limit], (held + rows)[-limit:]
        tokens = [1, *(token for _, token in held if token and random.random() < 0.005)]
        queue, retracted = queue.without(np.array(tokens))
        retracted = [each["key"] for each in retracted]
        left += [row for row in held if row[1] in tokens]
        held = [row for row in held if row[1] not in tokens]
        assert [key for keys in dropped + retracted for key in keys] == [key for key, _ in left]
        assert (queue.size, queue.column("key").tolist()) == (len(held), [key for key, _ in held])


@pytest.mark.parametrize("at_a_time", [1, 4096])
def test_a_retraction_reads_one_chunk_of_few(at_a_time, monkeypatch):
    queue, read, isin = Queue(), [], np.isin
    for rows in np.array([(n, n + 1) for n in range(4096)], ROW).reshape(-1, at_a_time):
        queue, _ = queue.pushed(rows, 4096)
    queue, _ = queue.without(np.array([1]))
    monkeypatch.setattr(
        np, "isin", lambda rows, tokens: read.append(len(rows)) or isin(rows, tokens)
    )
    after, (gone,) = queue.without(np.array([2000]))
    assert gone["key"].tolist() == [1999]
    assert sum(read) <= 64 and len(queue.chunks) <= 128
    assert len(set(after.chunks) - set(queue.chunks)) == 1
