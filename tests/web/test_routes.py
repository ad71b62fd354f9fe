import asyncio
import gzip
import json
from concurrent.futures import Future
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx
import pytest
import yaml
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from monitor.app.service.service import Service
from monitor.app.web import duration, inbox, reads
from monitor.app.web.app import create_app
from monitor.config.loading import config_of
from tests.support.processes import Scrape, json_lines
from tests.support.stepped import FN, TP

pytestmark = pytest.mark.anyio

EVENTS = "/api/v1/events"
TOKEN = {"Authorization": "Bearer s3cret"}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def client_of(config="{}"):
    """The whole service, reached without a socket."""
    service = Service(config_of(yaml.safe_load(config)))
    service.start()
    transport = httpx.ASGITransport(create_app(service))
    try:
        async with httpx.AsyncClient(
            transport=transport, base_url="http://127.0.0.1:10910"
        ) as http:
            yield http
    finally:
        service.stop()


async def counted(http):
    scrape = Scrape((await http.get("/metrics", headers=TOKEN)).text)
    return sum(scrape.values("classifier_outcomes_total"))


@pytest.mark.parametrize(
    ("body", "accepted"),
    [
        (json.dumps(TP), 1),
        (json.dumps(TP, indent=2), 1),
        (json.dumps([TP, FN]), 2),
        (json_lines([TP, FN]), 2),
        ("label,score\n1,0.9\n1,0.2", 2),
        (gzip.compress(json_lines([TP, FN]).encode(), mtime=0), 2),
    ],
)
async def test_each_form_of_body_is_counted(body, accepted):
    async with client_of() as http:
        answer = await http.post(EVENTS, content=body)
        assert answer.json() == {"accepted": accepted, "rejected": 0, "errors": []}
        assert await counted(http) == accepted


async def test_bad_rows_are_named_by_line_and_only_a_wholly_bad_body_is_a_400():
    async with client_of() as http:
        mixed = await http.post(EVENTS, content=json_lines([TP]) + "{oops\n" + json_lines([FN]))
        bad = await http.post(EVENTS, json={"label": "maybe", "score": 1})
        status = (await http.get("/api/v1/status")).json()
    assert (mixed.status_code, mixed.json()["accepted"], bad.status_code) == (200, 2, 400)
    assert [error["line"] for error in mixed.json()["errors"]] == [2]
    assert [row["reason"] for row in status["recent_rejections"]][1:] == ["unknown_label"]


async def test_single_events_sent_together_each_get_their_own_answer():
    bodies = [json.dumps(TP) if number % 3 else '{"label": 1, "score":' for number in range(600)]
    async with client_of() as http:
        answers = await asyncio.gather(*(http.post(EVENTS, content=body) for body in bodies))
        assert [answer.status_code for answer in answers] == [400, 200, 200] * 200
        assert await counted(http) == 400


async def test_a_retry_with_the_same_key_counts_once():
    async with client_of() as http:
        key = {"Idempotency-Key": "a"}
        first, again = [await http.post(EVENTS, json=[TP, {}], headers=key) for _ in range(2)]
        other = await http.post(EVENTS, json=[FN], headers=key)
        assert (again.json(), other.status_code, await counted(http)) == (first.json(), 422, 1)


async def test_a_full_queue_answers_429_and_drops_nothing_silently(monkeypatch):
    monkeypatch.setattr(inbox, "MOST_REQUESTS", 5)
    async with client_of() as http:
        answers = await asyncio.gather(*(http.post(EVENTS, json=[TP]) for _ in range(40)))
        refused = [answer for answer in answers if answer.status_code != 200]
        assert {(each.status_code, each.headers["Retry-After"]) for each in refused} == {(429, "1")}
        assert await counted(http) == 40 - len(refused) > 0


async def test_a_body_that_never_ends_gets_408_and_gives_its_place_back(monkeypatch):
    async def unfinished():
        yield b'{"label": 1, '
        await asyncio.Event().wait()

    monkeypatch.setattr(inbox, "SLOWEST_BODY_SECONDS", 0.05)
    monkeypatch.setattr(inbox, "MOST_REQUESTS", 2)
    async with client_of() as http:
        for _ in range(2):
            answers = await asyncio.gather(*(http.post(EVENTS, content=unfinished()) for _ in "ab"))
            assert [answer.status_code for answer in answers] == [408, 408]
            assert (await http.post(EVENTS, json=[TP])).status_code == 200
        assert await counted(http) == 2


async def test_a_scrapes_duration_is_all_that_its_client_waits(monkeypatch):
    clock, blocked = SimpleNamespace(now=0), asyncio.Queue()
    monkeypatch.setattr(duration, "time", SimpleNamespace(monotonic=lambda: clock.now))
    (service := Service(config_of({}))).start()
    app, snapshot = create_app(service), service.writer.snapshot().result()
    service.stop()

    def blocked_snapshot():
        blocked.put_nowait(future := Future())
        return future

    async def slow_client(scope, receive, send):
        async def read(message):
            await send(message)
            clock.now += 10 * (message["type"] == "http.response.body")

        await app(scope, receive, read)

    def total(kind):
        return service.registry.get_sample_value(f"classifier_scrape_duration_seconds_{kind}")

    monkeypatch.setattr(service.writer, "snapshot", blocked_snapshot)
    transport = httpx.ASGITransport(slow_client)
    async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as http:
        first = asyncio.create_task(http.get("/metrics"))
        for_first = await blocked.get()
        second = asyncio.create_task(http.get("/metrics"))  # it waits for the first one's turn
        for _ in range(20):
            await asyncio.sleep(0)
        clock.now += 3
        for_first.set_result(snapshot)
        assert (await first).is_success
        assert (total("count"), total("sum")) == (1, 3 + 10)
        clock.now += 1
        (await blocked.get()).set_result(snapshot)
        assert (await second).is_success
        assert (total("count"), total("sum")) == (2, 13 + (13 + 1 + 10))


