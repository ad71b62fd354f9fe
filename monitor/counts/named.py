"""Summaries from different times, whose segments are matched by name."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from monitor.counts.contents import Summaries, WindowSchema
from monitor.counts.window import WindowContents


class NamedPart(NamedTuple):
    """Summaries, with the names that their segment ids had."""

    segments: list[str]
    summary: Callable[[str], Any]  # by name; None for a kind that it lacks

    @classmethod
    def of(cls, segments: list[str], part: Summaries) -> "NamedPart":
        return cls(segments, part.by_name.get)


def merged_by_name(
    schema: WindowSchema, parts: Sequence[NamedPart], ids: Callable[[str], int], segments: int
) -> WindowContents:
    """`ids` numbers each name, or leaves it out with -1. A summary is merged when first read."""
    schema = replace(schema, segments=segments)
    names = {id(part.segments): part.segments for part in parts}  # the parts in memory share one
    numbering = cache(lambda key: np.array([*map(ids, names[key])], np.int64))

    @cache
    def summary(name: str) -> Any:
        kind, summaries = schema.summarizers[name], []
        for part in parts:
            if (found := part.summary(name)) is not None:
                new = numbering(id(part.segments))
                is_same = (new == np.arange(len(new))).all()
                summaries.append(found if is_same else kind.renumbered(found, new, schema.classes))
        return kind.merge(summaries, segments)

    return WindowContents(schema, summary)
