"""Answers /api/v1/audit from the join's runs, on a thread and one request at a time."""

import asyncio
from collections.abc import Iterator, Mapping

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from monitor.app.service.durable import JoinView
from monitor.app.service.writer import Writer
from monitor.app.web.access import check_read_of_cases
from monitor.app.web.parameters import check_given_once, check_parameters
from monitor.app.web.reads import json_response
from monitor.app.web.turns import SharedTurns
from monitor.counts.calendar import Calendar, Period
from monitor.errors import NotFound, Refused
from monitor.figures.audit.sample import audits_of
from monitor.inputs.limits import MOST_AUDITED
from monitor.join.entries import Entries
from monitor.outputs.audit import audit_csv, audit_json, audit_summary, rows_to_label
from monitor.outputs.curves import one_of
from monitor.store.history.query import Query
from monitor.text import listed, quoted
from monitor.times import NEVER, NO_TIME

_USUAL_SIZE = "500"


class AuditRoute:
    """It shows ids, so it needs the token as the wrong cases do."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._turn = writer, asyncio.Lock()

    async def endpoint(self, request: Request) -> Response:
        check_read_of_cases(request, self._writer.config)
        check_given_once(request)
        check_parameters(request, "model", "size", "since", "until", "format")
        if self._writer.config.workers:
            raise Refused("the ids wait in the workers; run `monitor report --audit` on an export")
        query = {key: value for key, value in request.query_params.items() if value}
        async with self._turn:
            if await request.is_disconnected():
                raise ClientDisconnect
            view = await asyncio.wrap_future(self._writer.join_view())
            response = await run_in_threadpool(_answer, view, query, request.app.state.turns)
        response.headers["Cache-Control"] = "no-store"
        return response


def _answer(view: JoinView, query: Mapping[str, str], turns: SharedTurns) -> Response:
    pause = turns.pauser()

    def entries() -> Iterator[Entries]:
        for rows in view.rows():
            pause()
            yield Entries.restored(rows)

    size, form = query.get("size", _USUAL_SIZE), query.get("format", "csv")
    if not (size.isdecimal() and len(size) < 10 and 1 <= int(size) <= MOST_AUDITED):
        raise Refused(f"`size` is a whole number from 1 to {MOST_AUDITED:,}")
    if form not in ("csv", "json"):
        raise Refused(f"`format` is csv or json, not {quoted(form)}")
    if "model" not in query and len(view.models) > 1:
        raise Refused(f"add `model`, which is {listed(view.models, 5)}")
    model = one_of("model", query.get("model"), view.models)
    asked = Query.of(query, Calendar(view.monitoring.timezone), view.now)
    within = (asked and asked.range) or Period(NO_TIME, NEVER)
    audits = audits_of(entries, view.monitoring, int(size), within, model)
    if not audits:
        problem = f"no case{' of that range' * bool(asked)} has an id and lacks a label"
        raise NotFound(f"{problem}, in model {quoted(model)}")
    if form == "json":
        return json_response(audit_json(audits[0]) | {"cases": [*rows_to_label(audits[0])]})
    headers = {"Audit-Summary": audit_summary(audits[0])}
    return Response(audit_csv(audits), headers=headers, media_type="text/csv; charset=utf-8")
