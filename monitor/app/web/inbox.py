"""Takes request bodies to the writer, and bounds how many are on their way."""

import asyncio
from dataclasses import replace
from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from monitor.app.service import durable
from monitor.app.service.writer import ConfigChanged, Writer
from monitor.config.schema import Config, SourceSettings
from monitor.inputs.bodies import BodyTooLarge, read_body
from monitor.inputs.formats.container_logs import is_container_log
from monitor.inputs.formats.documents import holds_rows
from monitor.inputs.limits import LARGEST_BODY
from monitor.inputs.mapping import FieldMapping, mapping_of
from monitor.inputs.servers import sagemaker
from monitor.inputs.servers.kserve import Envelope
from monitor.inputs.sources.base import Delivery

MOST_REQUESTS = 2048
MOST_BYTES = 4 * LARGEST_BODY
SLOWEST_BODY_SECONDS = 120

_DECODED_AT_ONCE = 2  # bounds the memory that decoding takes
_ANY_FORMAT = SourceSettings(format="auto")
_JSON_LINES = SourceSettings(format="jsonl", encoding="utf-8")


class Inbox:
    """Reads, decodes and submits the bodies of the requests that bring events."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._decoders = asyncio.Semaphore(_DECODED_AT_ONCE)
        self._requests = self._bytes = 0
        self._mappings: dict[bool, tuple[Config, FieldMapping]] = {}

    async def admit(self, request: Request) -> bytes:
        """The request's body. It takes up room in the queue until `release` is called."""
        if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
            raise _too_large()
        pieces, size = [], 0
        self._requests += 1
        try:
            async with asyncio.timeout(SLOWEST_BODY_SECONDS):
                async for piece in request.stream():
                    pieces.append(piece)
                    size, self._bytes = size + len(piece), self._bytes + len(piece)
                    if size > LARGEST_BODY:
                        raise _too_large()
                    if self._requests > MOST_REQUESTS or self._bytes > MOST_BYTES:
                        problem = "the queue is full; nothing of this request was counted"
                        raise HTTPException(429, problem, {"Retry-After": "1"})
        except BaseException as error:
            self.release(size)
            if isinstance(error, TimeoutError):
                raise HTTPException(408, "the body took too long to arrive") from None
            raise
        return b"".join(pieces)

    def release(self, size: int) -> None:
        self._requests, self._bytes = self._requests - 1, self._bytes - size

    async def count(
        self,
        body: bytes,
        request: durable.IdempotencyKey | None = None,
        *,
        envelope: Envelope | None = None,
        is_batched: bool = False,
        retracts: bool = False,
    ) -> durable.Receipt:
        """Decode and count. Returns once the events are stored.

        `is_batched` says that the body is a few lines of JSON in UTF-8, too short to need a thread.
        """
        try:
            while True:
                config = self._writer.config
                mapping = self._mapping(config, is_batched)
                mapping = replace(mapping, retracts=True) if retracts else mapping
                decode = partial(read_body, body, mapping, envelope)
                if is_batched:
                    batch = decode()
                else:
                    async with self._decoders:
                        batch = await run_in_threadpool(decode)
                stored = self._writer.submit(Delivery("HTTP", batch), config.monitoring, request)
                try:
                    return await asyncio.wrap_future(stored)
                except ConfigChanged:
                    continue
        except BodyTooLarge as error:
            raise HTTPException(413, str(error)) from None
        except durable.KeyReused:
            raise HTTPException(422, "this Idempotency-Key was used for another body") from None

    def is_one_row(self, line: bytes) -> bool:
        mapping = self._mapping(self._writer.config, is_batched=True)
        if mapping.source.records or sagemaker.is_record(line):
            return False
        return not (is_container_log(line, mapping) or holds_rows(line, mapping))

    def _mapping(self, config: Config, is_batched: bool) -> FieldMapping:
        """Kept until a reload, so that its lists of names are worked out once."""
        known = self._mappings.get(is_batched)
        if known is None or known[0] is not config:
            source = _JSON_LINES if is_batched else _ANY_FORMAT
            known = self._mappings[is_batched] = config, mapping_of(config, source)
        return known[1]


def _too_large() -> HTTPException:
    return HTTPException(413, f"a body is at most {LARGEST_BODY >> 20} MiB; send several")
