import asyncio
import gzip
import itertools
import threading
from concurrent.futures import Future
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
from starlette.requests import ClientDisconnect, Request

from monitor.app.web import turns
from monitor.app.web.reads import SMALL_BYTES, Content, ReadRoute, present
from monitor.app.web.turns import SharedTurns
from monitor.config.schema import Config
from monitor.errors import TooLarge

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Route:
    """Each snapshot is a future that the test completes."""

    def __init__(self, render=lambda snapshot, request: [snapshot + request.scope["query_string"]]):
        self.snapshots = asyncio.Queue()
        writer = SimpleNamespace(config=Config(), snapshot=self._snapshot)
        self._app = SimpleNamespace(state=SimpleNamespace(turns=SharedTurns()))

        def content(snapshot, request, config):
            size = int(request.query_params.get("size", 0))
            return Content("text/plain", render(snapshot, request), size, "ask for less")

        self._reading = ReadRoute(writer, present, content)

    def _snapshot(self):
        self.snapshots.put_nowait(future := Future())
        return future

    def get(self, query=b"", headers=()):
        messages = asyncio.Queue()
        scope = {"type": "http", "query_string": query, "headers": headers, "app": self._app}
        answer = asyncio.create_task(self._reading.endpoint(Request(scope, messages.get)))

        async def leave():
            messages.put_nowait({"type": "http.disconnect"})
            with pytest.raises(ClientDisconnect):
                await answer

        return SimpleNamespace(answer=answer, leave=leave)

    async def complete(self, *snapshots):
        for snapshot in snapshots:
            (await asyncio.wait_for(self.snapshots.get(), 10)).set_result(snapshot)


async def test_those_who_wait_share_a_rendering_that_begins_after_they_came():
    route = Route()
    first = route.get()
    begun = await route.snapshots.get()
    same, other, leaving = [route.get() for _ in range(5)], route.get(b"?"), route.get()
    await leaving.leave()
    begun.set_result(b"1")
    await route.complete(b"2", b"3")
    bodies = [(await each.answer).body for each in (first, *same, other)]
    assert bodies == [b"1", *[b"2"] * 5, b"3?"]
    assert route.snapshots.empty()


async def test_large_answers_take_turns_and_hold_up_no_small_one():
    may_go_on = threading.Event()

    def render(snapshot, request):
        yield snapshot
        assert not request.query_params or may_go_on.wait(10)

    route, large = Route(render), b"size=%d" % (SMALL_BYTES + 1)
    first = route.get(large)
    await route.complete(b"too large for the route's turn", b"first")
    second = route.get(large)
    await route.complete(b"likewise")
    small = route.get()
    await route.complete(b"small")
    assert (await small.answer).body == b"small"
    assert route.snapshots.empty() and not first.answer.done()
    may_go_on.set()
    await route.complete(b"second")
    assert [(await each.answer).body for each in (first, second)] == [b"first", b"second"]

    refused = route.get(b"size=2000000000")
    await route.complete(b"", b"")
    with pytest.raises(TooLarge, match="about 2,000 MB, and a read gives 250 MB; ask for less"):
        await refused.answer


async def test_a_long_read_pauses_by_the_length_of_its_steps_while_a_scrape_renders(monkeypatch):
    used, pauses = [0], []

    class Event(threading.Event):
        def wait(self, seconds):
            pauses.extend([] if self.is_set() else [(used[0], round(seconds, 6))])

    monkeypatch.setattr(turns, "time", SimpleNamespace(thread_time=lambda: used[0]))
    monkeypatch.setattr(turns, "threading", SimpleNamespace(Lock=threading.Lock, Event=Event))

    def render(snapshot, request):
        for used[0], is_scraped in (0.1, True), (1, False), (1.2, True), (1.21, True), (3.2, True):
            with request.app.state.turns.urgently() if is_scraped else nullcontext():
                yield snapshot

    route = Route(render)
    read = route.get()
    await route.complete(b".")
    assert ((await read.answer).body, pauses) == (b".....", [(1.2, 1), (3.2, 10)])


async def test_nothing_is_rendered_for_clients_that_have_gone():
    route = Route()
    route.get()
    begun = await route.snapshots.get()
    for number in range(5):
        await route.get(b"%d" % number).leave()
    last = route.get(b"?")
    begun.set_result(b"1")
    await route.complete(b"2")
    assert (await last.answer).body == b"2?"


async def test_a_rendering_stops_when_its_last_client_goes():
    began = threading.Event()

    def render(snapshot, request):
        began.set()
        return itertools.repeat(b"") if snapshot == "endless" else [b"done"]

    route = Route(render)
    first = route.get()
    await route.complete("endless")
    await asyncio.to_thread(began.wait)
    await first.leave()
    second = route.get()
    await route.complete("short")
    assert (await second.answer).body == b"done"


async def test_a_large_answer_is_streamed_to_each_client_as_it_asked():
    pieces = [b"%d\n" % number * 50_000 for number in range(30)]
    route = Route(lambda *_: pieces)
    clients = route.get(), route.get(headers=[(b"accept-encoding", b"gzip")])
    await route.complete(None)
    plain, packed = [await each.answer for each in clients]
    plain_pieces = [piece async for piece in plain.body_iterator]
    assert b"".join(plain_pieces) == b"".join(pieces)
    assert max(map(len, plain_pieces)) < sum(map(len, pieces)) / 2
    assert gzip.decompress(b"".join([piece async for piece in packed.body_iterator])) == b"".join(
        pieces
    )
    assert (plain.headers.get("content-encoding"), packed.headers["content-encoding"]) == (
        None,
        "gzip",
    )
