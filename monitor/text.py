"""Users' text, made safe to show and easy to compare."""

import difflib
import re
from collections.abc import Iterable


def fold(text: str) -> str:
    """The form in which names compare: letter case and padding do not matter."""
    return text.strip().casefold()


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or forge a log line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def quoted(text: str, limit: int = 60) -> str:
    """A value as a message shows it: quoted, printable and short."""
    return "'" + printable(text[:limit]) + ("…'" if len(text) > limit else "'")


def without_values(reason: str, message: str) -> str:
    """A rejected row's message for a log. Its values are quoted, and may hold quotes themselves.

    >>> without_values("bad_score", "score 'O'Brien' is not a finite number")
    'score … is not a finite number'
    """
    names_only_fields = reason == "missing_field"
    return message if names_only_fields else re.sub(r"""(?s)['"](.*['"]|.*)""", "…", message)


def listed(names: Iterable[str], limit: int = 12) -> str:
    shown = [printable(name[:60]) for name in names]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


def suggestion(word: str, options: Iterable[str]) -> str:
    """The likely fix for a word that is not one of the options."""
    known = {fold(option): option for option in options}
    close = difflib.get_close_matches(fold(word), known, n=1)
    if close:
        return f"did you mean {quoted(known[close[0]])}?"
    return f"use one of: {listed(known.values(), 30)}" if known else "none is defined"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
