"""`monitor report`: replay, then write the result in one of its formats."""

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from monitor.app.cli.options import Loader, with_settings
from monitor.errors import MonitorError
from monitor.inputs.limits import MOST_AUDITED
from monitor.text import printable
from monitor.times import wall_clock

if TYPE_CHECKING:
    from monitor.config.monitoring import Monitoring
    from monitor.engine.snapshot import Snapshot
    from monitor.outputs.report import Report

_MOST_CASES = 1_000_000
_QUIET_SECONDS = 0.5  # a short job shows no progress bar


@with_settings
def report(
    load: Loader,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Files, folders or s3:// URLs; - is standard input. Without any, the config's.",
        ),
    ] = None,
    format: Annotated[
        Literal["text", "json", "html", "csv"],
        typer.Option(help="What to write. With --by, html is a printable document."),
    ] = "text",
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write here, not to standard output.")
    ] = None,
    curves: Annotated[
        bool, typer.Option("--curves", help="Add curves and score distributions to the JSON.")
    ] = False,
    all_classes: Annotated[
        bool, typer.Option("--all-classes", help="Print every class, also of more than ten.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only predictions made from then on.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only predictions made before then.")
    ] = None,
    by: Annotated[
        Literal["day", "week", "month"] | None, typer.Option(help="Also by calendar period.")
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the wrong predictions here, as CSV or .json."),
    ] = None,
    audit: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST_AUDITED, help="Choose so many cases to label."),
    ] = None,
    audit_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write those cases here, as CSV.")
    ] = None,
) -> None:
    """Replay files through the same engine, alerts included, and print the result."""
    if curves and format != "json":
        raise MonitorError("--curves needs --format json; --format html without --by draws them")
    if format == "html" and output is None and sys.stdout.isatty():
        raise MonitorError("--format html is for a browser; add --output report.html")
    if bool(audit) != bool(audit_file):
        raise MonitorError("--audit N and --audit-file FILE go together")
    config = load(replay=True)
    if cases and "max_cases" not in config.model_fields_set:
        config = load(replay=True, max_cases=_MOST_CASES)
    files = files or list(dict.fromkeys(source.file for source in config.sources if source.file))
    if not (files or any(source.sql for source in config.sources)):
        raise MonitorError("name a FILE to replay, or a --config with a `file` or `sql` source")
    for flag, path in ("output", output), ("cases", cases), ("audit-file", audit_file):
        if path and path.exists() and any(Path(f).exists() and path.samefile(f) for f in files):
            raise MonitorError(f"--{flag} would overwrite the input {printable(str(path))}")
    from monitor.app.replay.run import describe_rejections, replay
    from monitor.counts.calendar import Calendar
    from monitor.outputs.curves import curves_of, whole_models
    from monitor.outputs.page import saved_page
    from monitor.outputs.periodic.table import periodic_csv
    from monitor.outputs.report import report_json
    from monitor.outputs.terminal import print_report
    from monitor.store.history.query import Query

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so temporary files are deleted
    asked = {"since": since, "until": until, "by": by}
    query = Query.of(asked, Calendar(config.timezone), wall_clock())
    is_document = format == "html" and bool(by)
    with _progress_bar() as progress:
        result = replay(files, config, progress, query, is_document, audit)
    if cases:
        _write_cases(result.snapshot, cases)
    if audit_file:
        result = _write_audits(result, audit_file)
    for line in describe_rejections(result.snapshot.rejected, result.snapshot.recent_rejections):
        print(f"warning: {line}", file=sys.stderr)
    try:
        with output.open("w", encoding="utf-8") if output else nullcontext(sys.stdout) as file:
            if format == "json":
                found = report_json(result)
                if curves:
                    found["curves"] = list(map(curves_of, whole_models(result.snapshot)))
                text = json.dumps(found, allow_nan=False)  # its own `indent` is far slower
                file.write(msgspec.json.format(text, indent=2) + "\n")
            elif format == "csv":
                file.buffer.writelines(periodic_csv(result.snapshot))
            elif is_document:
                file.buffer.writelines(_document(result, config.monitoring))
            elif format == "html":
                file.buffer.write(saved_page(result).encode())
            else:
                print_report(result, file, all_classes)
    except BrokenPipeError:
        raise  # the reader has seen enough; Typer ends quietly
    except OSError as error:
        raise MonitorError(f"cannot write {output or 'the report'}: {error.strerror}") from None


def _document(result: "Report", settings: "Monitoring") -> Iterator[bytes]:
    from monitor.outputs.periodic.contents import Origin
    from monitor.outputs.periodic.document import periodic_html

    origin = Origin(settings, wall_clock(), result.files, result.span, result.notes)
    return periodic_html(result.snapshot, origin)


def _write_cases(snapshot: "Snapshot", path: Path) -> None:
    from monitor.outputs.cases import chosen_cases

    found = chosen_cases(snapshot, {})
    try:
        with path.open("wb") as file:
            file.writelines(found.pieces(is_csv=path.suffix.lower() != ".json"))
    except OSError as error:
        raise MonitorError(f"cannot write {path}: {error.strerror}") from None
    if found.truncated:
        print("warning: --cases has only the newest, as many as `max_cases`", file=sys.stderr)


def _write_audits(result: "Report", path: Path) -> "Report":
    """Gives the report with a note on each."""
    from monitor.outputs.audit import audit_csv, audit_summary

    if not result.audits:
        raise MonitorError("--audit has nothing to choose: no case has an id and lacks a label")
    try:
        path.write_bytes(audit_csv(result.audits))
    except OSError as error:
        raise MonitorError(f"cannot write {path}: {error.strerror}") from None
    is_named = len(result.snapshot.models) > 1
    notes = [f"Model {printable(a.model)}: " * is_named + audit_summary(a) for a in result.audits]
    return replace(result, notes=[*result.notes, *notes])


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None]]:
    console, began = Console(stderr=True), time.monotonic()
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1, visible=False)

        def show(doing: str, fraction: float) -> None:
            is_long = time.monotonic() - began > _QUIET_SECONDS
            bar.update(task, description=printable(doing), completed=fraction, visible=is_long)

        yield show
