"""The periodic report, against fairlearn and hashlib, from files and from a running monitor."""

import csv
import hashlib
import html
import io
import json
import os
import re
import threading
from importlib.metadata import version

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate
from sklearn.metrics import precision_score, recall_score

from monitor.stats.gaps import gap_between
from monitor.times import SECOND, wall_clock
from tests.support.processes import json_lines
from tests.support.reports import files_of, report, report_json
from tests.support.worlds import rows
from tests.web.test_routes import anyio_backend, client_of  # noqa: F401

DAY, JANUARY = 86400, 1893456000  # of 2030
METRICS = {
    "recall": recall_score,
    "precision": precision_score,
    "false_positive_rate": false_positive_rate,
    "predicted_rate": selection_rate,
}
ODD = '=<script>"&\x1b'


def applicants(size=3000, start=JANUARY, days=90):
    """The model misses more women. One group is too small to judge, and some name none."""
    chance = np.random.default_rng(0)
    sex = chance.choice(["f", "m", "x", ODD, ""], size, p=[0.33, 0.33, 0.29, 0.005, 0.045])
    label = chance.random(size) < 0.4
    flag = chance.random(size) < np.where(label, np.where(sex == "f", 0.6, 0.85), 0.2)
    time = start + np.arange(size) * days * DAY // size
    found = pd.DataFrame({"timestamp": time, "sex": sex, "label": label, "prediction": flag})
    return found.astype({"label": int, "prediction": int}).assign(w=chance.integers(1, 4, size))


def table_of(text):
    found = csv.DictReader(io.StringIO(text))
    return {(row["period"], row["class"], row["row"], row["group"]): row for row in found}


def text_of(document):
    body = document.partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def assert_like_fairlearn(table, period, cases, weight=None, class_name="1"):
    cases = cases[cases.sex.isin(["f", "m", "x"])]
    frame = MetricFrame(
        metrics=METRICS,
        y_true=cases.label,
        y_pred=cases.prediction,
        sensitive_features=cases.sex,
        sample_params={name: {"sample_weight": cases[weight]} for name in METRICS if weight},
    )
    gap = table[period, class_name, "gap", ""]
    for metric, by_group in frame.by_group.items():
        for group, expected in by_group.items():
            row = table[period, class_name, "group", group]
            assert float(row[metric]) == pytest.approx(expected, abs=1e-6)
            assert float(row[f"{metric}_low"]) < expected < float(row[f"{metric}_high"])
        assert float(gap[metric]) == pytest.approx(frame.difference()[metric], abs=1e-6)
        assert float(gap[f"{metric}_low"]) < float(gap[metric]) < float(gap[f"{metric}_high"])
        ends = gap[f"{metric}_highest"], gap[f"{metric}_lowest"]
        assert ends == (by_group.idxmax(), by_group.idxmin())


@pytest.mark.long
@pytest.mark.parametrize("weight", [None, "w"])
def test_the_table_has_fairlearns_rates_and_gaps(tmp_path, weight):
    (cases := applicants()).to_csv(path := tmp_path / "cases.csv", index=False)
    flags = "--by=month", "--segment=sex", "--format=csv", *[f"--weight={weight}"] * bool(weight)
    table = table_of(report(path, *flags))
    assert_like_fairlearn(table, "all", cases, weight)
    for month, of_month in cases.groupby(pd.to_datetime(cases.timestamp, unit="s").dt.month):
        assert_like_fairlearn(table, f"2030-0{month}", of_month, weight)
    assert table["all", "1", "group", "'" + ODD]["too_small"] == " ".join(METRICS)
    assert table["all", "1", "group", "f"]["too_small"] == ""


def test_months_without_a_prediction_are_named_and_break_the_line(tmp_path):
    months = [{"timestamp": f"2030-0{month}-09"} for month in (1, 2, 6, 7)]
    events = [{"label": n % 2, "score": n % 5 / 4} | month for month in months for n in range(99)]
    text = report(*files_of(tmp_path, events), "--by", "month", "--format", "html")
    assert "It made none between 2030-02 and 2030-06." in text
    line = text.partition('<g class="line line0"><path d="')[2].partition('"')[0]
    assert [letter for letter in line if letter.isalpha()] == list("MLML")


def test_each_class_has_its_gaps_also_without_timestamps(tmp_path):
    cases = applicants().drop(columns="timestamp")
    names = {column: np.where(cases[column], "cat", "dog") for column in ("label", "prediction")}
    cases.assign(**names).to_csv(path := tmp_path / "cases.csv", index=False)
    table = table_of(report(path, "--classes=cat,dog,eel", "--segment=sex", "--format=csv"))
    assert_like_fairlearn(table, "all", cases, class_name="cat")
    assert table["all", "eel", "total", ""]["recall"] == ""


@pytest.mark.parametrize("rates", [[0.8] * 2, [0.8] * 12, [0.02] * 5, [0.7, 0.8, 0.8, 0.75]])
def test_the_interval_of_a_gap_holds_the_true_one(rates):
    chance, sizes = np.random.default_rng(0), np.resize([30.0, 200, 3000], len(rates))
    gaps = [
        gap_between(chance.binomial(sizes.astype(int), rates) / sizes, sizes) for _ in range(500)
    ]
    assert np.mean([gap.low <= np.ptp(rates) <= gap.high for gap in gaps]) > 0.93


