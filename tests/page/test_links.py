"""From an alert's link, or any count on the live page, to exactly its cases."""

import csv
import json
import re
import time
from datetime import datetime
from urllib.parse import urlencode

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.page.looking import download
from tests.support.processes import Server, eventually

HOUR, DAY = 3600, 86400
NOW = int(time.time())
TODAY = NOW // DAY * DAY  # rows are placed by it, so that the time of day changes no alert
BREAK = TODAY - 6 * DAY
RULES = [
    {"name": "Day", "metric": "recall", "window": "24h", "below": 0.65, "min_events": 50},
    {"name": "Last", "metric": "labeled_recall", "window": 200, "below": 0.6, "min_events": 50},
    {"name": "Spike", "spike": "false_negatives"},
    {"name": "Drift", "drift": "scores", "window": "3d", "above": 0.05, "model": "late"},
    {"name": "Silent", "silent_for": "1h", "model": "old"},
    {"name": "Worse", "worse": "recall", "model": "new"},
]
CONFIG = {
    "windows": ["24h", "3d", "7d", 200],
    "segments": ["region"],
    "timezone": "Asia/Kolkata",
    "max_cases": 400,
    "compare": [{"champion": "old", "challenger": "new"}],
    "models": {name: {} for name in ("prompt", "late", "slow", "old", "new")},
    "alerts": RULES,
}


def cases(model, delay):
    """Six days ago recall fell from 0.9 to 0.1, in `eu` only. They are in the order of labels."""
    random = np.random.default_rng(1)
    made = np.arange(TODAY - 26 * DAY, TODAY + DAY, 500)
    made -= made % HOUR * (model == "prompt")  # so that alerts fire within an instant
    is_eu, label = random.random((2, len(made))) < 0.5
    missed = label & (random.random(len(made)) < np.where(is_eu & (made > BREAK), 0.9, 0.1))
    # Two days on, recall is exactly a half, so that no alert resolves by chance at some hour.
    (steady,) = (made > BREAK + 2 * DAY).nonzero()
    is_eu[steady], label[steady], missed[steady] = steady % 4 < 2, steady % 2, steady % 4 == 1
    columns = {"made": made, "labeled": made + delay(missed), "label": label, "missed": missed}
    return (
        pl.DataFrame(columns | {"region": np.where(is_eu, "eu", "us")})
        .with_columns(id=pl.format(f"={model}-{{}}", pl.int_range(pl.len())), model=pl.lit(model))
        .with_columns(score=pl.when(pl.col("label") & ~pl.col("missed")).then(0.9).otherwise(0.1))
        .filter(pl.col("made") < NOW)
        .sort("labeled", maintain_order=True)
    )


CASES = {
    "prompt": cases("prompt", lambda missed: 0),
    "late": cases("late", lambda missed: 2 * DAY + 1),
    "slow": cases("slow", lambda missed: np.where(missed, 2 * DAY + 1, HOUR + 7)),
}


