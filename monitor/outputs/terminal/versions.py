"""Renders a model's versions, each over all its predictions."""

from collections.abc import Iterator

from rich.console import RenderableType

from monitor.engine.snapshot import ModelView, Snapshot
from monitor.figures.values import Json
from monitor.outputs.terminal.cells import Cell, TextTable, bounds, decimal, note, plain, titled
from monitor.outputs.versions import metrics_of, verdict_words, versions_of
from monitor.stats.metrics.declarations import METRICS
from monitor.text import counted
from monitor.times import iso

_MOST_SHOWN = 20
_TONES = {"better": "green", "worse": "red", "mixed": "yellow"}


def parts(model: ModelView, snapshot: Snapshot) -> Iterator[RenderableType]:
    versions, metrics = versions_of(model), metrics_of(model)
    if len(versions) < 2:
        return
    shown = versions[-_MOST_SHOWN:]
    rows = [row for version in shown for row in _rows(version, metrics, snapshot)]
    is_estimated = any(version["basis"] == "estimated" for version in shown)
    titles = [METRICS[name].title for name in metrics]
    earlier = len(versions) - len(shown)
    yield TextTable(
        titled("Versions", "estimated" * is_estimated),
        ["Version", "First, last (UTC)" * snapshot.timed, "Predictions", *titles, "Verdict"],
        rows,
        "Each is over all its predictions, with 95% intervals."
        + f" --format json also has {counted(earlier, 'earlier version')}." * bool(earlier),
        words=(0, 1, 3 + len(metrics)),
        spare=(titles[-1],),
    )
    for version in (version for version in shown if version["reason"]):
        yield note(f"Version {version['name']} lacks figures: {version['reason']}.")


def _rows(version: Json, metrics: list[str], snapshot: Snapshot) -> list[list[Cell]]:
    times = (version[key] for key in ("first_seen", "last_seen"))
    first, last = (iso(time)[:16].replace("T", " ") * snapshot.timed for time in times)
    verdict, against = verdict_words(version)
    figures = [decimal(version[name]) for name in metrics]
    intervals = [bounds(version[f"{name}_interval"]) for name in metrics]
    main = [version["name"], first, f"{version['predictions']:,}", *figures]
    return [
        [*main, plain(verdict, _TONES.get(version["verdict"], ""))],
        [plain(text, "dim") for text in (version["state"], last, "", *intervals, against)],
    ]
