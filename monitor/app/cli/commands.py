"""The commands. Slow imports are inside each command, so that --help and `check` are quick."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from monitor.app.cli.logs import start_logging
from monitor.app.cli.options import Listen, Loader, with_settings
from monitor.app.cli.remote import accept, forget, retract
from monitor.app.cli.report import report
from monitor.config.loading import load_config
from monitor.config.schema import DEFAULT_STATE_DIR, Config
from monitor.counts.capacity import capacity_of
from monitor.errors import MonitorError
from monitor.text import counted, printable
from monitor.times import wall_clock

_A_DAY = 1000, 10_000, 100_000, 1_000_000

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("classifier-monitor"))
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Live precision, recall and AUC of production classifiers. Start with `monitor demo`."""


@app.command()
def demo(listen: Listen = None) -> None:
    """Serve a live example with an incident in it."""
    from monitor.app.demo import run_demo

    start_logging()
    run_demo(listen)


@app.command()
@with_settings
def serve(
    load: Loader,
    files: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FILE]...",
            help="Files, folders, globs or s3:// URLs to follow; - is standard input.",
        ),
    ] = None,
    listen: Listen = None,
    clock: Annotated[
        Literal["event", "arrival"] | None,
        typer.Option(help="Date a row by its timestamp, or by its arrival.", show_default="event"),
    ] = None,
    state_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep state here across restarts.",
            show_default=str(DEFAULT_STATE_DIR),
        ),
    ] = None,
    no_state: Annotated[
        bool, typer.Option("--no-state", help="Keep nothing when the monitor stops.")
    ] = False,
) -> None:
    """Follow files, take events over HTTP, and serve metrics, alerts and a live page."""
    if no_state and state_dir:
        raise MonitorError("give --state-dir or --no-state, not both")

    def configured() -> Config:
        state = False if no_state else state_dir
        return load(files, listen=listen, clock=clock, state_dir=state).for_serving()

    configured()  # report config mistakes before the slow imports
    from monitor.app.serve import serve as run

    start_logging()
    run(configured)


StateDir = Annotated[Path, typer.Argument(metavar="STATE_DIR")]


@app.command()
def backup(
    state_dir: StateDir,
    destination: Annotated[Path, typer.Argument(metavar="DESTINATION", help="A new folder.")],
) -> None:
    """Copy a state directory as of one commit, also while `serve` runs."""
    from monitor.store.backup import back_up

    size = _size(max(back_up(state_dir, destination), 1_000_000))
    print(f"Copied and checked {size}. To restore it, serve {destination} as the state directory.")


@app.command()
def repair(state_dir: StateDir) -> None:
    """Keep all that is sound in a damaged state directory, and say what was lost."""
    from monitor.store.repair import repair as repair_directory

    lost, aside = repair_directory(state_dir)
    if not lost:
        print(f"{state_dir} is sound. Nothing was changed.")
        return
    print(f"Repaired {state_dir}. Lost:", *(f"- {printable(line)}" for line in lost), sep="\n")
    print(f"The files as they were are in {aside}; delete it when you no longer need them.")


for command in report, accept, forget, retract:
    app.command()(command)


@app.command()
def worker(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The YAML config of `serve`.")],
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve its probes and metrics here.")
    ] = None,
) -> None:
    """Run one worker of the scale-out join on Kafka."""
    loaded = load_config(config)
    if not loaded.workers:
        raise MonitorError(f"{config}: a worker needs `workers: {{results: TOPIC}}`")
    if not find_spec("quixstreams"):
        raise MonitorError("this needs Quix Streams; install the monitor with its `worker` extra")
    with warnings.catch_warnings(record=True):  # of libraries that it imports and does not use
        from monitor.app.cluster.worker import run_worker

    start_logging()
    with ExitStack() as stack:
        if listen:
            from monitor.app.web.worker import serving_health

            wanted = load_config(None, {"listen": listen}).listen
            bound = stack.enter_context(serving_health(loaded, wanted))
            logging.getLogger(__name__).info("listening on http://%s (metrics at /metrics)", bound)
        run_worker(loaded, loaded.workers)


@app.command()
def check(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A YAML config.")],
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The state that `serve` would start from.")
    ] = None,
) -> None:
    """Validate a config. Show what it would set aside, and the series and memory it can reach."""
    config = load_config(file, {"state_dir": state_dir} if state_dir else {})
    from monitor.counts.memory import memory_of

    models = counted(len(config.models), "model") if config.models else "any model"
    sources = counted(len(config.sources), "source")
    rules = counted(len(config.alerts), "alert rule")
    print(f"{file} is valid: {models}, {sources}, {rules}")
    state_dir = config.for_serving().state_dir
    where = " in its working folder" * (state_dir != config.state_dir)
    print(f"`serve` keeps {f'its state in {state_dir}{where}' if state_dir else 'no state'}")
    for warning in _warnings_about(config):
        print(f"warning: {warning}", file=sys.stderr)
    reach = capacity_of(config)
    in_use = counted(reach.models, "model") + ("" if config.models else " (`max_models`)")
    fields = (config.settings_of(name).segments for name in config.models or [""])
    print(f"With {in_use}{' and every segment (`max_segments`)' if any(fields) else ''} in use:")
    print(f"  Series  up to {reach.series:,}")
    if reach.series > config.max_series:
        print(
            f"          past `max_series` ({config.max_series:,}) a scrape has the worst segments"
        )
    print("  Memory  to plan for, by the predictions that each model makes a day:")
    print(" " * 22 + "".join(f"{rate:>12,}" for rate in _A_DAY))
    for count in dict.fromkeys([1, min(10, reach.models), reach.models]):
        sizes = (_size(memory_of(config, count, rate)) for rate in _A_DAY)
        print(f"{counted(count, 'model'):>22}" + "".join(f"{size:>12}" for size in sizes))


def _warnings_about(config: Config) -> Iterator[str]:
    if config.auth.token and config.auth.allow_anonymous_writes:
        effect = "nothing" if config.auth.kserve_token else "only /api/v1/kserve"
        yield f"auth.allow_anonymous_writes: beside a `token`, it opens {effect}"
    if (folder := config.for_serving().state_dir) and os.path.lexists(folder / "state.sqlite"):
        from monitor.store.preview import losses_in

        try:
            losses = losses_in(folder / "state.sqlite", config.monitoring, wall_clock())
            yield from map(printable, losses)
        except MonitorError as error:
            yield str(error)
    if any(receiver.apprise for receiver in config.notify):
        from monitor.alerts.notify.channels import warnings_about

        yield from warnings_about(config.notify)


def _size(size: int) -> str:
    return f"{size / 1e6:.0f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"
