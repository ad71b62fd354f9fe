"""`monitor demo`: a real classifier on real data, with a bad release now and then."""

import json
import random
import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count
from typing import Any

import httpx
from rich.console import Console
from river import datasets, linear_model, preprocessing

from monitor.app.serve import serve
from monitor.config.loading import config_of
from monitor.config.schema import Config, SourceSettings
from monitor.config.values import Address
from monitor.inputs.mapping import mapping_of
from monitor.inputs.reader import Reader
from monitor.inputs.sources.base import Deliver, Delivery

BROKEN_INPUT = "empty_server_form_handler"
BREAKS_AT, MENDED_AT, REPEATS_EVERY = 25, 50, 120  # seconds

_TURNS_A_SECOND = 4
_PAGES_A_TURN = 50
_LABEL_DELAY, _LONGEST_MISS_DELAY = 1, 16  # seconds
_SECONDS_A_LINE = 3
_SETTINGS = {
    "windows": ["15s", "5m", "1h", "10000"],
    "models": {
        "phishing": {
            "positive": "phishing",
            "negative": "safe",
            "segments": ["domain"],
            "features": [BROKEN_INPUT, "popup_window", "https", "request_from_other_domain"],
            "costs": {"false_negative": 10, "false_positive": 1},
            "label_wait": "22s",
        }
    },
    "alerts": [
        {"name": "FalseNegativeSpike", "spike": "false_negatives", "severity": "critical"},
        {"name": "RecallLow", "metric": "estimated_recall", "window": "15s", "below": 0.7}
        | {"min_events": 100, "for": "2s"},
        {"name": "ScoresDrifted", "drift": "scores", "window": "15s", "above": 0.04},
        {"name": "LabelsStalled", "silent_for": "30s"},
    ],
}


class DemoTraffic:
    """Learns from one half of river's Phishing data, and is then shown the other half at random."""

    def __init__(self) -> None:
        pages = list(datasets.Phishing())
        self._model = preprocessing.StandardScaler() | linear_model.LogisticRegression()
        for features, is_phishing in pages[::2] * 3:
            self._model.learn_one(features, is_phishing)
        self._pages, self._random = pages[1::2], random.Random(0)
        self._ids = count(1)
        self._turns = count()
        self._labels: dict[int, list[dict[str, Any]]] = defaultdict(list)  # by their turn

    def turn(self, broken: bool) -> bytes:
        """Some predictions, and the labels of earlier ones, as JSON Lines."""
        predictions, turn = [], next(self._turns)
        release = 2 + turn // (REPEATS_EVERY * _TURNS_A_SECOND)
        version = {"model_version": f"v{release if broken else 1}"}
        for features, is_phishing in self._random.choices(self._pages, k=_PAGES_A_TURN):
            seen = features | {BROKEN_INPUT: 1.0} if broken else features
            id_, score = f"page-{next(self._ids)}", self._model.predict_proba_one(seen)[True]
            domain = "established" if features["age_of_domain"] else "new"
            predictions.append({"id": id_, "score": score, "domain": domain} | version | seen)
            is_missed = is_phishing and score < 0.5
            delay = (
                self._random.uniform(_LABEL_DELAY, _LONGEST_MISS_DELAY)
                if is_missed
                else _LABEL_DELAY
            )
            label = {"id": id_, "label": "phishing" if is_phishing else "safe"}
            self._labels[turn + round(delay * _TURNS_A_SECOND)].append(label)
        due = self._labels.pop(turn, [])
        return "".join(json.dumps(event) + "\n" for event in predictions + due).encode()


class _DemoSource:
    """Sends the demo's traffic, and narrates it in the terminal."""

    has_backlog = False

    def __init__(self, config: Config) -> None:
        self._reader, self._traffic = Reader(mapping_of(config, SourceSettings())), DemoTraffic()
        self._console = Console(highlight=False, soft_wrap=True)
        self._http = httpx.Client(timeout=2, trust_env=False)
        self._turns = count()

    def introduce(self, address: Address) -> None:
        self._http.base_url = httpx.URL(f"http://{address}")
        rate = _TURNS_A_SECOND * _PAGES_A_TURN
        self._console.print(
            f"[bold]A logistic regression judges {rate} web pages a second: phishing or safe?[/]\n"
            "The pages are river's Phishing data set. Most labels follow a second later, but\n"
            f"a miss is reported only after up to {_LONGEST_MISS_DELAY} seconds.\n\n"
            f"  Live page  [bold cyan]http://{address}/[/]\n"
            f"  Metrics    http://{address}/metrics\n\n"
            "The monitor first learns those delays, and then estimates what recall will be\n"
            f"once all labels are in. In {BREAKS_AT} seconds a bad version is released.\n"
            "Each line below covers the last 15 seconds. Ctrl-C stops the demo.\n"
        )

    def run(self, deliver: Deliver, positions: dict[str, Any], stop: threading.Event) -> None:
        story = {
            BREAKS_AT: f"[bold red]A new version is out. It always reads {BROKEN_INPUT} as 1.[/]\n"
            "The alerts will name the release, and the drift rule that input. The estimate will\n"
            "fall first, and the labeled recall as the misses are reported.\n"
            "The input's own AUC will go to 0.5: no signal.",
            MENDED_AT: "[bold green]It is rolled back.[/] The alerts will resolve. "
            f"All this repeats every {REPEATS_EVERY} seconds.",
        }
        due = time.monotonic()
        while not stop.wait(due - time.monotonic()):
            due = max(due, time.monotonic() - 1) + 1 / _TURNS_A_SECOND  # no rush after a pause
            second, turn = divmod(next(self._turns), _TURNS_A_SECOND)
            second %= REPEATS_EVERY
            if turn == 0 and second in story:
                self._console.print(f"\n{story[second]}\n")
            lines = self._traffic.turn(broken=BREAKS_AT <= second < MENDED_AT)
            deliver(Delivery("demo", self._reader.feed(lines)))
            if turn == 0 and second % _SECONDS_A_LINE == 0:
                with suppress(httpx.HTTPError):  # the monitor is stopping
                    status = self._http.get("/api/v1/status").raise_for_status().json()
                    self._console.print(progress_line(second, status), end="")


def progress_line(second: int, status: dict[str, Any]) -> str:
    """What the monitor itself reports, as Rich markup; nothing before the first labels."""
    model = status["models"]["phishing"]
    window = model["windows"]["15s"]
    figures = window["classes"]["phishing"]
    auc = next(row["roc_auc"] for row in figures["features"] if row["feature"] == BROKEN_INPUT)
    if auc is None:
        return ""
    firing = [rule["name"] for rule in model["rules"] if rule["state"] == "firing"]
    tone = "red" if firing else "green"
    labeled = window["labeled"]["classes"]["phishing"]["recall"]
    recall = window["estimated"]["classes"]["phishing"]["recall"]
    estimate = (
        "(learning)"
        if recall is None
        else f"[{tone}]{'#' * round(10 * recall):.<10}[/] {recall:4.0%}"
    )
    return (
        f"{second:3}s  recall: estimated {estimate:15}  labeled {labeled:4.0%}  "
        f"input's AUC {auc:.2f}  [{tone}]{', '.join(firing) or 'no alert'}[/]\n"
    )


def demo_config(listen: str | None = None) -> Config:
    return config_of(_SETTINGS | ({"listen": listen} if listen else {}))


def run_demo(listen: str | None) -> None:
    config = demo_config(listen)
    show = _DemoSource(config)
    serve(lambda: config, [show], show.introduce)
