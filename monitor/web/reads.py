"""What every route that shows data does: check access, take a snapshot, render it on a thread."""

import asyncio
import gzip
from collections.abc import Awaitable, Callable

import msgspec
from prometheus_client.exposition import gzip_accepted
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from monitor.engine.snapshot import Snapshot
from monitor.service.writer import CannotSave, Writer
from monitor.web.access import check_read

_RENDERED_AT_ONCE = 2
_WORTH_COMPRESSING = 4096  # bytes

GZIPPED = {"Content-Encoding": "gzip", "Vary": "Accept-Encoding"}

Render = Callable[[Snapshot, Request], Response]


def reading(
    writer: Writer, render: Render, sharing: bool = False
) -> Callable[[Request], Awaitable[Response]]:
    """With `sharing`, one snapshot answers all who ask for a while, one by one."""
    turns = asyncio.Semaphore(1 if sharing else _RENDERED_AT_ONCE)
    shared: list[Snapshot] = []

    async def take() -> Snapshot:
        if shared:
            return shared[0]
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            snapshot = await asyncio.wrap_future(writer.snapshot())
        except CannotSave as error:
            raise HTTPException(503, str(error)) from None
        if sharing:  # for 1 to 10 seconds: about a tenth of the writer's time at most
            shared.append(snapshot)
            loop.call_later(min(max(10 * (loop.time() - began), 1), 10), shared.clear)
        return snapshot

    def respond(snapshot: Snapshot, request: Request) -> Response:
        response = render(snapshot, request)
        response.headers["Cache-Control"] = "no-store"
        if len(response.body) > _WORTH_COMPRESSING and takes_gzip(request):
            # Not Starlette's middleware: that would compress on the loop that takes events.
            response.body = gzip.compress(response.body, compresslevel=1)
            response.headers.update(GZIPPED | {"Content-Length": str(len(response.body))})
        return response

    async def endpoint(request: Request) -> Response:
        check_read(request, writer.config)
        async with turns:
            return await run_in_threadpool(respond, await take(), request)

    return endpoint


def takes_gzip(request: Request) -> bool:
    return gzip_accepted(request.headers.get("accept-encoding", ""))


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
