"""Finds the files that a name, a folder or a glob stands for."""

import glob
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase

from monitor.config.schema import DEFAULT_STATE_DIR

_STATE = f"/{DEFAULT_STATE_DIR}/"


def expand(pattern: str, *, subfolders: bool) -> dict[str, os.stat_result]:
    """The regular files, in order of name. `subfolders` says whether a folder includes those."""
    paths: list[str] = []
    with suppress(RecursionError):  # folders nested about a thousand deep
        paths.extend(glob.iglob(_as_glob(pattern, subfolders), recursive=True))  # noqa: PTH207
    return regular_files(sorted(path for path in paths if not is_stored_state(pattern, path)))


def is_stored_state(pattern: str, path: str) -> bool:
    """Whether the pattern reaches into the default state directory without naming it."""
    return _STATE in f"/{path}" and _STATE not in f"/{pattern}/"


def covers(pattern: str, path: str) -> bool:
    """Whether `expand`, without subfolders, would give this file."""
    return _match(_as_glob(pattern, subfolders=False).split("/"), path.split("/"))


def _as_glob(pattern: str, subfolders: bool) -> str:
    # `os.path` answers False where pathlib raises, as for a folder that may not be entered.
    if os.path.isdir(pattern):  # noqa: PTH112
        return glob.escape(pattern) + ("/**" if subfolders else "/*")
    is_plain_name = os.path.exists(pattern)  # noqa: PTH110 (even if it has brackets in it)
    return glob.escape(pattern) if is_plain_name else pattern


def _match(steps: list[str], names: list[str]) -> bool:
    if not (steps and names):
        return steps == names
    if steps[0] == "**":
        goes_deeper = not names[0].startswith(".") and _match(steps, names[1:])
        return goes_deeper or _match(steps[1:] or ["*"], names)
    is_hidden = names[0].startswith(".") and not steps[0].startswith(".")
    return not is_hidden and fnmatchcase(names[0], steps[0]) and _match(steps[1:], names[1:])


def regular_files(paths: Iterable[str]) -> dict[str, os.stat_result]:
    found = {}
    for path in paths:
        try:
            status = os.stat(path)  # noqa: PTH116
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            found[path] = status
    return found
