"""Serves the periodic report from the monitor's history."""

from dataclasses import replace

from starlette.requests import Request
from starlette.routing import Route

from monitor.app.service.writer import Writer
from monitor.app.web.parameters import check_parameters
from monitor.app.web.reads import Content, ReadRoute
from monitor.config.models import VERSION
from monitor.engine.snapshot import Snapshot
from monitor.outputs.curves import one_of
from monitor.outputs.periodic.contents import Origin
from monitor.outputs.periodic.document import periodic_html
from monitor.outputs.periodic.table import BYTES_OF_A_ROW, periodic_csv, rows_in

_ALL_OF_HISTORY = {"by": "month", "since": "1970-01"}


def periodic_route(writer: Writer) -> Route:
    def render(snapshot: Snapshot, request: Request) -> Content:
        check_parameters(request, "by", "since", "until", "model", "segment", "format")
        query, config = request.query_params, writer.config
        form = one_of("format", query.get("format") or "html", ["html", "csv"])
        if name := query.get("model"):
            one_of("model", name, snapshot.models)
        if field := query.get("segment"):
            fields = {field: 0 for model in snapshot.models.values() for field in model.by_field}
            kept = one_of("segment", field, fields), VERSION
            models = {name: m.without_segments(kept) for name, m in snapshot.models.items()}
            snapshot = replace(snapshot, models=models)
        cost = rows_in(snapshot) * BYTES_OF_A_ROW, "name a `model` or a `segment`, or fewer periods"
        if form == "csv":
            return Content("text/csv; charset=utf-8", periodic_csv(snapshot), *cost)
        document = periodic_html(snapshot, Origin(config.monitoring, snapshot.now))
        return Content("text/html; charset=utf-8", document, *cost)

    reading = ReadRoute(writer, render, has_history=True, defaults=_ALL_OF_HISTORY)
    return Route("/api/v1/report", reading.endpoint)
