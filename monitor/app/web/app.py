"""Assembles the HTTP routes of `monitor serve`, and turns refusals into answers."""

from dataclasses import replace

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
from monitor.app.web.access import check_read_of_cases
from monitor.app.web.audit import AuditRoute
from monitor.app.web.changes import change_routes
from monitor.app.web.duration import RequestDuration
from monitor.app.web.events import event_routes
from monitor.app.web.page import page_routes
from monitor.app.web.parameters import check_parameters
from monitor.app.web.periodic import periodic_route
from monitor.app.web.reads import (
    Content,
    ReadRoute,
    as_seen_by,
    json_content,
    json_response,
)
from monitor.app.web.turns import SharedTurns
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError, NotFound, Refused
from monitor.outputs.cases import chosen_cases
from monitor.outputs.curves import curves_of, one_of, selected
from monitor.outputs.prometheus.collector import Exporter
from monitor.outputs.status import status_json, status_size
from monitor.text import quoted

_REFUSALS = HTTPException, ClientDisconnect, MonitorError, CannotSave
_OF_THE_STATUS = {"model", "window", "segments", "since", "until", "by"}
_BYTES_OF_A_CASE = 250


def create_app(service: Service) -> ASGIApp:
    writer, exporter = service.writer, Exporter(lambda: service.config.page_url)

    def metrics(snapshot: Snapshot, request: Request) -> Content:
        check_parameters(request)
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        limit = writer.config.max_series
        return Content(media_type, exporter.text(snapshot, limit, encode, service.registry))

    def status(snapshot: Snapshot, request: Request) -> Content:
        query, more = request.query_params, {}
        if name := query.get("model"):
            one = snapshot.models[one_of("model", name, snapshot.models)]
            snapshot = replace(snapshot, models={name: one})
        if window := query.get("window") or None:
            one_of(
                "window",
                window,
                {w: 0 for m in snapshot.models.values() for w in m.overall.windows},
            )
        if (segments := query.get("segments") or "true") not in ("true", "false"):
            raise Refused(f"`segments` is true or false, not {quoted(segments)}")
        snapshot = snapshot if segments == "true" else snapshot.without_segments()
        if ignored := sorted(query.keys() - _OF_THE_STATUS):
            more = {"ignored_parameters": ignored}
        return Content(
            "application/json",
            status_json(as_seen_by(request, snapshot, writer.config), more, window),
            status_size(snapshot, window),
            "name a `model` or a `window`, ask for fewer periods, or add `segments=false`",
        )

    def curves(snapshot: Snapshot, request: Request) -> Content:
        return json_content(curves_of(selected(snapshot, request.query_params)))

    def cases(snapshot: Snapshot, request: Request) -> Content:
        found = chosen_cases(snapshot, request.query_params)
        is_csv = request.query_params.get("format") == "csv"
        return Content(
            "text/csv; charset=utf-8" if is_csv else "application/json",
            found.pieces(is_csv),
            found.total * _BYTES_OF_A_CASE,
            "name a `model`, a `limit` or a range",
        )

    async def healthy(request: Request) -> Response:
        return PlainTextResponse("healthy\n")

    async def ready(request: Request) -> Response:
        problem = writer.not_ready
        return PlainTextResponse(f"{problem or 'ready'}\n", 503 if problem else 200)

    timed = Middleware(RequestDuration, service.scrape_duration)
    routes = [
        *event_routes(writer),
        Route("/metrics", ReadRoute(writer, metrics, is_urgent=True).endpoint, middleware=[timed]),
        Route("/api/v1/status", ReadRoute(writer, status, has_history=True).endpoint),
        Route("/api/v1/curves", ReadRoute(writer, curves, has_history=True).endpoint),
        Route("/api/v1/cases", ReadRoute(writer, cases, check=check_read_of_cases).endpoint),
        periodic_route(writer),
        Route("/api/v1/audit", AuditRoute(writer).endpoint),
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
