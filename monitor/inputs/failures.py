"""An unforeseen error costs the block of rows that met it, and nothing else."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from monitor.events.batch import Batch
from monitor.stats.arrays import Ints
from monitor.text import counted

log = logging.getLogger(__name__)

UNFORESEEN = (Exception, pl.exceptions.PanicException)  # polars' panic is a BaseException


@contextmanager
def rejecting_on_error(batch: Batch, lines: Callable[[], Ints]) -> Iterator[Batch]:
    """Gives a batch to fill, which is added to `batch`. After an error, `lines` are rejected."""
    try:
        yield (part := Batch())
    except UNFORESEEN as error:
        reject_after(error, batch, lines())
    else:
        batch.extend(part)


def reject_after(error: BaseException, batch: Batch, lines: Ints) -> None:
    log.error("set aside a block of %s", counted(len(lines), "row"), exc_info=error)
    message = f"set aside with its block after an internal error ({type(error).__name__})"
    batch.rejections.add_rows(lines, np.arange(len(lines)), "internal_error", message)
