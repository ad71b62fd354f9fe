"""What every route that shows data does: check access, take a snapshot, render it on a thread."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from monitor.engine.snapshot import Snapshot
from monitor.service.writer import CannotSave, Writer
from monitor.web.access import check_read

_RENDERED_AT_ONCE = 2

Render = Callable[[Snapshot, Request], Response]


def reading(writer: Writer, render: Render) -> Callable[[Request], Awaitable[Response]]:
    turns = asyncio.Semaphore(_RENDERED_AT_ONCE)

    async def endpoint(request: Request) -> Response:
        check_read(request, writer.config)
        async with turns:
            try:
                snapshot = await asyncio.wrap_future(writer.snapshot())
            except CannotSave as error:
                raise HTTPException(503, str(error)) from None
            return await run_in_threadpool(render, snapshot, request)

    return endpoint


def json_response(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
