"""Writes values for the terminal. Every cell is plain text, never markup."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from monitor.config.models import ModelSettings
from monitor.figures.values import Json
from monitor.text import printable

_WIDEST_COLUMN = 48

Cell = str | Text


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def heading(text: str) -> Rule:
    return Rule(plain(text, "bold"), align="left", style="dim")


def note(text: str) -> Text:
    return Text.assemble(("Note: ", "bold yellow"), plain(text))


def decimal(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"


def bounds(interval: Sequence[float] | None) -> str:
    if not interval:
        return ""
    digits = 4 if interval[1] - interval[0] < 0.001 else 3
    return f"{interval[0]:.{digits}f} to {interval[1]:.{digits}f}"


def amount(value: float | None) -> str:
    """Writes a sum of weights or of costs.

    >>> amount(0.1 + 0.2), amount(112.5), amount(1234567.89), amount(0.0000123456)
    ('0.3', '112.5', '1,234,568', '0.00001235')
    """
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if value >= 999.95 else f"{Decimal(f'{abs(value):.4g}'):f}"


def cases(value: float | None, settings: ModelSettings) -> str:
    """An estimated count is rounded to whole cases. Weights can be of any size."""
    return amount(value if value is None or settings.fields.weight else round(value))


def counts(figures: Json, settings: ModelSettings) -> list[str]:
    return [cases(figures[kind], settings) for kind in ("tp", "fp", "fn", "tn")]


def titled(title: str, basis: str) -> str:
    return f"{title} ({basis})" if basis else title


@dataclass
class TextTable:
    """Renders a table, and leaves out its least needed columns rather than break a number."""

    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell] | None]  # None is a gap
    footnote: str = ""
    words: tuple[int, ...] = (0,)  # the columns that do not hold numbers
    spare: tuple[str, ...] = ()  # the headers of those that may go, in this order

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        unlimited = options.update(width=sys.maxsize)
        for dropped in range(len(self.spare) + 1):
            table = self._without(self.spare[:dropped])
            if console.measure(table, options=unlimited).maximum <= options.max_width:
                break
        yield plain(self.title, "bold")
        yield table
        if self.footnote:
            yield plain(f" {self.footnote}", "dim")

    def _without(self, dropped: tuple[str, ...]) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, header_style="")
        kept = [at for at, header in enumerate(self.headers) if header not in dropped]
        for at in kept:
            table.add_column(
                plain(self.headers[at]),
                justify="left" if at in self.words else "right",
                max_width=_WIDEST_COLUMN,
                overflow="fold",
            )
        for row in self.rows:
            cells = [cell for at, cell in enumerate(row or ()) if at in kept]
            table.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in cells))
        return table
