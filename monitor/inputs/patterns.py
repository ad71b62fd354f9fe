"""Finds the files that a name, a folder or a glob stands for."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from monitor.config.schema import DEFAULT_STATE_DIR

_STATE = f"/{DEFAULT_STATE_DIR}/"


def is_hidden(name: str) -> bool:
    """As Spark has it: work in progress is under `_temporary`, but `_tag=x` is a partition."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def expand(pattern: str, *, subfolders: bool) -> dict[str, os.stat_result]:
    """The regular files, in order of name. A folder always includes its partition folders."""
    paths, as_glob = list[str](), _as_glob(pattern)
    with suppress(RecursionError):  # folders nested about a thousand deep
        if not os.path.isdir(pattern):  # noqa: PTH112
            paths.extend(glob.iglob(as_glob, recursive=True))  # noqa: PTH207
        else:
            paths.extend(_below(pattern.rstrip("/"), subfolders))
            as_glob = as_glob.rstrip("/") + "/**"
    shown = (path for path in paths if "/_" not in f"/{path}" or matches(as_glob, path))
    return regular_files(sorted(path for path in shown if not is_stored_state(pattern, path)))


def _below(folder: str, subfolders: bool) -> Iterator[str]:
    for path in glob.iglob(glob.escape(folder) + ("/**" if subfolders else "/*"), recursive=True):  # noqa: PTH207
        yield path
        if not subfolders and "=" in path[len(folder) :]:
            yield from _below(path, subfolders)


def is_stored_state(pattern: str, path: str) -> bool:
    """Whether the pattern reaches into the default state directory without naming it."""
    return _STATE in f"/{path}" and _STATE not in f"/{pattern}/"


def covers(pattern: str, path: str) -> bool:
    """Whether `expand`, without subfolders, would give this file."""
    if os.path.isdir(pattern):  # noqa: PTH112
        folder = pattern.rstrip("/") + "/"
        *between, _ = names = path.removeprefix(folder).split("/")
        is_within = path.startswith(folder) and all("=" in name for name in between)
        return is_within and not any(map(is_hidden, names))
    return matches(_as_glob(pattern), path)


def includes(pattern: str, path: str) -> bool:
    """Whether a bucket's or a table's file is named, is below what is named, or matches."""
    if path.startswith(f"{pattern}/"):
        return not any(map(is_hidden, path[len(pattern) :].split("/")))
    return path == pattern or matches(pattern, path)


def matches(as_glob: str, path: str) -> bool:
    return _match(*([name for name in text.split("/") if name] for text in (as_glob, path)))


def _as_glob(pattern: str) -> str:
    # `os.path` answers False where pathlib raises, as for a folder that may not be entered.
    is_plain_name = os.path.exists(pattern)  # noqa: PTH110 (even if it has brackets in it)
    return glob.escape(pattern) if is_plain_name else pattern


def _match(steps: list[str], names: list[str]) -> bool:
    if not (steps and names):
        return steps == names
    if steps[0] == "**":
        goes_deeper = not is_hidden(names[0]) and _match(steps, names[1:])
        return goes_deeper or _match(steps[1:] or ["*"], names)
    is_passed_over = is_hidden(names[0]) and steps[0][0] != names[0][0]
    return not is_passed_over and fnmatchcase(names[0], steps[0]) and _match(steps[1:], names[1:])


def regular_files(paths: Iterable[str]) -> dict[str, os.stat_result]:
    found = ((path, status_of(path)) for path in paths)
    return {path: status for path, status in found if status and stat.S_ISREG(status.st_mode)}


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (pathlib takes several times as long)
    except OSError:
        return None
