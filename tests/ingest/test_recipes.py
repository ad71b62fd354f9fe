"""The recipes of docs/guides/send-events.md run as written, and so do the ways into `serve`."""

import gzip
import json
import re
from pathlib import Path

import polars as pl
import pytest

from monitor.events.rejections import REASONS
from tests.support.outside import program
from tests.support.processes import eventually, shell
from tests.support.reading import counts

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = (DOCS / "guides/send-events.md").read_text()
PAGE = (DOCS / "reference/inputs.md").read_text()
RECIPES = dict(re.findall(r"^## ([^\n]+)\n(?:(?!^#).)*?^```sh\n(.*?)^```", GUIDE, re.M | re.S))
POSTED = {"HTTP": "default", "KServe": "churn"}
RESPONSE = {"ce-type": "org.kubeflow.serving.inference.response", "ce-id": "x"}


@pytest.mark.parametrize("title", [title for title in RECIPES if title not in POSTED])
def test_report_recipe_finds_one_hit_and_one_miss(title, tmp_path):
    output = shell(f"{RECIPES[title].rstrip()} --format json", tmp_path)
    status = json.loads(output)
    (model,) = status["models"].values()
    (figures,) = model["windows"]["all"]["classes"].values()
    assert (figures["tp"], figures["fn"], status["rejected"]) == (1, 1, {})


def test_ways_into_the_running_monitor(serve, tmp_path):
    program("curl")
    table = pl.DataFrame({"score": [0.9, 0.2], "label": [1, 1]})
    table.with_columns(model=pl.lit("parquet")).write_parquet(tmp_path / "a.data")
    array = table.with_columns(model=pl.lit("gzip")).write_json()
    (tmp_path / "b.data").write_bytes(gzip.compress(array.encode()))
    excel = table.with_columns(model=pl.lit("pipe")).write_csv(separator="\t").encode("utf-16")
    (tmp_path / "piped").write_bytes(excel)
    shell(RECIPES["SageMaker"].rpartition("monitor report")[0], tmp_path)
    config = """
    clock: arrival  # the capture is older than `label_wait`
    windows: [all]
    sources:
      - file: "*.data"
      - {file: "capture/**/*.jsonl", format: sagemaker, model: sagemaker}
    """
    with (tmp_path / "piped").open("rb") as piped:
        server = serve("-", config=config, stdin=piped)
    for title in POSTED:
        shell(RECIPES[title].replace("http://127.0.0.1:10910", server.url), tmp_path)
    for line in (tmp_path / "truth/09.jsonl").read_text().splitlines():
        assert server.http.post("/api/v1/events", content=line).json()["accepted"] == 1

    def found():
        status = server.status()
        return {model: counts(status, model=model) for model in status["models"]}

    models = [*POSTED.values(), "parquet", "gzip", "pipe", "sagemaker"]
    eventually(lambda: found() == dict.fromkeys(models, (1, 0, 1, 0)))

    def logged(headers, body='{"instances": [[1, 2]]}'):
        reply = server.http.post("/api/v1/kserve", content=body, headers=headers)
        return reply.status_code, reply.json().get("rejected")

    assert logged(RESPONSE | {"ce-type": "org.kubeflow.serving.inference.request"}) == (200, 0)
    assert logged(RESPONSE | {"ce-component": "explainer"}) == (200, 0)
    assert logged(RESPONSE) == (400, 1)
    assert logged({}) == (400, None)
    assert logged(RESPONSE | {"origin": "http://elsewhere.example"}) == (403, None)
    assert server.status()["rejected"] == {"malformed": 1}


def test_every_reason_is_documented():
    assert [reason for reason in REASONS if f"`{reason}`" not in PAGE] == []