def test_a_clear_gap_is_laid_on_the_groups_that_surely_differ():
    gap = gap_between(np.array([0.66, 0.52, 0.57]), np.array([35.0, 4000, 4000]))
    assert (gap.highest, gap.lowest, gap.surest) == (0, 1, (2, 1)) and gap.low > 0


def test_the_document_has_its_findings_its_events_and_its_origin(tmp_path):
    cases = applicants(days=80).reset_index(names="id")
    cases["model_version"] = np.where(cases.timestamp < JANUARY + 40 * DAY, "v1", "v2")
    is_broken = cases.timestamp.between(JANUARY + 40 * DAY, JANUARY + 50 * DAY)
    cases.loc[is_broken, "prediction"] = 0
    delay = np.where(cases.prediction, 60, np.random.default_rng(1).random(len(cases)) * 8 * DAY)
    labels = cases[["id", "label"]].assign(timestamp=cases.timestamp + delay.astype(int))
    labels = labels[labels.timestamp < cases.timestamp.max()]
    predictions = tmp_path / "predictions.parquet"
    pl.DataFrame(cases.drop(columns="label").to_dict("list")).write_parquet(predictions)
    piped = labels.to_csv(index=False) + f"0,maybe,{JANUARY}\n"
    rule = {"name": "Misses", "spike": "false_negatives", "baseline": 0.3}
    (tmp_path / "monitor.yaml").write_text(
        json.dumps({"alerts": [rule], "positive": 1, "negative": 0})
    )
    flags = f"--config={tmp_path}/monitor.yaml", "--by=month", "--segment=sex", "--format=html"
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[piped], daemon=True).start()
    document = report(predictions, pipe, *flags)
    text, size = text_of(document), predictions.stat().st_size
    assert re.search(r"differ beyond chance in recall \(\d+\.\d% for [mx], \d+\.\d% for f\)", text)
    assert "Labels are still to come for 1 month (2030-03)" in text
    assert "2030-03 awaits labels, estimated, part of the month" in text
    assert "2030-01 1,163 1,163" in text and "2030-02 1 release, 1 incident" in text
    assert "version v2 of model default was released" in text and "Misses (warning):" in text
    assert "Latest ids" not in text and "<script" not in document and "\x1b" not in document
    assert re.search(r'=<script>"&\\x1b \d+ \d+ [\d.]+%†', text)
    digest = hashlib.sha256(predictions.read_bytes()).hexdigest()
    assert f"predictions.parquet {digest} {size:,} 3,000 0" in text
    digest = hashlib.sha256(piped.encode()).hexdigest()
    assert f"pipe {digest} {len(piped):,} {len(labels) + 1:,} 1" in text
    assert f"classifier-monitor {version('classifier-monitor')}" in text
    assert "segments: [sex]" in text and "baseline: 0.3" in text


@pytest.mark.long
def test_no_week_gets_an_estimate_from_labels_that_the_whole_range_shows_to_mislead(tmp_path):
    cases = applicants(300, days=140).reset_index(names="id")
    cases["label"] = cases.label.where(cases.label | cases.prediction > 0)  # passed: only misses
    cases.to_csv(path := tmp_path / "cases.csv", index=False)
    found = table_of(report(path, "--by=week", "--format=csv")).values()
    assert len(found) > 20 and {row["recall"] for row in found} == {""}
    assert all("only positives get a label" in row["reason"] for row in found)
    assert all(row["predicted_rate"] for row in found)
    weeks = report_json(path, "--by=week")["models"]["default"]["periods"].values()
    assert {week["classes"]["1"]["recall"] for week in weeks} == {None}


def test_many_classes_and_groups_give_a_small_document_that_says_what_it_lacks(tmp_path):
    chance, classes = np.random.default_rng(0), [f"c{n}" for n in range(40)]
    label, shop = chance.choice(classes, 4000), chance.integers(0, 100, 4000)
    prediction = np.where(shop == 99, "c0", label)
    events = rows(
        label=label, prediction=prediction, shop=shop, timestamp=JANUARY + 400 * np.arange(4000)
    )
    config = {"classes": classes, "segments": ["shop"], "alerts": []}
    text = text_of(
        document := report(*files_of(tmp_path, events, config), "--by=week", "--format=html")
    )
    assert "2030-W03" in text and "c39 100.0%" in text and len(document) < 150_000
    assert "% for 99)" in text and "The CSV has 60 others" in text


@pytest.mark.long
@pytest.mark.anyio
async def test_a_running_monitor_gives_the_same_from_its_history(tmp_path):
    cases = applicants(start=wall_clock() // SECOND - 91 * DAY)
    config = {"state_dir": str(tmp_path / "state"), "segments": ["sex", "w"], "alerts": []}
    async with client_of(json.dumps(config)) as http:
        await http.post("/api/v1/events", content=json_lines(cases.to_dict("records")))
        live = await http.get("/api/v1/report?segment=sex&format=csv")
        document = await http.get("/api/v1/report?by=week")
        for mistake in "by=year", "segment=age", "model=other", "format=pdf", "window=1h":
            assert (await http.get(f"/api/v1/report?{mistake}")).is_client_error
    cases.to_csv(path := tmp_path / "cases.csv", index=False)
    replayed = table_of(report(path, "--by=month", "--segment=sex", "--format=csv"))
    for key, row in table_of(live.text).items():
        assert row | {"until": ""} == replayed.pop(key) | {"until": ""}
    assert not replayed
    text = text_of(document.text)
    assert "the history of a running monitor" in text and "Each week by w " in text
    assert "No rule watched it" in text and "state" not in text.partition("Settings Any")[2]
