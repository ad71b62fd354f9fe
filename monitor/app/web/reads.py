"""What every route that shows data does: check access, take a snapshot, render it on a thread.

A route renders one answer at a time. Requests for the same answer that wait together share it, and
one whose clients have all gone is dropped. A request never joins a rendering that has begun, so it
sees every event that was acknowledged before it. An answer that proves large leaves its route's
turn to others, and waits for the one that all routes share.
"""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import msgspec
from prometheus_client.exposition import gzip_accepted
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse

from monitor.app.service.writer import Writer
from monitor.app.web.access import check_read, may_see_personal_data
from monitor.app.web.turns import SharedTurns
from monitor.config.schema import Config
from monitor.engine.snapshot import Snapshot
from monitor.errors import Refused, TooLarge
from monitor.outputs.privacy import without_personal_data
from monitor.store.history.reading import MOST_BYTES
from monitor.text import quoted

_GZIP = 31  # zlib's `wbits` for that format
_WORTH_COMPRESSING = 4096  # bytes
_PIECE = 1 << 20

SMALL_BYTES = 30_000_000

CSV, JSON = "text/csv; charset=utf-8", "application/json"
GZIPPED = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}

Subject = TypeVar("Subject")  # what a route renders, such as a snapshot


class Content(NamedTuple):
    """Holds what a route renders: a body in pieces, and its type."""

    media_type: str
    pieces: Iterable[bytes]
    size: int = 0  # about how many bytes they will be, if that depends on the request
    advice: str = ""  # on how to ask for less
    headers: Mapping[str, str] = {}


class _Answer(NamedTuple):
    """A rendered body is held compressed, so that it costs little while slow clients read it."""

    headers: dict[str, str]
    size: int  # before compression
    pieces: list[bytes]

    def response(self, request: Request) -> Response:
        headers = self.headers | {"Cache-Control": "no-store"}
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


class ReadRoute(Generic[Subject]):
    """Answers the requests of one route that shows data, one rendering at a time."""

    def __init__(
        self,
        writer: Writer,
        take: Callable[[Writer, Request, int], Awaitable[Subject]],
        render: Callable[[Subject, Request, Config], Content],
        check: Callable[[Request, Config], None] = check_read,
        is_urgent: bool = False,
    ) -> None:
        """`take` gets what is to be rendered, and may read so many bytes of history for it."""
        self._writer, self._take, self._render = writer, take, render
        self._check, self._is_urgent = check, is_urgent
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
        subject = await self._take(self._writer, request, most)
        return await run_in_threadpool(self._compressed, subject, request, rendering, most)

    def _compressed(
        self, subject: Subject, request: Request, rendering: _Rendering, most: int
    ) -> _Answer:
        pause = request.state.pause = request.app.state.turns.pauser()
        content = self._render(subject, request, self._writer.config)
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
        return _Answer({"Content-Type": content.media_type, **content.headers}, size, pieces)


async def present(writer: Writer, request: Request, most: int) -> Snapshot:
    return await asyncio.wrap_future(writer.snapshot())


async def in_range(
    writer: Writer, request: Request, most: int, defaults: Mapping[str, str] = {}
) -> Snapshot:
    """Takes the range or the periods that the request asks for, and else the present."""
    query = {**defaults, **{key: value for key, value in request.query_params.items() if value}}
    if not query.keys() & {"since", "until", "by"}:
        return await present(writer, request, most)
    read = await asyncio.wrap_future(writer.history(query))
    return await run_in_threadpool(lambda: read(most, request.app.state.turns.pauser()))


def check_given_once(request: Request) -> None:
    """Refuses a repeated parameter, since only its last value would be read."""
    for key in request.query_params:
        if len(request.query_params.getlist(key)) > 1:
            raise Refused(f"the parameter {quoted(key)} is repeated; give it once")


async def _disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


def as_seen_by(request: Request, snapshot: Snapshot, config: Config) -> Snapshot:
    return snapshot if may_see_personal_data(request, config) else without_personal_data(snapshot)


def takes_gzip(request: Request) -> bool:
    return gzip_accepted(request.headers.get("accept-encoding", ""))


def json_content(content: object) -> Content:
    return Content(JSON, [msgspec.json.encode(content)])


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type=JSON)
