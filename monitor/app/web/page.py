"""Serves the live page. Only its data is guarded: the page must load, to ask for the token."""

import gzip
import json
import shlex
from collections import deque
from functools import cache
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from monitor.app.service.writer import Writer
from monitor.app.web.access import may_see_personal_data, sign_in
from monitor.app.web.reads import GZIPPED, Content, ReadRoute, as_seen_by, json_content, takes_gzip
from monitor.config.schema import Config, SourceSettings
from monitor.engine.snapshot import Snapshot
from monitor.inputs.mapping import mapping_of
from monitor.outputs.page import chart_library, live_page
from monitor.outputs.page.data import live_data

_SNAPSHOTS_KEPT = 4  # the last that were read, for pages that are paused
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'self'",  # the rest of the policy is in the page
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def page_routes(writer: Writer) -> list[Route]:
    shown: deque[Snapshot] = deque(maxlen=_SNAPSHOTS_KEPT)

    def data(snapshot: Snapshot, request: Request) -> Content:
        query, config = request.query_params, writer.config
        if paused_at := query.get("at"):
            if not (kept := next((old for old in shown if str(old.now) == paused_at), None)):
                return json_content({"is_gone": True})
            snapshot = kept
        if not snapshot.range:
            others = [old for old in shown if old is not snapshot]
            shown.clear()
            shown.extend([*others, snapshot])
        return json_content(
            live_data(as_seen_by(request, snapshot, config), query)
            | {
                "first_event": _first_event(config, query.get("model")),
                "may_sign_in": not may_see_personal_data(request, config),
                "not_ready": writer.not_ready,
                "has_history": bool(config.state_dir and config.history),
                "model_names": sorted(config.monitoring.models_in_use.copy()),
            }
        )

    reading = ReadRoute(writer, data, keeps_snapshot=True, has_history=True)
    return [
        Route("/", _page),
        Route("/sign-in", lambda request: sign_in(request, writer.config), methods=["POST"]),
        Route("/page/plotly.js", _library),
        Route("/page/data", reading.endpoint),
    ]


def _page(request: Request) -> Response:
    return HTMLResponse(live_page(), headers=_PAGE_HEADERS)


def _library(request: Request) -> Response:
    headers = {"Cache-Control": "max-age=31536000, immutable"}  # the address holds its version
    if takes_gzip(request):
        return Response(_packed_library(), 200, headers | GZIPPED, "text/javascript")
    return Response(chart_library(), 200, headers, "text/javascript")


@cache
def _packed_library() -> bytes:
    return gzip.compress(chart_library().encode(), compresslevel=6)


def _first_event(config: Config, model: str | None) -> str:
    """The arguments with which curl sends an event that this config accepts."""
    model = model or config.unnamed_model
    settings, event = config.settings_of(model), dict[str, Any]()
    answer: Any = settings.classes[0] if settings.classes else settings.positive or 1
    values: dict[str, Any] = {"prediction": answer} if settings.classes else {"score": 0.91}
    values = {"prediction": (answer := settings.tags[:1])} if settings.tags else values
    values |= {"label": answer} | ({} if model == config.unnamed_model else {"model": model})
    values |= {"prediction": answer} if settings.score_of == "prediction" else {}
    mapping = mapping_of(config, SourceSettings())
    for role, value in values.items():
        *parents, key = next(iter(mapping.names(role, settings)), role).split(".")
        holder = event
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    token = '-H "Authorization: Bearer $TOKEN" ' if config.auth.token else ""
    return f"{token}-H 'Content-Type: application/json' -d {shlex.quote(json.dumps(event))}"
