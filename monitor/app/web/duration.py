"""Measures how long the clients of a route wait."""

import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Receive, Scope, Send


class RequestDuration:
    """ASGI middleware that times each request until its last byte is sent or its client goes."""

    def __init__(self, app: ASGIApp, histogram: Histogram) -> None:
        self._app, self._histogram = app, histogram

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()
        try:
            await self._app(scope, receive, send)
        finally:
            self._histogram.observe(time.monotonic() - began)
