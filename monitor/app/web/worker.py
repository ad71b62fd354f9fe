"""Serves a worker's probes and metrics."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from monitor.app.cluster.health import IN_GROUP, REGISTRY
from monitor.app.web.access import check_read
from monitor.app.web.listening import listener_on, server_settings
from monitor.config.schema import Config
from monitor.config.values import Address


@contextmanager
def serving_health(config: Config, address: Address) -> Iterator[Address]:
    """Serve on a thread while the block runs, and give the address that was bound."""

    async def metrics(request: Request) -> Response:
        check_read(request, config)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(REGISTRY), headers={"Content-Type": media_type})

    async def ready(request: Request) -> Response:
        if IN_GROUP.is_set():
            return PlainTextResponse("ready\n")
        return PlainTextResponse("not in its group; the log says why\n", 503)

    routes = [
        Route("/metrics", metrics),
        Route("/-/healthy", PlainTextResponse("healthy\n")),
        Route("/-/ready", ready),
    ]
    server = uvicorn.Server(server_settings(Starlette(routes=routes)))
    listener = listener_on(address)
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield Address(address.host, listener.getsockname()[1])
    finally:  # uvloop crashes the process if it still runs when the interpreter ends
        server.should_exit = True
        thread.join()
