"""From the page that came to the cases and back to quiet, with the real commands."""

import csv
import os
from urllib.parse import parse_qsl, urlsplit

from tests.support.processes import run

CONFIG = """
state_dir: state
external_url: https://monitor.example.com/
segments: [region]
auth: {token: s3cret}
alerts: [{name: Misses, spike: false_negatives, baseline: 0.05, per: region}]
"""
TOKEN = {"Authorization": "Bearer s3cret"}


def test_cases_retraction_accept_and_forget(serve, tmp_path):
    server = serve(config=CONFIG)
    ids = ["=1+1", *map(str, range(99))]
    for half in {"score": 0.1, "region": "e/u"}, {"label": 1}:
        server.post([{"id": id_} | half for id_ in ids], headers=TOKEN)

    def command(*arguments, token="s3cret"):
        env = os.environ | {"MONITOR_TOKEN": token, "MONITOR_URL": server.url}
        result = run(*arguments, env=env)
        return result.stdout + result.stderr

    (link,) = (s.labels["text"] for s in server.scrape().samples if s.name.endswith("alert_link"))
    assert link.startswith("https://monitor.example.com/#")
    where = dict(parse_qsl(urlsplit(link).fragment))
    assert (where["alert"], where["segment"]) == ("Misses", "e/u")
    asked = {key: where[key] for key in ("model", "field", "segment", "since")}
    table = server.http.get("/api/v1/cases", params=asked | {"format": "csv"}, headers=TOKEN).text
    assert {row["id"] for row in csv.DictReader(table.splitlines())} == {"'=1+1", *ids[1:]}
    assert server.http.get("/api/v1/status?time=1").json()["ignored_parameters"] == ["time"]
    assert "is no time" in server.http.get("/api/v1/status?since=tuesday").json()["error"]

    assert "MONITOR_TOKEN" in command("accept", "Misses", token="")
    assert server.http.delete("/api/v1/models/default").status_code == 401
    assert "is empty" in command("accept", "Misses", "--segment", "")
    assert "is repeated" in command("accept", "Misses", "--model", "x", "--model", "default")
    for method, path in ("POST", "alerts/Misses/accept"), ("DELETE", "models/default"):
        answer = server.http.request(method, f"/api/v1/{path}", json={"model": "x"}, headers=TOKEN)
        assert (answer.status_code, "reads no body" in answer.text) == (400, True)
    denied = server.http.post(
        "/api/v1/retractions", json={"id": "1", "retract": False}, headers=TOKEN
    )
    assert (denied.json()["rejected"], denied.json()["matched"]) == (1, 0)
    assert "Accepted" in command("accept", "Misses")
    (tmp_path / "ids.csv").write_text("id\n1\n2\nunknown\n")
    assert "Sent 3 retractions: 2 took back a label, and 1 matched none" in command(
        "retract", tmp_path / "ids.csv"
    )
    assert "forgotten" in command("forget", "default", "--segment", "region=e/u")
    assert "region=e/u of model default was forgotten" in server.log
    server.kill()

    status = serve(config=CONFIG).http.get("/api/v1/status?since=1d").json()
    assert [mark["action"] for mark in status["marks"]] == ["accept", "forget"]
    assert status["models"]["default"]["windows"]["range"]["events"] == 98
