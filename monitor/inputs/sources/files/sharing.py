"""Decides which sources read a file that several of them name: one for each `model`."""

from collections.abc import Sequence

from monitor.config.schema import SourceSettings


def gives_way(source: SourceSettings, earlier: SourceSettings) -> bool:
    """Whether it leaves a shared file to the earlier source, since rows could count twice."""
    return source.model in (None, earlier.model)


def readers_among(naming: Sequence[SourceSettings]) -> list[SourceSettings]:
    """Of the sources that name one file, gives those that read it, in their order."""
    return [
        source
        for index, source in enumerate(naming)
        if not any(gives_way(source, earlier) for earlier in naming[:index])
    ]
