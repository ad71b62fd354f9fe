import csv
import stat

import httpx
import pytest

from monitor.app.cli import remote
from monitor.app.web import access
from monitor.errors import MonitorError
from monitor.outputs.csv_text import csv_pieces
from tests.support.stepped import FN, Stepped
from tests.web.test_routes import EVENTS, TOKEN, anyio_backend, client_of  # noqa: F401

pytestmark = pytest.mark.anyio

CONFIG = """
auth: {token: s3cret}
segments: [region]
alerts: [{name: Misses, spike: false_negatives, baseline: 0.05}]
"""
SHOWING = "/api/v1/status", "/page/data", "/page/data?model=default&window=1h"
READS = *SHOWING, "/metrics", "/api/v1/curves"
BAD_ROWS = [{"label": "private", "score": 0.5}, {"label": 1, "score": "private"}]
BAD_ROWS += [FN | {"timestamp": "private"}, {"label": 1, "prediction": "private"}]


def misses(count, first=0):
    return [FN | {"id": f"private-{number}"} for number in range(first, first + count)]


async def test_ids_and_rejected_values_need_the_token_and_are_in_no_metric():
    async with client_of(CONFIG) as http:
        await http.post(EVENTS, json=misses(50) + BAD_ROWS, headers=TOKEN)
        assert (await http.get("/api/v1/cases")).status_code == 401
        for path in READS:
            assert "private" not in (await http.get(path)).raise_for_status().text, path
        for path in *SHOWING, "/api/v1/cases":
            assert "private-6" in (await http.get(path, headers=TOKEN)).text, path
        scrape = (await http.get("/metrics", headers=TOKEN)).text
        assert "false negatives in" in scrape and "private" not in scrape


async def test_the_ids_that_only_one_model_got_right_need_the_token():
    async with client_of(
        "{auth: {token: s3cret}, compare: [{champion: a, challenger: b}]}"
    ) as http:
        events = [{"model": "a", "score": 0.9}, {"model": "b", "score": 0.1}, {"label": 1}]
        await http.post(EVENTS, json=[e | {"id": "private"} for e in events], headers=TOKEN)
        assert "private" in (await http.get("/api/v1/status", headers=TOKEN)).text
        for path in READS:
            assert "private" not in (await http.get(path)).raise_for_status().text, path


async def test_the_cases_to_audit_need_the_token():
    async def get(query=""):
        return await http.get(f"/api/v1/audit?{query}", headers=TOKEN)

    async with client_of(CONFIG) as http:
        waiting = [{"id": f"private-{n}", "score": n / 50} for n in range(50)]
        await http.post(EVENTS, json=[*waiting, FN | {"id": "labeled"}], headers=TOKEN)
        assert (await http.get("/api/v1/audit")).status_code == 401
        header, *rows = (answer := await get("size=20&since=1h")).text.split()
        assert (header, len(set(rows)), answer.text) == (
            "id,weight",
            20,
            (await get("size=20")).text,
        )
        assert "20 of 50 cases without a label" in answer.headers["audit-summary"]
        assert len((await get("format=json")).json()["cases"]) == 50
        refused = "size=0", "size=100001", "sizes=1", "model=other", "until=2020-01"
        assert [(await get(query)).status_code for query in refused] == [400, 400, 400, 404, 404]


async def test_a_firing_alert_keeps_its_wording_from_scrape_to_scrape():
    async def texts():
        return [line for line in (await http.get("/metrics")).text.split("\n") if "text=" in line]

    async with client_of(CONFIG) as http:
        await http.post(EVENTS, json=misses(50), headers=TOKEN)
        before = await texts()
        await http.post(EVENTS, json=misses(1, first=50), headers=TOKEN)
        assert await texts() == before != []


