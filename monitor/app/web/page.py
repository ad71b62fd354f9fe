"""Serves the live page. Only its data is guarded: the page must load, to ask for the token."""

import asyncio
import gzip
import json
import shlex
import time
from functools import cache, partial
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from monitor.app.service.writer import Writer
from monitor.app.web.access import check_read_of_cases, may_see_personal_data, sign_in
from monitor.app.web.reads import (
    CSV,
    GZIPPED,
    Content,
    ReadRoute,
    as_seen_by,
    json_content,
    present,
    takes_gzip,
)
from monitor.config.schema import Config, SourceSettings
from monitor.counts.calendar import Period
from monitor.counts.model import labeled_differs
from monitor.engine.snapshot import Snapshot
from monitor.errors import NotFound, Refused
from monitor.inputs.mapping import mapping_of
from monitor.outputs.page import chart_library, live_page
from monitor.outputs.page.data import live_data
from monitor.outputs.page.selected import Selected, read_recent
from monitor.store.history.archive import history_grid
from monitor.store.history.reading import MOST_BYTES
from monitor.store.history.recent import recent_bounds
from monitor.times import NO_TIME, iso

_SNAPSHOTS_KEPT = 4  # the last that were read, for pages that are paused
_PAGE_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "frame-ancestors 'self'",  # the rest of the policy is in the page
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def page_routes(writer: Writer) -> list[Route]:
    def data(snapshot: Snapshot | None, request: Request, config: Config) -> Content:
        if not snapshot:
            return json_content({"is_gone": True})
        query, is_trusted = request.query_params, may_see_personal_data(request, config)
        seen, reader = as_seen_by(request, snapshot, config), partial(_read_range, writer, request)
        return json_content(
            live_data(seen, query, reader, is_trusted, request.state.pause)
            | {
                "first_event": _first_event(config, query.get("model")),
                "may_sign_in": not is_trusted,
                "not_ready": writer.not_ready,
            }
        )

    def cases(snapshot: Snapshot | None, request: Request, config: Config) -> Content:
        if not snapshot:
            raise NotFound("that moment is no longer kept; resume the page")
        selected = Selected(snapshot, request.query_params, partial(_read_range, writer, request))
        if not selected.wrong_cases:
            raise NotFound("this selection has no list of cases")
        return Content(CSV, selected.wrong_cases.kept.newest().as_csv())

    take = _PageSnapshots().take
    return [
        Route("/", _page),
        Route("/sign-in", lambda request: sign_in(request, writer.config), methods=["POST"]),
        Route("/page/plotly.js", _library),
        Route("/page/data", ReadRoute(writer, take, data).endpoint),
        Route("/page/cases.csv", ReadRoute(writer, take, cases, check_read_of_cases).endpoint),
    ]


class _PageSnapshots:
    """Gives all open pages one snapshot for a while, and a paused page the one that it shows."""

    def __init__(self) -> None:
        self._current: list[Snapshot] = []  # empty once it is out of date
        self._shown: dict[str, Snapshot] = {}  # by their time, in the order of their last use

    async def take(self, writer: Writer, request: Request, most: int) -> Snapshot | None:
        """Gives None if the snapshot of a paused page is no longer kept."""
        if paused_at := request.query_params.get("at"):
            snapshot = self._shown.get(paused_at)
        elif self._current:
            snapshot = self._current[-1]
        else:
            for model in (m for earlier in self._shown.values() for m in earlier.models.values()):
                for window in model.overall.windows:  # few are read again, so they keep no figures
                    model.release(window, with_overall=True)
            began = time.monotonic()
            self._current.append(snapshot := await present(writer, request, most))
            # Pages then take about a tenth of the writer's time at most.
            seconds = min(max(10 * (time.monotonic() - began), 1), 10)
            asyncio.get_running_loop().call_later(seconds, self._current.clear)
        if snapshot:
            self._shown.pop(key := str(snapshot.now), None)
            self._shown = dict([*self._shown.items(), (key, snapshot)][-_SNAPSHOTS_KEPT:])
        return snapshot


def _read_range(
    writer: Writer, request: Request, snapshot: Snapshot, name: str, asked: Period
) -> Snapshot:
    """Reads it from memory or from the history, whichever rounds it less."""
    model, config = snapshot.models.get(name), writer.config
    # Memory has no weights that came with labels, and no cases that were taken as negative.
    is_incomplete = model and model.estimator.development and labeled_differs(model.settings)
    if not (grid := config.state_dir and history_grid(config.monitoring)):
        if model and is_incomplete and model.settings.fields.weight:
            raise Refused("a range of weighted cases needs a `state_dir`, and `history` above 0")
        return read_recent(snapshot, name, asked)
    if model and not is_incomplete and (recent := recent_bounds(model, asked)).since <= asked.since:
        first, last = (grid.cell(time, snapshot.now) for time in (asked.since, asked.until - 1))
        if recent.until - recent.since < min(last.until, snapshot.now + 1) - first.since:
            return read_recent(snapshot, name, asked)
    since = iso(asked.since) if asked.since > NO_TIME else ""
    version = request.query_params.get("version", "")
    query = {"model": name, "version": version, "since": since, "until": iso(asked.until)}
    return as_seen_by(request, writer.history(query).result()(MOST_BYTES), config)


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
    model = model or next(iter(config.monitoring.models), config.unnamed_model)
    settings, event = config.settings_of(model), dict[str, Any]()
    answer: Any = settings.classes[0] if settings.classes else settings.positive or 1
    values: dict[str, Any] = {"prediction": answer} if settings.classes else {"score": 0.91}
    values = {"prediction": (answer := settings.tags[:1])} if settings.tags else values
    values |= {"label": answer} | ({} if model == config.unnamed_model else {"model": model})
    values |= {"prediction": answer} if settings.score_of == "prediction" else {}
    values |= {"weight": 1} if settings.fields.weight else {}
    mapping = mapping_of(config, SourceSettings())
    for role, value in values.items():
        *parents, key = next(iter(mapping.names(role, settings)), role).split(".")
        holder = event
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[key] = value
    token = '-H "Authorization: Bearer $TOKEN" ' if config.auth.token else ""
    return f"{token}-H 'Content-Type: application/json' -d {shlex.quote(json.dumps(event))}"