def events():
    for model, rows in CASES.items():
        for row in rows.iter_rows(named=True):
            prediction = {key: row[key] for key in ("id", "model", "score", "region")}
            label = {"id": row["id"], "model": model, "label": int(row["label"])}
            if model == "prompt":
                yield prediction | label | {"timestamp": row["made"]}
                continue
            yield prediction | {"timestamp": row["made"]}
            yield from [label | {"timestamp": row["labeled"]}] * (row["labeled"] < NOW)
    for n in range(200):
        pair = {"id": n, "label": 1, "timestamp": NOW - DAY // 2 + n}
        yield from (
            {"model": m, "score": 0.1 if m == "new" and n % 2 else 0.9} | pair
            for m in ("old", "new")
        )


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("links")
    lines = (json.dumps(event) + "\n" for event in sorted(events(), key=lambda e: e["timestamp"]))
    (folder / "events.jsonl").write_text("".join(lines))
    (folder / "monitor.yaml").write_text(json.dumps(CONFIG))
    server = Server(folder / "log", folder / "events.jsonl", "--config", folder / "monitor.yaml")
    server.wait_until_listening()
    eventually(lambda: "backfilled" in server.log, 240)
    server.alerts = server.status()["alerts"]
    server.links = {
        (sample.labels["alert"], sample.labels["model"]): sample.labels["text"].partition("#")[2]
        for sample in server.scrape().samples
        if sample.name == "classifier_alert_link"
    }
    yield server
    server.close()


def follow(page, server, rule, model):
    """Opens the alert's link, and gives its firing."""
    page.goto(f"{server.url}/#{server.links[rule, model]}")
    expect(page.locator("#alerts .alert").first).to_contain_text(f"{rule}{model}")
    return [a for a in server.alerts if (a["name"], a["model"]) == (rule, model)][-1]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def expect_cases(page, rows):
    """On the page, and in the CSV that it would download."""
    newest = rows.sort("made", maintain_order=True)["id"].reverse().to_list()
    expect(page.locator("#cases h2")).to_contain_text(f" {len(newest):,} cases")
    expect(page.locator("#cases tbody th")).to_contain_text(newest[:20])
    text = page.evaluate("ask('page/cases.csv', queryOf(state)).then(answer => answer.text())")
    assert [row["id"] for row in csv.DictReader(text.splitlines())] == [f"'{id_}" for id_ in newest]


@pytest.mark.parametrize(
    ("rule", "model"),
    [(rule, model) for rule in ("Day", "Last", "Spike") for model in ("prompt", "late")]
    + [("Spike", "slow")],
)
def test_a_link_finds_the_alerts_own_count_and_exactly_its_cases(page, server, rule, model):
    alert = follow(page, server, rule, model)
    evidence, seen = alert["evidence"], CASES[model].head(alert["event"])
    positives = seen.filter("label")
    if rule == "Day":  # a window moves on in sixtieths
        positives = positives.filter(
            pl.col("labeled") >= (seconds(alert["time"]) - DAY) // 1440 * 1440
        )
    elif rule == "Last":
        positives = seen.tail(200).filter("label")
    elif model == "slow":
        positives = positives.filter(pl.col("made") >= seconds(evidence["began"]))
    else:
        positives = positives.tail(evidence["cases"])
    missed = positives.filter("missed")
    assert (len(positives), len(missed) > 5) == (evidence["cases"], True)
    page.get_by_role("button", name=f"{len(missed)} of {len(positives)} missed").first.click()
    expect(page.locator("#cases")).to_be_focused()
    expect_cases(page, missed)
    # The figures below it are of the predictions that those cases came from.
    since, until = page.evaluate("state.data.range.map(moment => moment / 1e6)")
    assert since <= missed["made"].min() <= missed["made"].max() < until
    assert until - since < 3 * DAY


def test_the_whole_incident_says_where_and_a_segment_narrows_its_cases(page, server):
    alert = follow(page, server, "Last", "prompt")
    page.get_by_role("button", name="Extend to now").click()
    page.locator(".answers").get_by_role("button", name="region = eu").click()
    missed = CASES["prompt"].head(alert["event"]).tail(200).filter("missed", region="eu")
    expect_cases(page, missed)


def test_links_of_drift_silence_and_comparisons(page, server):
    alert = follow(page, server, "Drift", "late")
    expect(page.locator(".alert.chosen")).to_contain_text(
        f"{alert['evidence']['predictions']} predictions"
    )
    expect(page.locator("#segments [aria-pressed=true]")).to_have_text("Drift")
    page.get_by_role("button", name="Extend to now").click()
    expect(page.locator("#segments tbody th").first).to_have_text(
        "region = eumoved more than the rest"
    )
    follow(page, server, "Silent", "old")
    expect(page.locator(".answers")).to_contain_text("Check what sends the labels")
    follow(page, server, "Worse", "new")
    expect(page.locator("#comparisons.first tbody tr").first).to_contain_text("worse")


@pytest.mark.parametrize("window", ["24h", "200"])
def test_a_count_opens_its_cases_also_where_labels_are_late(page, server, window):
    page.goto(f"{server.url}/#model=late&window={window}&basis=labeled&cases=false_positive")
    expect(page.locator("#cases")).to_contain_text("There is none")
    page.locator("#pause").click()
    rows = CASES["late"].filter(pl.col("labeled") < NOW, region="eu")
    since = (page.evaluate("state.data.now") / 1e6 - DAY) // 1440 * 1440
    rows = rows.tail(200) if window == "200" else rows.filter(pl.col("labeled") >= since)
    missed = rows.filter("missed")
    page.locator("#segments").get_by_role("button", name=str(len(missed)), exact=True).click()
    expect_cases(page, missed)
    page.locator("#pause").click()


def test_a_range_is_picked_in_the_monitors_zone_and_mistakes_are_named(page, server):
    page.goto(f"{server.url}/#model=prompt&since=yesterday")
    expect(page.locator("#range-error")).to_contain_text("'yesterday' is no time")
    expect(page.locator("#freshness")).to_contain_text("Live")
    since, until = (TODAY - days * DAY - 5.5 * HOUR for days in (5, 3))
    first, last = (time.strftime("%Y-%m-%d", time.gmtime(t + 6 * HOUR)) for t in (since, until))
    for end, error in (first, "The end must be after the start."), (last, ""):
        page.locator("#since").fill(f"{first}T00:00")
        page.locator("#until").fill(f"{end}T00:00")
        page.locator("#range button").click()
        expect(page.locator("#range-error")).to_have_text(error)
    expect(page.locator("#title")).to_contain_text(f"{first} to {last} Asia/Kolkata")
    missed = CASES["prompt"].filter("missed", pl.col("made").is_between(since, until, "left"))
    expect_cases(page, missed)
    expect(page.locator("#alerts .calm")).to_be_hidden()
    page.goto(f"{server.url}/#model=slow&since=20d")
    expect(page.locator("#trend-legend")).to_contain_text("Labels still coming")
    page.goto(f"{server.url}/#{urlencode({'model': 'nobody', 'since': first})}")
    expect(page.locator("#empty")).to_contain_text("There is no model")


def test_a_download_that_is_cut_or_refused_says_so(page, server):
    page.goto(f"{server.url}/#model=prompt&since=30d")
    total = CASES["prompt"]["missed"].sum()
    expect(page.locator("#cases")).to_contain_text(f"Only the latest 400 of {total} are kept")
    page.route("**/cases.csv*", lambda route: route.fulfill(status=502, body="<h1>Down</h1>"))
    page.get_by_role("button", name="Download CSV").click()
    expect(page.locator("#cases")).to_contain_text(re.compile("Nothing was saved.*502"))
    page.unroute("**/cases.csv*")
    assert len(download(page, "Download CSV").splitlines()) == 1 + 400
    page.complaints[:] = [text for text in page.complaints if "502" not in text]
