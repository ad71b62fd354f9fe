"""A followed folder leaves its subfolders out, unlike `report`. The log says so, once."""

import glob
import logging
import math
import os
from contextlib import suppress
from itertools import islice

from monitor.inputs.patterns import covers, is_hidden, is_stored_state
from monitor.text import printable

log = logging.getLogger(__name__)

_LOOK_EVERY = 10  # seconds
_MOST_PATHS = 1000


class Subfolders:
    """Warns once for each followed folder whose subfolders have files that no source reads."""

    def __init__(self, patterns: list[str]) -> None:
        self._untold = {name: os.path.abspath(name) for name in patterns}  # noqa: PTH100
        self._patterns = list(self._untold.values())
        self._look_at = -math.inf

    def look(self, now: float) -> None:
        if now < self._look_at:
            return
        self._look_at = now + _LOOK_EVERY
        for name in [name for name, path in self._untold.items() if self._leaves_files_out(path)]:
            del self._untold[name]
            log.warning(
                "%s has subfolders, whose files are left out; to include them, name '%s/**'",
                printable(name),
                printable(name.rstrip("/")),
            )

    def _leaves_files_out(self, folder: str) -> bool:
        if not os.path.isdir(folder):  # noqa: PTH112 (pathlib's may raise)
            return False
        below = glob.iglob(glob.escape(folder) + "/*/**/*", recursive=True)  # noqa: PTH207
        with suppress(RecursionError):  # folders nested about a thousand deep
            for path in filter(os.path.isfile, islice(below, _MOST_PATHS)):
                is_settled = any(covers(pattern, path) for pattern in self._patterns)
                is_settled |= any(map(is_hidden, path.removeprefix(folder).split("/")))
                if not (is_settled or is_stored_state(folder, path)):
                    return True
        return False
