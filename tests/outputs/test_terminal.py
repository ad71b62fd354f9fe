import numpy as np
import pytest
from rich.text import Text

from monitor.errors import MonitorError
from tests.support.reports import files_of, report, report_json, rows_of
from tests.support.stepped import FN, FP, START, TN, TP

A_HUNDRED = [TP] * 24 + [FP] * 12 + [FN] * 8 + [TN] * 56


@pytest.fixture
def text_of(tmp_path):
    return lambda events, config=None: report(*files_of(tmp_path, events, config))


def prose(text):
    return " ".join(text.split())


def test_the_worked_example(text_of):
    text = text_of(A_HUNDRED, {"costs": {"false_negative": 10, "false_positive": 1}, "alerts": []})
    rows = rows_of(text)
    for row in [
        ["Actual 1", "24 TP", "8 FN"],
        ["Actual 0", "12 FP", "56 TN"],
        ["1", "0.6667", "0.7500", "0.7059", "32"],
        ["0", "0.8750", "0.8235", "0.8485", "68"],
        ["micro average", "0.8000", "0.8000", "0.8000", "100"],
        ["macro average", "0.7708", "0.7868", "0.7772", "100"],
        ["weighted average", "0.8083", "0.8000", "0.8029", "100"],
        ["Recall", "0.7500", "0.579 to 0.867"],
        ["As predicted", "24", "12", "8", "56", "0.6667", "0.7500", "0.7059", "92"],
        ["Lowest cost", "0.2", "32", "12", "0", "56", "0.7273", "1.0000", "0.8421", "12"],
    ]:
        assert row in rows
    assert "Note:" not in text


def test_a_model_that_always_says_no(text_of):
    text = text_of([FN] * 10 + [TN] * 90)
    assert "(90.0%) is no better than always answering '0', the commonest class" in prose(text)
    assert ["1", "n/a", "0.0000", "0.0000", "10"] in rows_of(text)


PAIR = {"id": 0, "score": 0.9}, {"id": 0, "label": 1}


@pytest.mark.parametrize(
    "events, note",
    [
        ([TN, FP], "There are no positives"),
        ([TP, FN], "There are no negatives"),
        ([FN, FP] * 40, "the scores rank in reverse"),
        ([TP, {"id": 1, "score": 0.4}, {"id": 2, "score": 0.7}], "2 of 3 predictions never got"),
        ([{"id": 1, "score": 0.4}], "1 of 1 prediction never got a label"),
        ([*PAIR, {"id": 1, "model": "default", "label": 1}], "1 label matched no prediction"),
        ([*PAIR, {"id": 1, "label": 1}], "1 label without a model matched no prediction"),
        ([{"id": 1, "label": 1}], "has labels, but no prediction"),
    ],
)
def test_notes(text_of, events, note):
    assert note in prose(text_of(events))


def test_coarse_bins_are_warned_of(text_of):
    scores = np.random.default_rng(0).random(500).tolist()
    events = [{"score": score, "label": at % 2} for at, score in enumerate(scores)]
    assert "may be off by up to" in prose(text_of(events, {"auc_bins": 16}))
    assert "may be off" not in prose(text_of(events))


def test_a_few_unlucky_cases_do_not_top_the_segments(text_of):
    sizes = {"tiny": (0, 2), "fine": (1900, 100), "poor": (400, 100), "broken": (10, 50)}
    events = [
        event | {"shop": shop}
        for shop, (caught, missed) in sizes.items()
        for event in [TP] * caught + [FN] * missed
    ]
    rows = rows_of(text_of([*events, TN | {"shop": "quiet"}], {"segments": "shop", "alerts": []}))
    ranked = [row[0].removeprefix("shop=") for row in rows if row[0].startswith("shop=")]
    assert ranked == ["broken", "poor", "tiny", "fine", "quiet"]


def test_incidents_and_sensitivity(tmp_path):
    healthy = ([TP] * 9 + [FN]) * 30
    events = [*healthy, *[FN] * 30, *healthy, *[FN] * 30]
    events = [event | {"timestamp": START + 60 * at} for at, event in enumerate(events)]
    rule = {"name": "Spike", "spike": "false_negatives", "baseline": 0.1}
    arguments = files_of(tmp_path, events, {"alerts": [rule | {"false_alarm_every": 50000}]})
    text, backtest = report(*arguments), report_json(*arguments)["backtest"]
    first, second = backtest["incidents"]
    assert 300 < first["start"]["event"] < 330 < first["end"]["event"] < 630
    start, end = (first[point]["time"].replace("T", " ")[:-1] for point in ("start", "end"))
    assert f"From {start} UTC (event {first['start']['event']}) to {end} UTC" in text
    assert f"(event {second['start']['event']}) and still firing at the end" in text
    cases = backtest["spike_rules"][0]["cases_to_see_doubling"]
    assert ["Spike (model default, class 1)", "10.0%", str(cases), f"{cases / 60:.2g}h"] in rows_of(
        text
    )


def test_names_are_neither_markup_nor_escapes(text_of, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    name = "[/b]:cat:\x1b[2J"
    events = [{"model": name, "label": name, "score": 0.1, "shop": name, name: 1}] * 60
    rule = {"name": "Low", "metric": "recall", "window": 100, "below": 0.5, "per": "shop"}
    config = {"positive": name, "segments": "shop", "features": name, "windows": 100}
    text = text_of(events, config | {"alerts": [rule]})
    assert "\x1b[2J" not in text
    assert "\x1b[1m" in text, "styles are on, so an escape would have got through"
    for start in ("Model ", "Actual ", "shop=", "Low (model "):
        assert rf"{start}[/b]:cat:\x1b[2J" in text


def test_many_classes_show_their_commonest_confusions(text_of):
    events = [{"label": "c3", "prediction": "c7"}] * 5 + [{"label": "c1", "prediction": "c1"}]
    rows = rows_of(text_of(events, {"classes": [f"c{number}" for number in range(12)]}))
    assert ["c3", "c7", "5"] in rows


def test_output_goes_to_a_file_but_never_over_the_input(tmp_path):
    (events,) = files_of(tmp_path, A_HUNDRED)
    assert report(events, "--output", tmp_path / "report.txt") == ""
    assert (tmp_path / "report.txt").read_text(encoding="utf-8") == report(events)
    with pytest.raises(MonitorError, match="would overwrite the input"):
        report(events, "--output", events)
    with pytest.raises(MonitorError, match="cannot write"):
        report(events, "--output", tmp_path / "absent" / "report.txt")


def test_a_narrow_terminal_drops_columns_and_breaks_no_number(text_of, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "72")
    text = text_of(A_HUNDRED, {"costs": {"false_negative": 1000, "false_positive": 1}})
    row = ["As predicted", "12", "8", "0.6667", "0.7500", "0.7059", "8,012"]
    assert row in rows_of(Text.from_ansi(text).plain)
