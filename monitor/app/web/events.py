"""Defines the routes that take events."""

import hashlib

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from monitor.app.service import durable
from monitor.app.service.writer import Writer
from monitor.app.web.access import check_kserve, check_write
from monitor.app.web.batcher import ACCEPTED, RequestBatcher, is_single
from monitor.app.web.inbox import Inbox
from monitor.app.web.reads import json_response
from monitor.inputs.servers import kserve
from monitor.outputs.parameters import check_known, option

_LONGEST_KEY = 255


def event_routes(writer: Writer) -> list[Route]:
    inbox = Inbox(writer)
    batcher, accepted = RequestBatcher(inbox), _reply(ACCEPTED)

    def check(request: Request) -> None:
        check_write(request, writer.config)
        if request.scope["query_string"]:  # most have none, and parsing it would slow them
            check_known(request.query_params)

    async def post_events(request: Request) -> Response:
        check(request)
        body = await inbox.admit(request)
        try:
            key = _idempotency_key(request, body)
            if key is None and is_single(body) and inbox.is_one_row(body):
                receipt = await batcher.count(body)
                return accepted if receipt is ACCEPTED else _reply(receipt)
            return _reply(await inbox.count(body, key))
        finally:
            inbox.release(len(body))

    async def post_retractions(request: Request) -> Response:
        check(request)
        body = await inbox.admit(request)
        try:
            key = _idempotency_key(request, body, "retractions\n")  # no header holds a line feed
            receipt = await inbox.count(body, key, retracts=True)
            return _reply(receipt, matched=receipt.accepted - receipt.unmatched)
        finally:
            inbox.release(len(body))

    async def post_kserve(request: Request) -> Response:
        check_kserve(request, writer.config)
        check_known(request.query_params, "id", "token")
        id_from = option(request.query_params, "id", "header", "body")
        if "ce-type" not in request.headers:
            raise HTTPException(400, "this takes KServe's logger events, which have a `ce-type`")
        body = await inbox.admit(request)
        try:
            if not kserve.holds_predictions(request.headers):
                return _reply(durable.Receipt(0, 0, []))
            envelope = kserve.Envelope(request.headers, id_is_in_body=id_from == "body")
            return _reply(await inbox.count(body, envelope=envelope))
        finally:
            inbox.release(len(body))

    return [
        Route("/api/v1/events", post_events, methods=["POST"]),
        Route("/api/v1/retractions", post_retractions, methods=["POST"]),
        Route("/api/v1/kserve", post_kserve, methods=["POST"]),
    ]


def _idempotency_key(
    request: Request, body: bytes, scope: str = ""
) -> durable.IdempotencyKey | None:
    """`scope` keeps the keys of different routes apart."""
    key = request.headers.get("idempotency-key")
    if key and len(key) > _LONGEST_KEY:
        raise HTTPException(400, f"an Idempotency-Key is at most {_LONGEST_KEY} characters")
    return durable.IdempotencyKey(scope + key, hashlib.sha256(body).digest()) if key else None


def _reply(receipt: durable.Receipt, **more: int) -> Response:
    errors = [error._asdict() for error in receipt.errors]
    content = {"accepted": receipt.accepted, "rejected": receipt.rejected, "errors": errors} | more
    status = 400 if receipt.rejected and not receipt.accepted else 200
    return json_response(content, status)
