"""Reads the body of a request as a batch."""

import io
import re

import numpy as np

from monitor.errors import MonitorError
from monitor.events.batch import Batch
from monitor.inputs.compression import blocks_of, codec_of, decompressed
from monitor.inputs.failures import rejecting_on_error
from monitor.inputs.files import is_binary_format
from monitor.inputs.limits import LARGEST_BODY
from monitor.inputs.mapping import FieldMapping
from monitor.inputs.reader import Reader
from monitor.inputs.servers import kserve
from monitor.text import fold


class BodyTooLarge(MonitorError):
    """A body is past the limit on its size."""


def read_body(body: bytes, mapping: FieldMapping, envelope: kserve.Envelope | None = None) -> Batch:
    """Events in any text format or, with its envelope, one event of KServe's logger."""
    blocks, batch = _blocks_of(body, mapping), Batch()
    if envelope is not None:
        with rejecting_on_error(batch, lambda: np.array([1])) as part:
            part.extend(kserve.read_response(envelope, b"".join(blocks), mapping))
        return batch
    if mapping.retracts and blocks and _is_bare_list(blocks[0], mapping):
        blocks[0] = mapping.names_in_any_model("id")[0].encode() + b"\n" + blocks[0]
    reader = Reader(mapping, room=LARGEST_BODY)
    for number, block in enumerate(blocks, 1):
        batch.extend(reader.feed(block, final=number == len(blocks)))
    return batch


def _is_bare_list(text: bytes, mapping: FieldMapping) -> bool:
    """Whether the text is a list of ids, one to a line, with no header."""
    first = text.lstrip().partition(b"\n")[0].decode("utf-8-sig", "replace")
    is_header = fold(first).strip('"') in map(fold, mapping.names_in_any_model("id"))
    return not (is_header or re.search(rb"[,;\t|{\0]", text[:4096]))


def _blocks_of(body: bytes, mapping: FieldMapping) -> list[bytes]:
    if is_binary_format(body, mapping):  # what they unpack to is not bounded by the body
        raise MonitorError("this format is read from files only; send JSON Lines or CSV")
    if (codec := codec_of(body)) not in (None, "gzip"):  # the others can ask for much memory
        raise MonitorError(f"this is compressed with {codec}; use gzip, or `{codec} -dc` first")
    blocks: list[bytes] = []
    for block in blocks_of(decompressed(io.BytesIO(body), body)):
        blocks.append(block)
        if sum(map(len, blocks)) > LARGEST_BODY:
            raise BodyTooLarge(f"a body is at most {LARGEST_BODY >> 20} MiB once decompressed")
    return blocks
