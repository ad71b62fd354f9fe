"""Renders a challenger against its champion."""

from collections.abc import Iterator

from rich.console import RenderableType

from monitor.figures.comparisons.view import ComparisonView
from monitor.figures.values import Json
from monitor.outputs.comparisons import COMPARED, decided, differences_of, titled_rows, window_of
from monitor.outputs.terminal.cells import (
    Cell,
    TextTable,
    amount,
    decimal,
    heading,
    note,
    plain,
    titled,
)
from monitor.text import counted

_TONES = {"better": "green", "worse": "red", "undecided": ""}
_SEGMENTS_SHOWN = 10


def parts(comparison: ComparisonView) -> Iterator[RenderableType]:
    champion, challenger = comparison.champion, comparison.challenger
    found = window_of(comparison.windows[comparison.main_window])
    cases = counted(found["cases"], "pair" if found["paired"] else "labeled case")
    of_model = f", versions of model {comparison.model}" * bool(comparison.model)
    title = f"{challenger} against {champion}{of_model}: {cases}"
    yield heading(title)
    yield from map(note, filter(None, [found["note"]]))
    if not found["cases"]:
        yield note("They have no labeled cases to compare. Name two models, columns or versions.")
        return
    rows = [_row(*row) for row in titled_rows(found)]
    headers = ["Metric", champion, challenger, "Gain", "95% interval", "p", "Verdict", "Needs"]
    title = titled(f"Is {challenger} better?", "estimated" * (found["basis"] == "estimated"))
    footnote = "A verdict holds however often you look; p and the interval hold for one look."
    footnote += " 'Needs' is about how many more labeled cases a verdict takes, at this difference."
    yield from [TextTable(title, headers, rows, footnote, (0, 6), ("p",))] * bool(rows)
    if found["paired"] and rows:
        one, other = (
            amount(found["accuracy"][f"only_{side}_right"]) for side in ("champion", "challenger")
        )
        yield plain(
            f"Only {champion} was right in {one} labeled cases, and only {challenger} in {other}."
        )
    if worse := found["worse_segments"][:_SEGMENTS_SHOWN]:
        lines = [
            [
                f"{s['field']}={s['segment']}",
                " of ".join(filter(None, [s["metric"], s["class"]])),
                *(decimal(s["champion"]), decimal(s["challenger"]), _gain(s)),
            ]
            for s in worse
        ]
        headers = ["Segment", "Metric", champion, challenger, "Gain"]
        yield TextTable(f"Where {challenger} is worse", headers, lines, words=(0, 1))
    if periods := {name: differences_of(window) for name, window in comparison.periods.items()}:
        metrics = ["accuracy"] if found["classes"] else ["recall", "precision", "roc_auc"]
        lines = [
            [name, f"{of['cases']:,}", *(_gain(of[m]) for m in metrics), decided(of) or "undecided"]
            for name, of in periods.items()
        ]
        headers = ["Period", "Cases", *map(COMPARED.__getitem__, metrics), "Verdict"]
        yield TextTable(f"The gain of {challenger}", headers, lines, words=(0, len(headers) - 1))


def _gain(of: Json) -> str:
    return decimal(None) if of["difference"] is None else f"{of['difference']:+.4f}"


def _row(title: str, of: Json) -> list[Cell]:
    return [
        *(title, decimal(of["champion"]), decimal(of["challenger"]), _gain(of)),
        "{:+.3f} to {:+.3f}".format(*of["interval"]) if of["interval"] else "",
        "" if of["p_value"] is None else f"{of['p_value']:.2g}",
        plain(of["verdict"], _TONES[of["verdict"]]),
        f"{of['cases_needed']:,}" if of["cases_needed"] else "",
    ]
