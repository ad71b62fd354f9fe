"""How values are written in the terminal. Every cell is plain text, never markup."""

from collections.abc import Iterable

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from monitor.outputs.status import Json
from monitor.text import printable

UNDEFINED = "n/a"

Cell = str | Text


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def note(text: str) -> Text:
    return Text.assemble(("Note: ", "bold yellow"), plain(text))


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.4f}"


def bounds(figures: Json, metric: str) -> str:
    interval = figures["intervals"].get(metric)
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else ""


def counts(figures: Json) -> list[str]:
    return [f"{figures[kind]:,}" for kind in ("tp", "fp", "fn", "tn")]


def table(
    title: str,
    headers: Iterable[str],
    rows: Iterable[Iterable[Cell] | None],
    footnote: str = "",
    words: tuple[int, ...] = (0,),
) -> RenderableType:
    """Columns hold numbers, but for those in `words`. A row of None is a gap."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, header_style="")
    for position, header in enumerate(headers):
        is_words = position in words
        grid.add_column(plain(header), justify="left" if is_words else "right", overflow="fold")
    for row in rows:
        grid.add_row(*(plain(cell) if isinstance(cell, str) else cell for cell in row or ()))
    return Group(plain(title, "bold"), grid, *([plain(f" {footnote}", "dim")] if footnote else []))
