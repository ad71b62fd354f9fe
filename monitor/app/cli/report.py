"""`monitor report`: replay, then write the result in one of its formats."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from monitor.app.cli.options import Loader, with_settings
from monitor.app.cli.progress import progress_bar
from monitor.errors import MonitorError
from monitor.inputs.limits import MOST_AUDITED
from monitor.text import printable
from monitor.times import wall_clock

_MOST_CASES = 1_000_000


@with_settings
def report(
    load: Loader,
    context: typer.Context,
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
    from monitor.app.cli.unused_flags import unused_flags
    from monitor.app.cli.writing import (
        notes_beside_csv,
        opened,
        write_audits,
        write_cases,
        write_report,
    )
    from monitor.app.replay.run import describe_rejections, replay
    from monitor.counts.calendar import Calendar
    from monitor.outputs.terminal import print_report
    from monitor.store.history.query import Query

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so temporary files are deleted
    asked = {"since": since, "until": until, "by": by}
    query = Query.of(asked, Calendar(config.timezone), wall_clock())
    is_document = format == "html" and bool(by)
    with progress_bar("reading", total=1) as progress:
        result = replay(files, config, progress, query, is_document, audit, format == "html")
    if cases:
        write_cases(result.snapshot, cases)
    if audit_file:
        result = write_audits(result, audit_file)
    for line in (
        *describe_rejections(result.snapshot.rejected, result.snapshot.recent_rejections),
        *unused_flags(context.params, [*result.snapshot.models.values()]),
    ):
        print(f"warning: {line}", file=sys.stderr)
    for line in notes_beside_csv(result) if format == "csv" else ():
        print(f"note: {line}", file=sys.stderr)
    if format == "text":
        with opened(output) as file:
            print_report(result, file, all_classes)
    else:
        write_report(result, config.monitoring, format, curves, output)
