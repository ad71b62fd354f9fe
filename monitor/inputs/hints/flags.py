"""A search ends in flags, or in a question that the rows leave open."""

import shlex

from monitor.text import listed, quoted

Flags = list[tuple[str, str]]  # each flag's name and value


class UnsettledError(Exception):
    """The rows allow several readings. The message lists the choices."""


def as_arguments(flags: Flags) -> str:
    for flag, value in flags:
        if not value.isprintable():  # escaped for the terminal, it would be another value
            raise UnsettledError(f"--{flag} would be {quoted(value)}; set it in a --config file")
    return " ".join(f"--{flag} {shlex.quote(value)}" for flag, value in flags)


def choose(flag: str, choices: list[str], why: str = "the rows do not settle it") -> UnsettledError:
    return UnsettledError(f"choose --{flag} ({why}): {listed(map(quoted, choices), 20)}")


def only(flag: str, *ranks: list[str]) -> str | None:
    """The one candidate of the best rank that has any."""
    best = next(filter(None, ranks), [])
    if len(best) > 1:
        raise choose(flag, best)
    return best[0] if best else None
