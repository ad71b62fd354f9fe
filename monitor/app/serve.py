"""`monitor serve`: the service behind an HTTP server, until a signal stops it."""

import asyncio
import logging
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

import prometheus_client
import uvicorn

from monitor.app.service.service import Service
from monitor.app.web.access import writes_are_open
from monitor.app.web.app import create_app
from monitor.app.web.listening import listener_on, server_settings
from monitor.config.schema import Config
from monitor.config.values import Address
from monitor.inputs.sources.base import Source

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    """Runs uvicorn, but leaves the signals to `serve`."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # uvicorn would raise the signal again before the state is saved


def serve(
    load: Callable[[], Config],
    extra: Sequence[Source] = (),
    on_ready: Callable[[Address], None] | None = None,
) -> None:
    config = load()
    prometheus_client.disable_created_metrics()
    import_module("river.metrics")  # or the first scrape would, slowly, while events come
    with listener_on(config.listen) as listener:
        address = Address(config.listen.host, listener.getsockname()[1])
        service = Service(config.model_copy(update={"listen": address}), extra)
        server = _Server(server_settings(create_app(service)))

        def stop(*_: object) -> None:
            server.should_exit = True

        def reload() -> None:
            if not server.should_exit:
                service.reload(load)

        async def run() -> None:
            service.failure.add_done_callback(stop)
            if on_ready:
                on_ready(address)
            with _signals_handled(stop, reload):
                service.start()
                log.info("listening on http://%s (metrics at /metrics)", address)
                if not (config.auth.token or writes_are_open(config)):
                    log.warning(
                        "events sent over HTTP are refused: on this address that needs `auth`"
                    )
                await server.serve([listener])
            service.writer.drain()

        try:
            with asyncio.Runner(loop_factory=server.config.get_loop_factory()) as runner:
                runner.run(run())
        finally:
            service.stop()
    if service.failure.done():
        service.failure.result()
    log.info("stopped")


@contextmanager
def _signals_handled(stop: Callable[[], None], reload: Callable[[], None]) -> Iterator[None]:
    """Stop on SIGTERM and SIGINT, reload in a thread on SIGHUP, and afterwards ignore all three.

    A reload starts only once the event loop is free, so never during start-up. The loop's own
    `add_signal_handler` is not used: closing the loop would make the signals fatal again before
    the state is saved.
    """
    loop = asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: stop())
    signal.signal(signal.SIGINT, lambda *_: stop())
    signal.signal(
        signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(loop.run_in_executor, None, reload)
    )
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})  # `monitor.app.cli.main` blocked it
    try:
        yield
    finally:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
