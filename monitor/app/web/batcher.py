"""Requests of one event each are counted together, since a batch costs no more than one event."""

import asyncio

from monitor.app.service.durable import Receipt
from monitor.app.web.inbox import Inbox
from monitor.events.rejections import MOST_EXAMPLES
from monitor.inputs.formats.jsonl import SAMPLED_BYTES

_TURNS_FROM_ANSWER_TO_REQUEST = 3  # of the event loop
ACCEPTED = Receipt(1, 0, [])


def is_single(body: bytes) -> bool:
    """Whether it is one short line of JSON in UTF-8."""
    if len(body) >= SAMPLED_BYTES:
        return False
    line = body.rstrip()
    is_one_line = line.startswith(b"{") and b"\n" not in line and b"\r" not in line
    return is_one_line and "\ufffd" not in line.decode(errors="replace")


class RequestBatcher:
    """Joins waiting requests into one batch, and gives each the receipt for its line."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox
        self._waiting: list[tuple[bytes, asyncio.Future[Receipt]]] = []
        self._worker: asyncio.Task[None] | None = None

    async def count(self, body: bytes) -> Receipt:
        future: asyncio.Future[Receipt] = asyncio.get_running_loop().create_future()
        self._waiting.append((body.rstrip() + b"\n", future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        return await future

    async def _work(self) -> None:
        while self._waiting:
            await self._gather()
            # Few enough that each line's keys are looked at, and each rejection is an example.
            size = taken = 0
            for line, _ in self._waiting[:MOST_EXAMPLES]:
                size += len(line)
                taken += size <= SAMPLED_BYTES
            requests, self._waiting = self._waiting[:taken], self._waiting[taken:]
            await self._count_together(requests)

    async def _gather(self) -> None:
        """Let the senders that were just answered join in, as long as more keep coming."""
        known = 0
        while known < len(self._waiting) < MOST_EXAMPLES:
            known = len(self._waiting)
            for _ in range(_TURNS_FROM_ANSWER_TO_REQUEST):
                await asyncio.sleep(0)

    async def _count_together(self, requests: list[tuple[bytes, asyncio.Future[Receipt]]]) -> None:
        try:
            receipt = await self._inbox.count(
                b"".join(line for line, _ in requests), is_batched=True
            )
        except Exception as error:
            for _, future in requests:
                if not future.done():
                    future.set_exception(error)
            return
        refused = {error.line: Receipt(0, 1, [error._replace(line=1)]) for error in receipt.errors}
        for line, (_, future) in enumerate(requests, 1):
            if not future.done():
                future.set_result(refused.get(line, ACCEPTED))
