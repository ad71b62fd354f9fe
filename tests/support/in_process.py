"""The whole service inside the test's process, where a test can shorten its pauses."""

import asyncio
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import yaml

from monitor.app.service.service import Service
from monitor.app.web.app import create_app
from monitor.config.loading import config_of
from tests.support.processes import Scrape


@contextmanager
def in_process(config, **settings):
    service = Service(config_of(yaml.safe_load(config) | settings))
    service.start()
    transport = httpx.ASGITransport(create_app(service))
    http = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
    try:
        with asyncio.Runner() as runner:
            yield SimpleNamespace(
                scrape=lambda: Scrape(runner.run(http.get("/metrics")).text),
                status=lambda: runner.run(http.get("/api/v1/status")).json(),
            )
    finally:
        service.stop()