async def test_signing_in_allows_reads_for_a_while_and_no_writes(monkeypatch):
    async with client_of(CONFIG) as http:
        assert (await http.post("/sign-in", headers={"Authorization": "Bearer s"})).is_client_error
        cookie = (await http.post("/sign-in", headers=TOKEN)).headers["set-cookie"]
        assert "HttpOnly" in cookie and "s3cret" not in cookie
        assert (await http.get("/api/v1/cases")).status_code == 200
        assert (await http.post(EVENTS, json=FN)).status_code == 401
        assert (await http.post("/sign-in")).status_code == 401
        changed = {"Cookie": cookie.partition(";")[0].replace("=", "=9")}
        assert (await http.get("/api/v1/cases", headers=changed)).status_code == 401
        monkeypatch.setattr(access, "SESSION_SECONDS", -1)
        old = (await http.post("/sign-in", headers=TOKEN)).headers["set-cookie"].partition(";")[0]
        assert (await http.get("/api/v1/cases", headers={"Cookie": old})).status_code == 401


@pytest.mark.parametrize("listen", ["127.0.0.1:1", "0.0.0.0:1"])
async def test_every_read_checks_the_host(listen):
    known = "monitor:10910", "monitor.ns.svc", "10.0.0.1", "[::1]:80", "ml.example.com"
    async with client_of(
        f"{{listen: '{listen}', external_url: 'https://ml.example.com/m'}}"
    ) as http:
        await http.post(EVENTS, json=FN)
        for path in *READS, "/api/v1/cases":
            assert (await http.get(path, headers={"Host": "other.example"})).status_code == 403
            for host in known:
                assert (await http.get(path, headers={"Host": host})).status_code != 403


async def test_retractions_have_keys_of_their_own_and_say_how_many_matched():
    key, labels = {"Idempotency-Key": "k"}, [{"id": id_, "label": 1} for id_ in "ab"]
    async with client_of() as http:
        await http.post(EVENTS, json={"id": "a", "score": 0.1})
        await http.post(EVENTS, json=labels, headers=key)
        dry_run = await http.post("/api/v1/retractions?model=m1&dry_run=1", json=labels)
        assert dry_run.status_code == 400
        for _ in range(2):
            reply = await http.post("/api/v1/retractions", json=labels, headers=key)
            assert reply.json()["matched"] == 2
        assert (await http.post("/api/v1/retractions", json=labels)).json()["matched"] == 0


@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
def test_the_state_is_its_owners_alone(tmp_path, is_from_an_earlier_release):
    monitor = Stepped("", folder := tmp_path / "state")
    monitor.send(*({"id": number, "score": 0.5} for number in range(5000)))
    if is_from_an_earlier_release:
        monitor.store.close()
        for path in folder, *folder.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        monitor = Stepped("", folder)
    modes = {p.name: stat.S_IMODE(p.stat().st_mode) for p in (folder, *folder.rglob("*"))}
    assert "1.run" in modes and set(modes.values()) == {0o700, 0o600}, modes


@pytest.mark.parametrize("id_", ["x;=1+1", "=1+1", 'x;"=1', "x\t@a", "x\n+1", "x; -1+1"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_however_a_spreadsheet_splits(id_, delimiter):
    text = b"".join(csv_pieces(["id", "class"], [[id_, id_]])).decode()
    cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    ("status", "body", "token", "message"),
    [
        (502, b'{"message": "upstream is down"}', "", "502 Bad Gateway.*upstream is down"),
        (200, b"<html>Log in</html>", "", "200 OK.*Log in"),
        (401, b"{}", "pässword", "refused the token"),
        (200, b"{}", "a\nb", "line break"),
    ],
)
def test_a_remote_command_names_the_cause(monkeypatch, status, body, token, message):
    transport = httpx.MockTransport(lambda request: httpx.Response(status, content=body))
    monkeypatch.setattr(httpx, "request", httpx.Client(transport=transport).request)
    monkeypatch.setenv("MONITOR_TOKEN", token)
    with pytest.raises(MonitorError, match=message):
        remote.forget("fraud")
