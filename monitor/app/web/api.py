"""Defines the routes under /api/v1 that show data: status, curves, cases, report and audit."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from starlette.requests import Request
from starlette.routing import Route

from monitor.app.service.durable import JoinView
from monitor.app.service.writer import Writer
from monitor.app.web.access import check_read_of_cases
from monitor.app.web.reads import (
    CSV,
    JSON,
    Content,
    ReadRoute,
    as_seen_by,
    in_range,
    json_content,
    present,
)
from monitor.config.models import VERSION
from monitor.config.schema import Config
from monitor.counts.calendar import ALL_TIME, Calendar
from monitor.engine.snapshot import Snapshot
from monitor.errors import NotFound, Refused
from monitor.figures.audit.sample import audits_of
from monitor.inputs.limits import MOST_AUDITED
from monitor.join.entries import Entries
from monitor.outputs.audit import audit_csv, audit_json, audit_summary, rows_to_label
from monitor.outputs.cases import chosen_cases
from monitor.outputs.curves import curves_of, selected
from monitor.outputs.parameters import check_known, one_of, option
from monitor.outputs.periodic.contents import Origin
from monitor.outputs.periodic.document import periodic_html
from monitor.outputs.periodic.table import BYTES_OF_A_ROW, periodic_csv, rows_in
from monitor.outputs.status import status_json, status_size
from monitor.store.history.query import range_of
from monitor.text import listed, quoted

_OF_THE_STATUS = {"model", "window", "segments", "since", "until", "by"}
_BYTES_OF_A_CASE = 250
_USUAL_AUDIT = "500"  # cases


def api_routes(writer: Writer) -> list[Route]:
    by_month = partial(in_range, defaults={"by": "month", "since": "1970-01"})
    endpoints = {
        "status": ReadRoute(writer, in_range, _status).endpoint,
        "curves": ReadRoute(writer, in_range, _curves).endpoint,
        "cases": ReadRoute(writer, present, _cases, check_read_of_cases).endpoint,
        "report": ReadRoute(writer, by_month, _report).endpoint,
        "audit": ReadRoute(writer, _join_view, _audit, check_read_of_cases).endpoint,
    }
    return [Route(f"/api/v1/{name}", endpoint) for name, endpoint in endpoints.items()]


def _status(snapshot: Snapshot, request: Request, config: Config) -> Content:
    query = request.query_params
    if name := query.get("model"):
        model = snapshot.models[one_of("model", name, snapshot.models)]
        snapshot = replace(snapshot, models={name: model})
    if window := query.get("window") or None:
        one_of("window", window, [w for m in snapshot.models.values() for w in m.overall.windows])
    if option(query, "segments", "true", "false") == "false":
        snapshot = snapshot.without_segments()
    ignored = sorted(query.keys() - _OF_THE_STATUS)
    more = {"ignored_parameters": ignored} if ignored else {}
    pieces = status_json(as_seen_by(request, snapshot, config), more, window)
    advice = "name a `model` or a `window`, ask for fewer periods, or add `segments=false`"
    return Content(JSON, pieces, status_size(snapshot, window), advice)


def _curves(snapshot: Snapshot, request: Request, config: Config) -> Content:
    return json_content(curves_of(selected(snapshot, request.query_params)))


def _cases(snapshot: Snapshot, request: Request, config: Config) -> Content:
    found = chosen_cases(snapshot, request.query_params)
    size, advice = found.total * _BYTES_OF_A_CASE, "name a `model`, a `limit` or a range"
    if option(request.query_params, "format", "json", "csv") == "csv":
        return Content(CSV, found.as_csv(), size, advice)
    return Content(JSON, found.as_json(), size, advice)


def _report(snapshot: Snapshot, request: Request, config: Config) -> Content:
    query = request.query_params
    check_known(query, "by", "since", "until", "model", "segment", "format")
    if name := query.get("model"):
        one_of("model", name, snapshot.models)
    if field := query.get("segment"):
        one_of("segment", field, [f for m in snapshot.models.values() for f in m.by_field])
        models = {name: m.without_segments((field, VERSION)) for name, m in snapshot.models.items()}
        snapshot = replace(snapshot, models=models)
    size = rows_in(snapshot) * BYTES_OF_A_ROW
    advice = "name a `model` or a `segment`, or fewer periods"
    if option(query, "format", "html", "csv") == "csv":
        return Content(CSV, periodic_csv(snapshot), size, advice)
    document = periodic_html(snapshot, Origin(config.monitoring, snapshot.now))
    return Content("text/html; charset=utf-8", document, size, advice)


async def _join_view(writer: Writer, request: Request, most: int) -> JoinView:
    if writer.config.workers:
        raise Refused("the ids wait in the workers; run `monitor report --audit` on an export")
    return await asyncio.wrap_future(writer.join_view())


def _audit(view: JoinView, request: Request, config: Config) -> Content:
    def entries() -> Iterator[Entries]:
        for rows in view.rows():
            request.state.pause()
            yield Entries.restored(rows)

    query = request.query_params
    check_known(query, "model", "size", "since", "until", "format")
    size, form = query.get("size") or _USUAL_AUDIT, option(query, "format", "csv", "json")
    if not (size.isdecimal() and len(size) < 10 and 1 <= int(size) <= MOST_AUDITED):
        raise Refused(f"`size` is a whole number from 1 to {MOST_AUDITED:,}")
    if not query.get("model") and len(view.models) > 1:
        raise Refused(f"add `model`, which is {listed(view.models, 5)}")
    model = one_of("model", query.get("model") or None, view.models)
    within = range_of(query, Calendar(view.monitoring.timezone), view.now)
    if not (audits := audits_of(entries, view.monitoring, int(size), within or ALL_TIME, model)):
        problem = f"no case{' of that range' * bool(within)} has an id and lacks a label"
        raise NotFound(f"{problem}, in model {quoted(model)}")
    if form == "json":
        return json_content(audit_json(audits[0]) | {"cases": [*rows_to_label(audits[0])]})
    return Content(CSV, [audit_csv(audits)], headers={"Audit-Summary": audit_summary(audits[0])})
