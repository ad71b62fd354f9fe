"""Writes the exposition text in pieces, so that all of it is never in memory.

prometheus-client writes every header, name and label set. For segments it writes each line once,
with an empty `segment`, and that line is then repeated with each segment and its value.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from monitor.outputs.prometheus.segments import SegmentFamily
from monitor.stats.arrays import Floats

Encoder = Callable[[Collector], bytes]

_HEADER_LINES = 2  # HELP and TYPE
_SEGMENT = ',segment="'  # no label's value holds this, since its quotes are escaped


@dataclass
class _Given(Collector):
    """Hands ready families to one of prometheus-client's encoders."""

    families: list[Family]

    def collect(self) -> list[Family]:
        return self.families


class TextWriter:
    """Writes one family at a time, in the format of the encoder that it is given."""

    def __init__(self, encode: Encoder) -> None:
        self._encode = encode
        self._end = encode(_Given([]))  # OpenMetrics ends in a line of its own

    def family(self, family: Family) -> bytes:
        return self._encode(_Given([family])).removesuffix(self._end)

    def segment_family(self, family: SegmentFamily) -> Iterator[bytes]:
        yield self.family(family.family_of([]))
        for block in family.blocks:
            blank = family.family_of((labels | {"segment": ""}, 0) for labels in block.labels)
            lines = self.family(blank).decode().split("\n")[_HEADER_LINES:-1]
            segments = _escaped(tuple(block.segments))
            for line, values in zip(lines, block.values, strict=True):
                if len(known := np.flatnonzero(~np.isnan(values))):
                    before, _, after = line.removesuffix("0.0").partition(_SEGMENT)
                    pieces = [before + _SEGMENT, "", after, "", "\n"] * len(known)
                    pieces[1::5], pieces[3::5] = segments[known].tolist(), _written(values[known])
                    yield "".join(pieces).encode()


@lru_cache(1)
def _escaped(values: tuple[str, ...]) -> NDArray[np.object_]:
    escaped = [
        value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") for value in values
    ]
    return np.array(escaped, object)


def _written(values: Floats) -> list[str]:
    """JSON has the same shortest digits, much sooner, where neither of them uses an exponent."""
    texts = msgspec.json.encode(values.tolist()).decode()[1:-1].split(",")
    sizes = np.abs(values)
    for place in np.flatnonzero((sizes >= 1e6) | ((sizes > 0) & (sizes < 1e-4))).tolist():
        texts[place] = floatToGoString(values[place])
    return texts
