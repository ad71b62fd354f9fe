"""Hands stored positions to the sources, whose patterns and models may have changed since."""

from collections.abc import Iterator
from typing import Any

from monitor.inputs.patterns import covers
from monitor.inputs.sources.files import stored
from monitor.inputs.sources.files.source import KEY_PREFIX, FileSource


def restore_positions(sources: list[FileSource], positions: dict[str, Any]) -> Iterator[None]:
    """Pauses after each. Format 1 stored no model, which is taken like a change of model."""
    values = {key: value for key, value in positions.items() if key.startswith(KEY_PREFIX)}
    owners = {stored.owner_of(value) for value in values.values() if not stored.is_retired(value)}
    heirs = _heirs(sources, owners)
    for key, value in values.items():
        owner, position = stored.load(value)
        if owner in heirs and not position.retired:
            heirs[owner].restore(key, position, owner)
        else:
            _likeliest(sources, owner, position.path).keep_retired(key, position)
        yield


def _heirs(sources: list[FileSource], owners: set[stored.Owner]) -> dict[stored.Owner, FileSource]:
    """Each one's own source, or else one with its pattern and without positions."""
    readers = [source for source in sources if not source.is_repeated]
    heirs = {source.owner: source for source in readers if source.owner in owners}
    for owner in sorted(owners - heirs.keys(), key=repr):
        for source in readers:
            if source.owner.pattern == owner.pattern and source not in heirs.values():
                heirs.setdefault(owner, source)
    return heirs


def _likeliest(sources: list[FileSource], owner: stored.Owner, path: str) -> FileSource:
    """The source that would come upon this file or a copy of it."""

    def likeness(source: FileSource) -> tuple[bool, bool, bool]:
        pattern, model = source.owner
        is_same_model = model == owner.model
        return is_same_model and bool(model), pattern == owner.pattern, covers(pattern, path)

    return max(sources, key=likeness)
