"""`monitor report` in this process."""

import json
import re

from typer.testing import CliRunner

from monitor.app.cli.commands import app
from tests.support.processes import json_lines


def report(*arguments):
    """What it writes to standard output. A user's mistake is raised as MonitorError."""
    result = CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def report_json(*arguments):
    return json.loads(report(*arguments, "--format", "json"))


def files_of(folder, events, config=None):
    """The arguments that replay these events."""
    (folder / "events.jsonl").write_text(json_lines(events))
    if config is None:
        return [folder / "events.jsonl"]
    (folder / "monitor.yaml").write_text(json.dumps(config))
    return [folder / "events.jsonl", "--config", folder / "monitor.yaml"]


def rows_of(text):
    """The cells of each line of a terminal report."""
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]
