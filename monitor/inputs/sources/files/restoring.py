"""Hands stored positions to the sources, whose patterns and models may have changed since."""

from collections.abc import Iterator
from typing import Any

from monitor.inputs.patterns import covers
from monitor.inputs.sources.base import stored_under
from monitor.inputs.sources.files.position import KEY_PREFIX, FilePosition, Owner
from monitor.inputs.sources.files.source import FileSource


def restore_positions(sources: list[FileSource], positions: dict[str, Any]) -> Iterator[None]:
    """Yields after each position. One of format 1 has no model, as if its model had changed."""
    stored = stored_under(KEY_PREFIX, positions, FilePosition)
    successors = _successors(sources, {p.owner for p in stored.values() if not p.retired})
    for key, position in stored.items():
        if position.owner in successors and not position.retired:
            successors[position.owner].restore(key, position)
        else:
            _likeliest(sources, position).keep_retired(key, position)
        yield


def _successors(sources: list[FileSource], owners: set[Owner]) -> dict[Owner, FileSource]:
    """For each earlier source: itself, or else one with its pattern and without positions."""
    readers = [source for source in sources if not source.is_repeated]
    successors = {source.owner: source for source in readers if source.owner in owners}
    for owner in sorted(owners - successors.keys(), key=repr):
        for source in readers:
            if source.owner.pattern == owner.pattern and source not in successors.values():
                successors.setdefault(owner, source)
    return successors


def _likeliest(sources: list[FileSource], position: FilePosition) -> FileSource:
    """The source that would come upon this file or a copy of it."""

    def likeness(source: FileSource) -> tuple[bool, bool, bool]:
        pattern, model = source.owner
        is_same_model = bool(model) and model == position.model
        is_covered = covers(source.listing.pattern, position.path)
        return is_same_model, pattern == position.pattern, is_covered

    return max(sources, key=likeness)
