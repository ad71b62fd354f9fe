"""Writes what `monitor report` has found, to files and to standard output."""

import json
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from monitor.app.cli.progress import progress_bar
from monitor.config.monitoring import Monitoring
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError
from monitor.outputs.audit import audit_csv, audit_summary
from monitor.outputs.cases import chosen_cases
from monitor.outputs.curves import curves_of, whole_models
from monitor.outputs.page import saved_page
from monitor.outputs.periodic.contents import Origin
from monitor.outputs.periodic.table import periodic_csv
from monitor.outputs.report import Report, report_json
from monitor.outputs.terminal import print_report
from monitor.text import printable
from monitor.times import wall_clock


class ReportOptions(NamedTuple):
    """What to write of a report."""

    format: str  # as the flag, or `document` for the periodic report
    curves: bool
    all_classes: bool


def write_report(
    result: Report, settings: Monitoring, options: ReportOptions, output: Path | None
) -> None:
    with progress_bar("writing the report"):
        pieces = [*_rendered(result, settings, options)]
    try:
        with output.open("w", encoding="utf-8") if output else nullcontext(sys.stdout) as file:
            if options.format == "text":  # it appears table by table
                print_report(result, file, options.all_classes)
            else:
                file.buffer.writelines(pieces)
    except BrokenPipeError:
        raise  # the reader has seen enough; Typer ends quietly
    except OSError as error:
        raise MonitorError(f"cannot write {output or 'the report'}: {error.strerror}") from None


def _rendered(result: Report, settings: Monitoring, options: ReportOptions) -> Iterable[bytes]:
    match options.format:
        case "json":
            found = report_json(result)
            if options.curves:
                found["curves"] = list(map(curves_of, whole_models(result.snapshot)))
            text = json.dumps(found, allow_nan=False)  # its own `indent` is far slower
            return msgspec.json.format(text.encode(), indent=2), b"\n"
        case "csv":
            return periodic_csv(result.snapshot)
        case "html":
            return [saved_page(result).encode()]
        case "document":
            from monitor.outputs.periodic.document import periodic_html  # it loads Jinja

            origin = Origin(settings, wall_clock(), result.files, result.span, result.notes)
            return periodic_html(result.snapshot, origin)
    return []


def write_cases(snapshot: Snapshot, path: Path) -> None:
    found = chosen_cases(snapshot, {})
    try:
        with path.open("wb") as file:
            file.writelines(found.pieces(is_csv=path.suffix.lower() != ".json"))
    except OSError as error:
        raise MonitorError(f"cannot write {path}: {error.strerror}") from None
    if found.truncated:
        print("warning: --cases has only the newest, as many as `max_cases`", file=sys.stderr)


def write_audits(result: Report, path: Path) -> Report:
    """Gives the report with a note on each."""
    if not result.audits:
        raise MonitorError("--audit has nothing to choose: no case has an id and lacks a label")
    try:
        path.write_bytes(audit_csv(result.audits))
    except OSError as error:
        raise MonitorError(f"cannot write {path}: {error.strerror}") from None
    is_named = len(result.snapshot.models) > 1
    notes = [f"Model {printable(a.model)}: " * is_named + audit_summary(a) for a in result.audits]
    return replace(result, notes=[*result.notes, *notes])
