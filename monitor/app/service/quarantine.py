"""Rejects a batch that raised an unforeseen error, so that its source can go on."""

import logging
import sqlite3
from dataclasses import replace

import msgspec
import polars as pl

from monitor.app.cluster.results import WorkerResults
from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.inputs.sources.base import Delivery

log = logging.getLogger(__name__)


def is_unforeseen(error: BaseException) -> bool:
    """Trouble with the store is no fault of a batch."""
    if isinstance(error, sqlite3.DatabaseError | msgspec.DecodeError | MonitorError):
        return False
    return isinstance(error, Exception | pl.exceptions.PanicException)


def quarantine(delivery: Delivery, error: BaseException) -> Delivery:
    """The delivery with every row rejected. Its positions stay, so its source goes on."""
    batch, message = Batch(), f"its batch raised {type(error).__name__}; the log has the details"
    batch.rejections.extend(delivery.batch.rejections)
    for events in delivery.batch.events:
        batch.rejections.add_rows(
            events.line, events.line.argsort(), "internal_error", lambda _: message
        )
    lines = [int(line) for events in delivery.batch.events for line in events.line[[0, -1]]] or [0]
    if isinstance(delivery, WorkerResults):
        rows = sum(sum(result.rows.values()) for result in delivery.results)
        batch.rejections.counts["internal_error"] += rows
        delivery = replace(delivery, results=[])
    log.error(
        "quarantined a batch after an unforeseen error, from %s line %s to %s line %s",
        *delivery.place_of(min(lines)),
        *delivery.place_of(max(lines)),
        exc_info=error,
    )
    return replace(delivery, batch=batch)
