"""Assembles the HTTP routes of `monitor serve`, and turns refusals into answers."""

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from monitor.app.service.service import Service
from monitor.app.service.writer import CannotSave
from monitor.app.web.api import api_routes
from monitor.app.web.changes import change_routes
from monitor.app.web.duration import RequestDuration
from monitor.app.web.events import event_routes
from monitor.app.web.page import page_routes
from monitor.app.web.reads import Content, ReadRoute, json_response, present
from monitor.app.web.turns import SharedTurns
from monitor.config.schema import Config
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError, NotFound
from monitor.outputs.parameters import check_known
from monitor.outputs.prometheus.collector import Exporter

_REFUSALS = HTTPException, ClientDisconnect, MonitorError, CannotSave


def create_app(service: Service) -> ASGIApp:
    writer, exporter = service.writer, Exporter(lambda: service.config.page_url)

    def metrics(snapshot: Snapshot, request: Request, config: Config) -> Content:
        check_known(request.query_params)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        text = exporter.text(snapshot, config.max_series, encode, service.registry)
        return Content(media_type, text)

    async def healthy(request: Request) -> Response:
        return PlainTextResponse("healthy\n")

    async def ready(request: Request) -> Response:
        problem = writer.not_ready
        return PlainTextResponse(f"{problem or 'ready'}\n", 503 if problem else 200)

    scrapes = ReadRoute(writer, present, metrics, is_urgent=True)
    timed = Middleware(RequestDuration, service.scrape_duration)
    routes = [
        *event_routes(writer),
        Route("/metrics", scrapes.endpoint, middleware=[timed]),
        *api_routes(writer),
        *change_routes(writer),
        *page_routes(writer),
        Route("/-/healthy", healthy),
        Route("/-/ready", ready),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(_REFUSALS, _refusal))
    app.state.turns = SharedTurns()
    return app


async def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, CannotSave):
        error = HTTPException(503, str(error), {"Retry-After": "5"})
    elif isinstance(error, MonitorError):
        error = HTTPException(404 if isinstance(error, NotFound) else 400, str(error))
    if not isinstance(error, HTTPException):
        return Response(status_code=400)  # nobody is left to read it
    response = json_response({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response
