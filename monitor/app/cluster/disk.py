"""A worker's disk holds copies of what the changelog does. One that cannot catch up is dropped."""

import logging
import shutil
import time
from collections.abc import Collection
from pathlib import Path

log = logging.getLogger(__name__)


def drop_stale(store: Path, in_use: Collection[int], tombstone_seconds: float) -> None:
    """Deletes old copies of partitions, which could bring back an id whose tombstone is gone."""
    for folder in store.glob("[0-9]*"):
        written = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
        if int(folder.name) not in in_use and time.time() - written > tombstone_seconds / 2:
            log.info("partition %s was away too long, and is restored afresh", folder.name)
            shutil.rmtree(folder)


def quarantine(group: Path) -> None:
    """Moves the group's state aside, in case its topics were replaced by mistake."""
    aside = group.with_name(f"{group.name}.old")
    shutil.rmtree(aside, ignore_errors=True)
    group.rename(aside)
    log.warning(
        "the state on this disk belongs to topics that have been replaced; it is now in %s, "
        "which can be deleted, and the worker starts from what the new topics hold",
        aside,
    )
