"""Defines the routes that accept a new normal, or forget something."""

import asyncio
from collections.abc import Callable
from urllib.parse import unquote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from monitor.app.service.writer import Writer
from monitor.app.web.access import check_write
from monitor.app.web.reads import check_given_once, json_response
from monitor.engine.driver import Driver
from monitor.errors import NotFound, Refused
from monitor.outputs.parameters import check_known
from monitor.text import quoted

_MODELS = "/api/v1/models/"


def change_routes(writer: Writer) -> list[Route]:
    async def check(request: Request, *known: str) -> None:
        """Checks access, and refuses any filter that would be ignored and so widen the change."""
        check_write(request, writer.config)
        check_known(request.query_params, *known)
        check_given_once(request)
        for key in (key for key, value in request.query_params.items() if not value):
            raise HTTPException(400, f"the parameter {quoted(key)} is empty; leave it out for all")
        async for piece in request.stream():
            if piece.strip() not in (b"", b"{}"):
                raise HTTPException(
                    400, "this route reads no body; say in its address what is meant"
                )

    async def change(work: Callable[[Driver], None]) -> Response:
        try:
            marks = await asyncio.wrap_future(writer.change(work))
        except Refused as error:
            raise HTTPException(404 if isinstance(error, NotFound) else 409, str(error)) from None
        return json_response({"done": [mark.text for mark in marks]})

    async def accept(request: Request) -> Response:
        await check(request, *(keys := ("model", "class", "segment")))
        rule, where = request.path_params["name"], [*map(request.query_params.get, keys)]
        return await change(lambda driver: driver.accept(rule, *where))

    async def forget(request: Request) -> Response:
        await check(request)
        # The path as it was sent, where a slash in a name is still %2F.
        path = request.scope["raw_path"].decode(errors="replace").partition(_MODELS)[2]
        model, has_segment, rest = path.partition("/segments/")
        model, (field, _, segment) = unquote(model), map(unquote, rest.partition("/"))
        if has_segment:
            return await change(lambda driver: driver.forget_segment(model, field, segment))
        return await change(lambda driver: driver.forget(model))

    async def end_grace(request: Request) -> Response:
        await check(request)
        notes = await asyncio.wrap_future(writer.end_grace())
        return json_response({"done": notes or ["nothing waits to be deleted"]})

    return [
        Route("/api/v1/past-limits", end_grace, methods=["DELETE"]),
        Route("/api/v1/alerts/{name:path}/accept", accept, methods=["POST"]),
        Route(_MODELS + "{rest:path}", forget, methods=["DELETE"]),
    ]
