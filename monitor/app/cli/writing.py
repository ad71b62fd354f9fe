"""Writes what `monitor report` has found, to files and to standard output."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TextIO

import msgspec

from monitor.app.cli.progress import progress_bar
from monitor.app.replay.settings import NO_DEFAULT_RULES
from monitor.config.monitoring import Monitoring
from monitor.engine.snapshot import Snapshot
from monitor.errors import MonitorError
from monitor.figures.notes import on_sampling
from monitor.figures.selection import Selection
from monitor.outputs.audit import audit_csv, audit_summary
from monitor.outputs.cases import chosen_cases
from monitor.outputs.curves import curves_of, whole_models
from monitor.outputs.interpretation import interpretation_json
from monitor.outputs.page import saved_page
from monitor.outputs.periodic.contents import Origin
from monitor.outputs.periodic.table import periodic_csv
from monitor.outputs.report import Report, report_json
from monitor.text import printable
from monitor.times import wall_clock


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    """Opens a file for writing, or standard output, and explains a failure to write."""
    try:
        with path.open("w", encoding="utf-8") if path else nullcontext(sys.stdout) as file:
            yield file
    except BrokenPipeError:
        raise  # the reader has seen enough; Typer ends quietly
    except OSError as error:
        raise MonitorError(f"cannot write {path or 'the report'}: {error.strerror}") from None


def write_report(
    result: Report, settings: Monitoring, format: str, curves: bool, output: Path | None
) -> None:
    """Writes any format but text. The file is opened only once all of it is rendered."""
    with progress_bar("writing the report"):
        pieces = [*_rendered(result, settings, format, curves)]
    with opened(output) as file:
        file.buffer.writelines(pieces)


def _rendered(result: Report, settings: Monitoring, format: str, curves: bool) -> Iterable[bytes]:
    if format == "json":
        found = report_json(result)
        if curves:
            found["curves"] = list(map(curves_of, whole_models(result.snapshot)))
        text = json.dumps(found, allow_nan=False)  # its own `indent` is far slower
        return msgspec.json.format(text.encode(), indent=2), b"\n"
    if format == "csv":
        return periodic_csv(result.snapshot)
    if not result.snapshot.by:
        return [saved_page(result).encode()]
    from monitor.outputs.periodic.document import periodic_html  # it loads Jinja

    origin = Origin(
        settings, wall_clock(), result.files, result.span, result.notes, result.on_late_labels
    )
    return periodic_html(result.snapshot, origin)


def notes_beside_csv(result: Report) -> Iterator[str]:
    """Gives those that the printable document has, since a table has no place for them."""
    for name, model in (models := result.snapshot.models).items():
        notes = [*interpretation_json(model)["notes"], *result.on_late_labels(model)]
        notes += on_sampling(Selection(model, model.main_window))
        yield from (f"Model {printable(name)}: " * (len(models) > 1) + note for note in notes)
    yield from (note for note in result.notes if note != NO_DEFAULT_RULES)


def write_cases(snapshot: Snapshot, path: Path) -> None:
    found = chosen_cases(snapshot, {})
    with opened(path) as file:
        file.buffer.writelines(
            found.as_json() if path.suffix.lower() == ".json" else found.as_csv()
        )
    if found.truncated:
        print("warning: --cases has only the newest, as many as `max_cases`", file=sys.stderr)


def write_audits(result: Report, path: Path) -> Report:
    """Returns the report with a note on each audit."""
    if not result.audits:
        raise MonitorError("--audit has nothing to choose: no case has an id and lacks a label")
    with opened(path) as file:
        file.buffer.write(audit_csv(result.audits))
    is_named = len(result.snapshot.models) > 1
    notes = [f"Model {printable(a.model)}: " * is_named + audit_summary(a) for a in result.audits]
    return replace(result, notes=[*result.notes, *notes])
