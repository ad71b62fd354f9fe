"""Real predictions whose figures are published or come from scikit-learn."""

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.outside import public_data
from tests.support.reports import report, report_json, rows_of
from tests.support.stepped import counts_of


def both_reports(name, flags):
    arguments = public_data(name), *flags.split()
    return report_json(*arguments), rows_of(report(*arguments))


def exactly(value):
    return pytest.approx(value, abs=1e-6)


def from_bins(value):
    return pytest.approx(value, abs=1e-4)


def test_two_classes():
    flags = "--label truth --prediction predicted --score Class1 --positive Class1"
    status, rows = both_reports("two_class_example.csv", flags)
    whole = status["models"]["default"]["windows"]["all"]
    figures = whole["classes"]["Class1"]
    assert counts_of(figures) == (227, 50, 31, 192)
    assert figures["roc_auc"] == pytest.approx(0.939313857, abs=1e-9)
    assert figures["average_precision"] == exactly(0.946557)
    assert (whole["accuracy"], round(whole["kappa"], 3)) == (0.838, 0.675)
    assert ["Predicted Class1", "Predicted not Class1"] in rows
    assert ["Actual Class1", "227 TP", "31 FN"] in rows
    assert ["Actual not Class1", "50 FP", "192 TN"] in rows
    assert ["ROC AUC", "0.9393", "0.920 to 0.958"] in rows
    assert ["Average precision", "0.9466"] in rows


def test_four_classes():
    status, rows = both_reports("hpc_cv.csv", "--label obs --prediction pred --classes VF,F,M,L")
    whole = status["models"]["default"]["windows"]["all"]
    for name, *counts, auc, average_precision in [
        ("VF", 1620, 444, 149, 1254, 0.914598, 0.916176),
        ("F", 647, 420, 431, 1969, 0.791264, 0.605810),
        ("M", 79, 58, 333, 2997, 0.838940, 0.420294),
        ("L", 111, 88, 97, 3171, 0.932253, 0.551985),
    ]:
        figures = whole["classes"][name]
        assert list(counts_of(figures)) == counts
        assert figures["roc_auc"] == from_bins(auc)
        assert figures["average_precision"] == from_bins(average_precision)
    expected = {"accuracy": 0.708682, "mcc": 0.515308, "kappa": 0.508248}
    expected |= {"macro_precision": 0.631422, "macro_recall": 0.560340, "macro_f1": 0.570451}
    assert {name: whole[name] for name in expected} == exactly(expected)
    assert ["Actual M", "64", "219", "79", "50"] in rows
    assert ["macro average", "0.6314", "0.5603", "0.5705", "3,467"] in rows


def test_a_century_of_games():
    flags = "--label result1 --score elo_prob1 --timestamp date --segment playoff --window 1000"
    flags += " --feature season --feature elo2 --feature elo1 --feature elo_prob1"
    status, rows = both_reports("nfl_games.csv", flags)
    windows = status["models"]["default"]["windows"]
    assert status["rejected"] == {"unknown_label": 316}
    for group, *counts, auc in [
        (windows["all"], 7682, 3633, 1884, 3295, 0.709286),
        (windows["1000"], 442, 255, 104, 199, 0.692094),
        (windows["all"]["segments"]["playoff"]["1"], 354, 153, 36, 47, 0.642051),
    ]:
        assert list(counts_of(group["classes"]["1"])) == counts
        assert group["classes"]["1"]["roc_auc"] == from_bins(auc)
    features = {f["feature"]: f["roc_auc"] for f in windows["all"]["classes"]["1"]["features"]}
    assert list(features) == ["elo_prob1", "elo1", "elo2", "season"]
    games = pd.read_csv(public_data("nfl_games.csv")).query("result1 != 0.5")
    direct = [roc_auc_score(games["result1"], games[name]) for name in features]
    assert [round(auc, 3) for auc in direct] == [0.709, 0.650, 0.362, 0.491]
    assert list(features.values()) == from_bins(direct)
    assert ["1000", "1", "442", "255", "104", "199", "0.6341", "0.8095", "0.6921"] in rows
    verdicts = {row[0]: row[-1] for row in rows}
    assert (verdicts["elo2"], verdicts["season"]) == ("lower is positive", "does not separate")