async def test_a_body_past_the_limit_is_refused_also_when_it_is_compressed():
    async with client_of() as http:
        for body in (large := b" " * (33 << 20), gzip.compress(large, 1)):
            assert (await http.post(EVENTS, content=body)).status_code == 413


@pytest.mark.parametrize(
    ("config", "headers", "writing", "reading"),
    [
        ("{}", {}, 200, 200),
        ("{}", {"Origin": "http://127.0.0.1:10910"}, 200, 200),
        ("{}", {"Origin": "https://example.com"}, 403, 200),
        ("{}", {"Origin": "null"}, 403, 200),
        ("{}", {"Origin": "http://example.com:10910", "Host": "example.com:10910"}, 403, 403),
        ("listen: 0.0.0.0:1", {}, 403, 200),
        ("{listen: '0.0.0.0:1', auth: {allow_anonymous_writes: true}}", {}, 200, 200),
        ("auth: {token: s3cret}", {}, 401, 200),
        ("auth: {token: s3cret, protect_reads: true}", {"Authorization": "Bearer s3"}, 401, 401),
        ("auth: {token: s3cret, protect_reads: true}", TOKEN, 200, 200),
    ],
)
async def test_who_may_write_and_read(config, headers, writing, reading):
    async with client_of(config) as http:
        assert (await http.post(EVENTS, json=TP, headers=headers)).status_code == writing
        assert await counted(http) == (writing == 200)
        for route in ("/metrics", "/api/v1/status"):
            answer = await http.get(route, headers=headers)
            assert (answer.status_code, "s3cret" in answer.text) == (reading, False)
        for probe in ("/-/healthy", "/-/ready"):
            assert (await http.get(probe)).status_code == 200


async def test_openmetrics_passes_its_strict_parser():
    async with client_of("segments: [region]") as http:
        await http.post(EVENTS, json=[TP | {"region": 'a"\\\n'}, {"id": 1, "label": 1}, FN])
        answer = await http.get("/metrics", headers={"Accept": "application/openmetrics-text"})
    names = {family.name for family in text_string_to_metric_families(answer.text)}
    assert {"classifier_segment_recall", "process_resident_memory_bytes"} <= names


async def test_a_status_that_is_too_large_says_how_to_ask_for_less(tmp_path, monkeypatch):
    monkeypatch.setattr(reads, "SMALL_BYTES", 0)
    monkeypatch.setattr(reads, "MOST_BYTES", 2_000_000)
    async with client_of(f"{{segments: [region], state_dir: {tmp_path}}}") as http:
        await http.post(EVENTS, json=[TP | {"region": n} for n in range(200)])

        async def status(query):
            return (await http.get(f"/api/v1/status?{query}")).json()

        assert "name a `model` or a `window`" in (await status(""))["error"]
        [one] = (await status("window=1h"))["models"]["default"]["windows"].values()
        assert len(one["segments"]["region"]) == 200
        [day] = (await status("segments=false&by=day"))["models"]["default"]["periods"].values()
        assert (day["events"], day["segments"]) == (200, {})
        assert "no window '2h'" in (await status("window=2h"))["error"]
        assert "true or false" in (await status("segments=no"))["error"]


async def test_the_monitor_exports_its_own_health(tmp_path):
    async with client_of(f"{{sources: [{{file: {tmp_path}/*.jsonl}}]}}") as http:
        await http.post(EVENTS, json=TP)
        await http.get("/metrics")
        scrape = Scrape((await http.get("/metrics")).text)
    for work in "scrape", "commit":
        assert scrape.value(f"classifier_{work}_duration_seconds_count") == 1
        assert scrape.value(f"classifier_{work}_duration_seconds_sum") > 0
    assert scrape.value("classifier_queue_depth") is not None
    assert 0 < scrape.value("classifier_source_lag_seconds", source="files") < 60


def test_allowed_hosts_and_anonymous_writes_beside_a_token(serve):
    server = serve(
        config="auth: {token: t, allow_anonymous_writes: true, allowed_hosts: ['*.example.com']}"
    )
    for host, status in ("a.example.com:80", 200), ("10.0.0.1", 200), ("example.com.test", 403):
        for path in "/metrics", "/api/v1/status", "/page/data":
            assert server.http.get(path, headers={"Host": host}).status_code == status
        assert server.http.get("/-/ready", headers={"Host": host}).status_code == 200
    assert server.http.post("/api/v1/kserve", headers={"ce-type": "x"}).status_code == 200
    assert server.post([{"label": 1, "score": 0.9}]).status_code == 401


def test_a_short_document_is_not_taken_for_one_event(serve):
    rows = [{"label": 1, "score": 0.9}] * 2
    assert serve().post([{"results": rows}]).json()["accepted"] == 2
