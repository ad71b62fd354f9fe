"""What every route that shows data does: check access, take a snapshot, render it on a thread.

A route renders one answer at a time. Requests for the same answer that wait together share it, and
one whose clients have all gone is dropped. A request never joins a rendering that has begun, so it
sees every event that was acknowledged before it. An answer that proves large leaves its route's
turn to others, and waits for the one that all routes share.
"""

import asyncio
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from prometheus_client.exposition import gzip_accepted
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from monitor.app.service.writer import Writer
from monitor.app.web.access import check_read, may_see_personal_data
from monitor.app.web.parameters import check_given_once
from monitor.app.web.turns import SharedTurns
from monitor.config.schema import Config
from monitor.engine.snapshot import Snapshot
from monitor.errors import TooLarge
from monitor.outputs.privacy import without_personal_data
from monitor.store.history.reading import MOST_BYTES

_GZIP = 31  # zlib's `wbits` for that format
_WORTH_COMPRESSING = 4096  # bytes
_PIECE = 1 << 20

SMALL_BYTES = 30_000_000

GZIPPED = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}


class Content(NamedTuple):
    """Holds what a route renders: a body in pieces, and its type."""

    media_type: str
    pieces: Iterable[bytes]
    size: int = 0  # about how many bytes they will be, if that depends on the request
    advice: str = ""  # on how to ask for less


Render = Callable[[Snapshot, Request], Content]


class _Answer(NamedTuple):
    """A rendered body is held compressed, so that it costs little while slow clients read it."""

    media_type: str
    size: int  # before compression
    pieces: list[bytes]

    def response(self, request: Request) -> Response:
        headers = {"Content-Type": self.media_type, "Cache-Control": "no-store"}
        pieces: Iterable[bytes] = self.pieces
        if self.size > _WORTH_COMPRESSING and takes_gzip(request):
            headers |= GZIPPED
        else:
            pieces = map(zlib.decompressobj(_GZIP).decompress, pieces)
        if self.size < _PIECE:
            return Response(b"".join(pieces), headers=headers)
        return StreamingResponse(pieces, headers=headers)


@dataclass
class _Rendering:
    """Tracks an answer that is on its way, and the number of clients that wait for it."""

    task: asyncio.Task[_Answer] = field(init=False)
    clients: int = 0


class ReadRoute:
    """Answers the requests of one route that shows data, one rendering at a time."""

    def __init__(
        self,
        writer: Writer,
        render: Render,
        keeps_snapshot: bool = False,
        has_history: bool = False,
        check: Callable[[Request, Config], None] = check_read,
        is_urgent: bool = False,
        defaults: Mapping[str, str] = {},
    ) -> None:
        """With `keeps_snapshot`, one snapshot answers all who ask for a while."""
        self._is_urgent, self._defaults = is_urgent, defaults
        self._has_history, self._check = has_history, check
        self._writer, self._render = writer, render
        self._keeps_snapshot = keeps_snapshot
        self._kept: list[Snapshot] = []
        self._turn = asyncio.Lock()
        self._waiting: dict[Hashable, _Rendering] = {}

    async def endpoint(self, request: Request) -> Response:
        self._check(request, self._writer.config)
        check_given_once(request)
        is_trusted = may_see_personal_data(request, self._writer.config)
        key = request.scope["query_string"], request.headers.get("accept"), is_trusted
        if not (rendering := self._waiting.get(key)):
            rendering = self._waiting[key] = _Rendering()
            rendering.task = asyncio.create_task(self._answer(key, rendering, request))
            # Marks the error as seen: with no client left, asyncio would log it.
            rendering.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        rendering.clients += 1
        gone = asyncio.create_task(_disconnected(request))
        try:
            await asyncio.wait([rendering.task, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            rendering.clients -= 1
            gone.cancel()
        if not rendering.task.done():
            raise ClientDisconnect
        return rendering.task.result().response(request)

    async def _answer(self, key: Hashable, rendering: _Rendering, request: Request) -> _Answer:
        shared: SharedTurns = request.app.state.turns
        with suppress(TooLarge):
            async with self._turn:
                del self._waiting[key]
                with shared.urgently() if self._is_urgent else nullcontext():
                    return await self._rendered(rendering, request, SMALL_BYTES)
        async with shared.large_turn:
            return await self._rendered(rendering, request, MOST_BYTES)

    async def _rendered(self, rendering: _Rendering, request: Request, most: int) -> _Answer:
        if not rendering.clients:
            raise ClientDisconnect
        snapshot = await self._snapshot(request, most)
        return await run_in_threadpool(self._compressed, snapshot, request, rendering, most)

    async def _snapshot(self, request: Request, most: int) -> Snapshot:
        given = request.query_params
        query = {**given, **{key: given.get(key) or value for key, value in self._defaults.items()}}
        if self._has_history and any(map(query.get, ("since", "until", "by"))):
            read = await asyncio.wrap_future(self._writer.history(dict(query)))
            return await run_in_threadpool(lambda: read(most, request.app.state.turns.pauser()))
        if self._keeps_snapshot:
            return await self._kept_snapshot()
        return await asyncio.wrap_future(self._writer.snapshot())

    async def _kept_snapshot(self) -> Snapshot:
        if self._kept:
            return self._kept[0]
        began = time.monotonic()
        snapshot = await asyncio.wrap_future(self._writer.snapshot())
        self._kept.append(snapshot)  # for 1 to 10 s: about a tenth of the writer's time at most
        seconds = min(max(10 * (time.monotonic() - began), 1), 10)
        asyncio.get_running_loop().call_later(seconds, self._kept.clear)
        return snapshot

    def _compressed(
        self, snapshot: Snapshot, request: Request, rendering: _Rendering, most: int
    ) -> _Answer:
        pause = request.state.pause = request.app.state.turns.pauser()
        content = self._render(snapshot, request)
        if content.size > most:
            problem = f"that would be about {content.size / 1e6:,.0f} MB"
            raise TooLarge(f"{problem}, and a read gives {most / 1e6:.0f} MB; {content.advice}")
        compressor, size, pieces = zlib.compressobj(1, wbits=_GZIP), 0, []
        pending = bytearray()
        for piece in content.pieces:
            if not rendering.clients:
                raise ClientDisconnect
            size += len(piece)
            pending += piece
            if len(pending) >= _PIECE:
                pieces.append(compressor.compress(pending) + compressor.flush(zlib.Z_SYNC_FLUSH))
                pending.clear()
            if not self._is_urgent:
                pause()
        pieces.append(compressor.compress(pending) + compressor.flush())
        return _Answer(content.media_type, size, pieces)


async def _disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def as_seen_by(request: Request, snapshot: Snapshot, config: Config) -> Snapshot:
    return snapshot if may_see_personal_data(request, config) else without_personal_data(snapshot)


def takes_gzip(request: Request) -> bool:
    return gzip_accepted(request.headers.get("accept-encoding", ""))


def json_content(content: object) -> Content:
    return Content("application/json", [msgspec.json.encode(content)])


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
