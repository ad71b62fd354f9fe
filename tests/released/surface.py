"""Lists what users can depend on, by using the product as they do. Each entry is a line of text."""

import inspect
import json
import os
import re
from contextlib import closing

import monitor
from tests.kafka.broker import Broker
from tests.released.webhook import webhook
from tests.support.processes import Server, eventually, json_lines, run

SETTINGS = {
    "clock": "arrival",
    "windows": ["1h"],
    "segments": ["region"],
    "max_segments": 2,
    "features": ["amount"],
    "beta": 2,
    "costs": {"false_negative": 10, "false_positive": 1},
    "models": {"fraud": {}, "topics": {"classes": ["a", "b", "c"]}},
    "alerts": [
        {"name": "Threshold", "model": "fraud", "metric": "recall", "window": "1h"}
        | {"below": 0.6, "above": 0.99, "min_events": 20, "per": "region"}
        | {"labels": {"team": "risk"}, "annotations": {"runbook": "See the wiki."}},
        {"name": "Spike", "model": "fraud", "spike": "false_negatives", "baseline": 0.1},
        {"name": "Silence", "silent_for": "1d"},
    ],
}
ROUTES = [
    *("/", "/page/data", "/page/plotly.js", "/metrics", "/-/healthy", "/-/ready"),
    *("/api/v1/events", "/api/v1/kserve", "/api/v1/status", "/api/v1/curves"),
]
_KEYED_BY_NAME = re.compile(r"\.(models|windows|classes|segments|segments\.\*)$")


def events():
    """An incident that ends, three segments, two models, a join, a correction and a bad row."""
    fraud = [(1, 0.2, "eu"), (1, 0.9, "us")] * 30 + [(0, 0.1, "eu"), (0, 0.7, "eu")] * 5
    fraud += [(1, 0.9, "eu")] * 200
    rows = [{"model": "fraud", "label": y, "score": x, "region": at} for y, x, at in fraud]
    rows += [
        {"model": "fraud", "label": 1, "score": 0.9, "region": region} for region in ("us", "asia")
    ]
    scores = [[0.6, 0.3, 0.1], [0.1, 0.6, 0.3], [0.3, 0.1, 0.6]]
    rows += [
        {"model": "topics", "label": y, "score": x, "region": "eu"} for y in "abc" for x in scores
    ]
    rows = [row | {"amount": number % 7} for number, row in enumerate(rows)]
    rows += [
        {"model": "fraud", "id": "a", "score": 0.9},
        {"id": "a", "label": 0},
        {"id": "a", "label": 1},
    ]
    rows += [{"id": "b", "label": 1}, {"model": "fraud", "label": 1, "score": "high"}]
    return [row | {"timestamp": 1_736_154_000 + number} for number, row in enumerate(rows)]


def key_paths(value, path=""):
    """With `*` for a key that is the name of a model, window, class, field or segment."""
    if isinstance(value, list):
        return set().union(*(key_paths(item, f"{path}[]") for item in value))
    if not isinstance(value, dict):
        return set()
    inner = [(f"{path}.{'*' if _KEYED_BY_NAME.search(path) else k}", v) for k, v in value.items()]
    return set().union(*({path} | key_paths(item, path) for path, item in inner))


def of_the_commands():
    def rows_of_help(*command):
        text = run(*command, "--help", env=os.environ | {"COLUMNS": "200", "TERM": "dumb"}).stdout
        return re.findall(r"^[│|] (?:\*  |   )?((?:--)?[a-z][a-z-]*) ", text, re.MULTILINE)

    found = set(rows_of_help())
    for command in [name for name in found if not name.startswith("-")]:
        found |= {f"{command} {flag}" for flag in rows_of_help(command) if flag.startswith("-")}
    return {"commands and flags": found}


def of_the_report(folder):
    (folder / "events.jsonl").write_text(json_lines(events()))
    (folder / "report.yaml").write_text(json.dumps(SETTINGS))
    flags = "--config report.yaml --format json --curves"
    arguments = [folder / word if "." in word else word for word in flags.split()]
    done = run("report", folder / "events.jsonl", *arguments)
    assert done.returncode == 0, done.stderr
    return {"report JSON": key_paths(json.loads(done.stdout))}


def of_the_server(folder):
    with webhook() as (url, bodies), closing(Broker(address=None)) as broker:
        kafka = {"brokers": broker.address, "topics": [broker.topic("events")]}
        config = SETTINGS | {"notify": [{"webhook": url}], "sources": [{"kafka": kafka}]}
        (folder / "serve.yaml").write_text(json.dumps(config))
        with closing(Server(folder / "log", "--config", folder / "serve.yaml")) as server:
            server.wait_until_listening()
            reply = server.post(events()[:60]).json()
            eventually(lambda: len(bodies) >= 2)
            eventually(lambda: server.scrape().values("classifier_kafka_lag_messages"))
            series = _series(server.scrape())  # some exist only while an alert fires
            reply = [reply, server.post(events()[60:]).json()]
            eventually(lambda: len(bodies) >= 4)
            query = "model=fraud&window=1h&class=1&field=region&segment=eu"
            curves = [server.http.get(f"/api/v1/curves?{q}").json() for q in ("", query)]
            return {
                "metrics": series | _series(server.scrape()),
                "status JSON": key_paths(server.status()),
                "curves JSON": set().union(*map(key_paths, curves)),
                "reply JSON": set().union(*map(key_paths, reply)),
                "webhook JSON": set().union(*map(key_paths, bodies)),
                "routes": {
                    f"{method} {route}"
                    for route in ROUTES
                    for method in ("GET", "HEAD", "POST")
                    if server.http.request(method, route).status_code in (200, 400)
                },
            }


def _series(scrape):
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", scrape.text, re.MULTILINE))
    found = {f"{name} is a {kind}" for name, kind in types.items()}
    found |= {f"{sample.name}{{{','.join(sorted(sample.labels))}}}" for sample in scrape.samples}
    return {entry for entry in found if entry.startswith("classifier_")}


def of_python():
    found = set(monitor.__all__)
    members = {
        monitor.Monitor: "__init__ from_file record record_many status register",
        monitor.HistogramROCAUC: "__init__ update revert get",
    }
    for owner, names in members.items():
        for name in names.split():
            found |= _parameters(f"{owner.__name__}.{name}", getattr(owner, name))
    found.add(
        f"HistogramROCAUC.error_bound is a {type(monitor.HistogramROCAUC.error_bound).__name__}"
    )
    instance = monitor.Monitor(**SETTINGS)
    receipt = instance.record_many(model="fraud", label=[1, 7], score=[0.9, 0.1])
    for name, result in {"record_many()": receipt, "errors[]": receipt.errors[0]}.items():
        found |= {f"{name}.{field} is item {at}" for at, field in enumerate(result._fields)}
    for event in events():
        instance.record(event)
    return {"Python calls": found, "Python status": key_paths(instance.status())}


def _parameters(name, function):
    parameters = inspect.signature(function).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    found = {f"{name} requires {required}"}
    for at, each in enumerate(parameters):
        place = f" at {at}" if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        has_value = isinstance(each.default, int | None)
        default = f", by default {each.default}" if has_value else ""
        found.add(f"{name} takes {each.name}, {each.kind.description}{place}{default}")
    return found
