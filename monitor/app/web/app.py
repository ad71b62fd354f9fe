"""All routes."""

from dataclasses import replace

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from monitor.app.service.service import Service
from monitor.app.service.writer import CannotSave
from monitor.app.web.access import check_read_of_cases
from monitor.app.web.changes import change_routes
from monitor.app.web.events import event_routes
from monitor.app.web.pacing import Pacing
from monitor.app.web.page import page_routes
from monitor.app.web.reads import Content, Reading, json_content, json_response
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError, NotFound
from monitor.outputs.cases import as_csv, cases_of
from monitor.outputs.curves import curves_of, one_of, selected
from monitor.outputs.prometheus.collector import Exporter
from monitor.outputs.status import status_json

_REFUSALS = HTTPException, ClientDisconnect, MonitorError, CannotSave


def create_app(service: Service) -> ASGIApp:
    writer, exporter = service.writer, Exporter(lambda: service.config.page_url)
    # Scrapes have a pacing of their own, so that no other reader makes them wait.
    scrapes, others = (Pacing(lambda: service.is_behind) for _ in range(2))

    def metrics(snapshot: Snapshot, request: Request) -> Content:
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        limit = writer.config.max_series
        return Content(media_type, exporter.text(snapshot, limit, encode, service.registry))

    def status(snapshot: Snapshot, request: Request) -> Content:
        query, more = request.query_params, {}
        if name := query.get("model"):
            one = snapshot.models[one_of("model", name, snapshot.models)]
            snapshot = replace(snapshot, models={name: one})
        if ignored := sorted(query.keys() - {"model", "since", "until", "by"}):
            more = {"ignored_parameters": ignored}
        return Content("application/json", status_json(snapshot, more))

    def curves(snapshot: Snapshot, request: Request) -> Content:
        return json_content(curves_of(selected(snapshot, request.query_params)))

    def cases(snapshot: Snapshot, request: Request) -> Content:
        found = cases_of(snapshot, request.query_params)
        if request.query_params.get("format") == "csv":
            return Content("text/csv; charset=utf-8", as_csv(found))
        return json_content(found)

    async def healthy(request: Request) -> Response:
        return PlainTextResponse("healthy\n")

    async def ready(request: Request) -> Response:
        problem = writer.not_ready
        return PlainTextResponse(f"{problem or 'ready'}\n", 503 if problem else 200)

    routes = [
        *event_routes(writer),
        Route(
            "/metrics", Reading(writer, metrics, scrapes, duration=service.scrape_duration).endpoint
        ),
        Route("/api/v1/status", Reading(writer, status, others, has_history=True).endpoint),
        Route("/api/v1/curves", Reading(writer, curves, others, has_history=True).endpoint),
        Route("/api/v1/cases", Reading(writer, cases, others, check=check_read_of_cases).endpoint),
        *change_routes(writer),
        *page_routes(writer, others),
        Route("/-/healthy", healthy),
        Route("/-/ready", ready),
    ]
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(_REFUSALS, _refusal))
    return _with_direct_post(app, routes[0])


def _with_direct_post(app: ASGIApp, route: Route) -> ASGIApp:
    """For the route of events, since Starlette's layers cost more than a single event does."""

    async def direct(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or scope["path"] != route.path:
            await app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            response = await route.endpoint(request)
        except _REFUSALS as error:
            response = await _refusal(request, error)
        await response(scope, receive, send)

    return direct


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
