"""Defines the commands that ask a running monitor to change something."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from monitor.errors import MonitorError
from monitor.text import counted, printable, quoted

Url = Annotated[
    str,
    typer.Option(
        envvar="MONITOR_URL", help="The monitor's address. Its token is read from MONITOR_TOKEN."
    ),
]
_Given = list[str] | None  # a list, so that a repeated option can be refused
_LOCAL = "http://127.0.0.1:10910"


def accept(
    alert: Annotated[str, typer.Argument(metavar="ALERT", help="The name of a firing rule.")],
    model: Annotated[_Given, typer.Option(help="Needed if it fires for several.")] = None,
    class_name: Annotated[_Given, typer.Option("--class", help="Only this class.")] = None,
    segment: Annotated[_Given, typer.Option(help="Only this value of its `per`.")] = None,
    url: Url = _LOCAL,
) -> None:
    """Make an alert's present rate the new normal."""
    where = {"model": model, "class": class_name, "segment": segment}
    query = {key: _only(key, given) for key, given in where.items() if given}
    _show(_ask("POST", url, f"alerts/{_step(alert)}/accept", params=query))


def forget(
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]")] = None,
    segment: Annotated[
        _Given, typer.Option(metavar="FIELD=VALUE", help="Only this segment of it.")
    ] = None,
    past_limits: Annotated[
        bool,
        typer.Option("--past-limits", help="Instead, what a change of config would delete later."),
    ] = False,
    url: Url = _LOCAL,
) -> None:
    """Remove a model or a segment, with its series, alerts and waiting ids."""
    if past_limits == bool(model) or (past_limits and segment):
        raise MonitorError("name a MODEL, or give --past-limits alone")
    path = f"models/{_step(model)}" if model else "past-limits"
    if segment:
        field, _, value = _only("segment", segment).partition("=")
        if not (field and value):
            raise MonitorError(f"--segment: write {quoted(segment[0])} as FIELD=VALUE")
        path += f"/segments/{_step(field)}/{_step(value)}"
    _show(_ask("DELETE", url, path))


def retract(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Labels or ids; - is standard input.")
    ],
    url: Url = _LOCAL,
) -> None:
    """Take back the label of every id in a file."""
    try:
        body = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise MonitorError(f"{printable(str(file))}: {error.strerror}") from None
    receipt = _ask("POST", url, "retractions", content=body)
    sent, matched = receipt["accepted"], receipt.get("matched", 0)
    print(
        f"Sent {counted(sent, 'retraction')}: {matched:,} took back a label, and "
        f"{sent - matched:,} matched none; {receipt['rejected']:,} rejected."
    )
    for row in receipt["errors"][:5]:
        print(f"  line {row['line']}: {printable(row['message'])}")
    if not sent:
        raise typer.Exit(2)


def _only(option: str, given: list[str]) -> str:
    if len(given) > 1:
        raise MonitorError(f"--{option} is repeated; run the command once for each")
    return given[0]


def _step(name: str) -> str:
    return quote(name, safe="").replace(".", "%2E")  # or `..` would lead to the model


def _show(answer: dict[str, Any]) -> None:
    print("\n".join(map(printable, answer["done"])))


def _ask(method: str, url: str, path: str, **request: Any) -> dict[str, Any]:
    import httpx

    token = os.fsencode(os.environ.get("MONITOR_TOKEN", "").strip())
    if not token.decode(errors="replace").isprintable():
        raise MonitorError("MONITOR_TOKEN holds a line break or another control character")
    headers = {b"Authorization": b"Bearer " + token} if token else {}
    address = f"{'' if '://' in url else 'http://'}{url.rstrip('/')}/api/v1/{path}"
    try:
        response = httpx.request(method, address, headers=headers, timeout=300, **request)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        cause = printable(str(error)) or type(error).__name__
        raise MonitorError(f"no monitor answers at --url: {cause}") from None
    if response.status_code == 401:
        problem = "refused the token" if token else "needs its token; put it"
        raise MonitorError(f"the monitor {problem} in MONITOR_TOKEN")
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    if answer.keys() & {"done", "accepted"} and response.status_code in (200, 400):
        return answer
    if answer.keys() == {"error"} and response.is_client_error:
        raise MonitorError(printable(str(answer["error"])))
    status, text = f"{response.status_code} {response.reason_phrase}", response.text[:200]
    raise MonitorError(f"--url answered {status}: {printable(' '.join(text.split()))}")
