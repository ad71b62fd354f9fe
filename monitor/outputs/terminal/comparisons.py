"""Renders a challenger against its champion, over the whole input."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.rule import Rule

from monitor.figures.comparisons.view import ComparisonView
from monitor.figures.values import Json
from monitor.outputs.comparisons import titled_rows, window_of
from monitor.outputs.terminal.cells import Cell, TextTable, amount, decimal, note, plain
from monitor.text import counted

_TONES = {"better": "green", "worse": "red", "undecided": ""}
_SEGMENTS_SHOWN = 10


def parts(comparison: ComparisonView) -> Iterator[RenderableType]:
    champion, challenger = comparison.champion, comparison.challenger
    found = window_of(comparison.windows["all"])
    cases = counted(found["cases"], "pair" if found["paired"] else "labeled case")
    yield Rule(
        plain(f"{challenger} against {champion}: {cases}", "bold"), align="left", style="dim"
    )
    yield from map(note, filter(None, [found["note"]]))
    if not found["cases"]:
        yield note("No labeled case has both predictions. Each name must be a model, or a column.")
        return
    rows = [_row(*row) for row in titled_rows(found)]
    headers = ["Metric", champion, challenger, "Gain", "95% interval", "p", "Verdict", "Needs"]
    footnote = "A verdict holds however often you look; p and the interval hold for one look."
    footnote += " 'Needs' is about how many more labeled cases a verdict takes, at this difference."
    yield TextTable(f"Is {challenger} better?", headers, rows, footnote, (0, 6), ("p",))
    if found["paired"]:
        one, other = (
            amount(found["accuracy"][f"only_{side}_right"]) for side in ("champion", "challenger")
        )
        yield plain(f"Only {champion} was right in {one} cases, and only {challenger} in {other}.")
    if worse := found["worse_segments"][:_SEGMENTS_SHOWN]:
        lines = [
            [f"{s['field']}={s['segment']}", s["metric"], f"{s['difference']:+.4f}"] for s in worse
        ]
        yield TextTable(
            f"Where {challenger} is worse", ["Segment", "Metric", "Difference"], lines, words=(0, 1)
        )


def _row(title: str, of: Json) -> list[Cell]:
    return [
        *(title, decimal(of["champion"]), decimal(of["challenger"]), f"{of['difference']:+.4f}"),
        "{:+.3f} to {:+.3f}".format(*of["interval"]) if of["interval"] else "",
        "" if of["p_value"] is None else f"{of['p_value']:.2g}",
        plain(of["verdict"], _TONES[of["verdict"]]),
        f"{of['cases_needed']:,}" if of["cases_needed"] else "",
    ]
