"""Time is an integer everywhere: microseconds since 1970, UTC."""

import re
import time
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
NO_TIME, NEVER = -(2**62), 2**62  # before and after every time

_UNITS = {"w": WEEK, "d": DAY, "h": HOUR, "ms": 1000, "m": MINUTE, "s": SECOND}
_PART = re.compile(rf"(\d+(?:\.\d+)?) *({'|'.join(_UNITS)}) *")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def wall_clock() -> int:
    return time.time_ns() // 1000


def monotonic_clock() -> int:
    return time.monotonic_ns() // 1000


def parse_duration(text: str) -> int | None:
    """The length of `90s`, `1h30m` or `7d`; None if the text is no duration."""
    if not re.fullmatch(f"(?:{_PART.pattern})+", text):
        return None
    return sum(round(float(amount) * _UNITS[unit]) for amount, unit in _PART.findall(text))


def rough_duration(length: float) -> str:
    """A length of time for people to read, such as `3.5h`."""
    unit = next((unit for unit in "dhm" if length >= 2 * _UNITS[unit]), "s")
    amount = length / _UNITS[unit]
    return f"{amount:,.0f}{unit}" if amount >= 10 else f"{amount:.2g}{unit}"


def iso(time: int) -> str:
    return (_EPOCH + timedelta(microseconds=time)).isoformat().replace("+00:00", "Z")


def parse_time(text: str) -> datetime:
    """A month, a date, an ISO time or an epoch. It has a zone only if the text says which."""
    if re.fullmatch(r"\d{9,11}(\.\d+)?", text):
        return datetime.fromtimestamp(float(text), UTC)
    return datetime.fromisoformat(re.sub(r"^\d{4}-\d\d$", r"\g<0>-01", text.upper()))
