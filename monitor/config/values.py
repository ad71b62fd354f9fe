"""The kinds of value that settings take. YAML scalars arrive as text and are converted here."""

import ipaddress
import math
import re
import zoneinfo
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
)

from monitor.text import quoted
from monitor.times import DAY, SECOND, parse_duration, parse_time

LONGEST_COUNT_WINDOW = 10_000_000
LONGEST_NAME = 200
_LONGEST_DURATION = 36_500 * DAY


@dataclass(frozen=True)
class Span:
    """A length of time, a number of events, or neither: everything."""

    name: str
    duration: int | None = None
    count: int | None = None

    @property
    def definition(self) -> str:
        """The same for two spellings of one span, such as `60m` and `1h`."""
        if self.duration:
            return f"{self.duration}us"
        return str(self.count or "all")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@lru_cache(16)  # it is asked at every request
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _duration(value: Any) -> int:
    text = str(value).strip()
    length = 0 if text == "0" else parse_duration(text)
    if length is None:
        raise ValueError(f"{quoted(text)} is not a duration; give a unit, as in 30s, 5m, 12h or 7d")
    if length > _LONGEST_DURATION:
        raise ValueError(f"{quoted(text)} is longer than the limit of 100 years")
    return length


def _span(value: Any, forms: str) -> Span:
    text = value.name if isinstance(value, Span) else str(value).strip()
    if re.fullmatch(r"[0-9][0-9_]{0,17}", text) and int(text.replace("_", "")):
        return Span(text, count=int(text.replace("_", "")))
    if not parse_duration(text):
        raise ValueError(f"{quoted(text)} is not {forms}")
    return Span(text, duration=_duration(text))


def parse_window(value: Any) -> Span:
    if value in ("all", Span("all")):
        return Span("all")
    span = _span(value, "a window; write a duration (5m, 24h), a count of events (10000) or all")
    if span.count and span.count > LONGEST_COUNT_WINDOW:
        raise ValueError(f"a count window holds at most {LONGEST_COUNT_WINDOW:,}; use a duration")
    if span.duration and span.duration < SECOND:
        raise ValueError("a time window is at least 1s long")
    return span


def _budget(value: Any) -> Span:
    return _span(value, "a budget; write a number of labeled cases (50000) or a duration (30d)")


def parse_address(value: Any) -> Address:
    host, colon, port = str(value).rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{quoted(str(value))} is not HOST:PORT; write it as 127.0.0.1:10910")
    return Address(host.strip("[]") or "0.0.0.0", int(port))


def _cost(value: Any) -> float | str:
    text = str(value).strip()
    try:
        number = float(text)
    except ValueError:
        if not (isinstance(value, str) and 0 < len(text) <= LONGEST_NAME):
            raise ValueError("must be a number above 0, or the name of a field") from None
        return text
    if not 0 < number < math.inf:
        raise ValueError(f"must be a number above 0, or the name of a field, not {quoted(text)}")
    return number


def _score_field(value: Any) -> str | dict[str, str]:
    names = [*value, *value.values()] if isinstance(value, dict) else [value]
    if not names or not all(
        isinstance(name, str | int) and 0 < len(str(name)) <= LONGEST_NAME for name in names
    ):
        raise ValueError("must be a field, a pattern such as proba_*, or a field for each class")
    return {str(k): str(v) for k, v in value.items()} if isinstance(value, dict) else str(value)


def _threshold(value: Any) -> float | dict[str, float]:
    def number(given: Any) -> float:
        with suppress(TypeError, ValueError):
            if math.isfinite(found := float(given)):
                return found
        raise ValueError(f"{quoted(str(given))} is not a number")

    if isinstance(value, dict):
        return {str(tag): number(given) for tag, given in value.items()}
    return number(value)


def _time_zone(name: str) -> str:
    if name == "UTC":
        return name
    zones = {zone.casefold(): zone for zone in zoneinfo.available_timezones()}
    if name.casefold() not in zones:
        raise ValueError(f"{quoted(name)} is no time zone; write it as Europe/Berlin or UTC")
    return zones[name.casefold()]


def _time(value: Any) -> str:
    text = str(value).strip()
    try:
        if 1 < parse_time(text).year < 9999:
            return text
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{quoted(text)} is no time; write 2030-01-05 or 2030-01-05T09:00:00Z")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _above_zero(length: int) -> int:
    if not length:
        raise ValueError("must be longer than 0s")
    return length


def _period_or_auto(value: Any) -> int | str:
    try:
        return value if value == "auto" else _above_zero(_duration(value))
    except ValueError as error:
        raise ValueError(f"{error}; or write auto") from None


def _in_seconds(length: int) -> str:
    return f"{length / 1e6:f}s"


_by_name = PlainSerializer(lambda span: span.name)
_as_it_is = PlainSerializer(lambda value: value)

Duration = Annotated[int, PlainValidator(_duration), PlainSerializer(_in_seconds)]
Period = Annotated[Duration, AfterValidator(_above_zero)]
PeriodOrAuto = Annotated[
    int | Literal["auto"],
    PlainValidator(_period_or_auto),
    PlainSerializer(lambda value: value if value == "auto" else _in_seconds(value)),
]
WindowSetting = Annotated[Span, PlainValidator(parse_window), _by_name]
BudgetSetting = Annotated[Span, PlainValidator(_budget), _by_name]
Listen = Annotated[Address, PlainValidator(parse_address), PlainSerializer(str)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_NAME)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
Cost = Annotated[float | str, PlainValidator(_cost), _as_it_is]
ScoreField = Annotated[str | dict[str, str], PlainValidator(_score_field), _as_it_is]
Threshold = Annotated[float | dict[str, float], PlainValidator(_threshold), _as_it_is]
Time = Annotated[str, PlainValidator(_time), PlainSerializer(str)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]
OneOrMore = BeforeValidator(_as_list)
