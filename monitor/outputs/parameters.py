"""Checks the parameters of a query. Each refusal says what would be accepted."""

from collections.abc import Collection, Iterable, Mapping

from monitor.errors import NotFound, Refused
from monitor.text import quoted, suggestion


def check_known(parameters: Iterable[str], *known: str) -> None:
    for key in parameters:
        if key not in known:
            fix = suggestion(key, known) if known else "this route takes none"
            raise Refused(f"there is no parameter {quoted(key)}; {fix}")


def option(query: Mapping[str, str], key: str, *options: str) -> str:
    """Gives the value of a parameter that has a few fixed options. The first is the default."""
    if (value := query.get(key) or options[0]) not in options:
        raise Refused(f"`{key}` is {' or '.join(options)}, not {quoted(value)}")
    return value


def one_of(kind: str, name: str | None, names: Collection[str]) -> str:
    """Gives the name if it is among the names of this kind, and without a name the first."""
    if name is None:
        if not names:
            raise NotFound(f"there is no {kind} yet")
        return next(iter(names))
    if name not in names:
        raise NotFound(f"no {kind} {quoted(name)}; {suggestion(name, names)}")
    return name
