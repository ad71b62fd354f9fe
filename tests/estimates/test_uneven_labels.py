"""Labels that depend on more than a model's own prediction: on a segment, or on another model."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr, ndtri

from benchmarks import real
from benchmarks.estimates import judged, played
from benchmarks.fraud_world import day_of, time_of
from benchmarks.label_feeds import (
    DAYS,
    UNLESS_FLAGGED,
    WORLD,
    audited_by_region,
    chargebacks,
    model_by_region,
    recall_of,
    with_a_new_region,
)
from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.counts.delays import GAP_UNIT, Arrivals
from monitor.figures.selection import Selection
from monitor.times import DAY, NEVER
from tests.support.reports import report, report_json

PAYMENTS = WORLD.payments(0, DAYS)


def recall(payments, among=True):
    return payments.flagged[payments.fraud & among].mean()


def holds(selection, truth, widest):
    _, _, low, high = recall_of(selection)
    return low < truth < high and high - low < widest


def reported(folder, tables, *flags):
    for number, table in enumerate(tables):
        table.write_parquet(folder / f"{number}.parquet")
    (folder / "monitor.yaml").write_text("{alerts: [], windows: [all]}")
    files = [folder / f"{number}.parquet" for number in range(len(tables))]
    return report_json(*files, "--config", folder / "monitor.yaml", *flags)["models"]


def test_a_new_segment_is_not_flattered_by_the_misses_that_it_has_yet_to_get(tmp_path):
    payments = with_a_new_region(PAYMENTS, np.random.default_rng(0))
    flags = "--segment", "region", "--unlabeled", "negative"
    for more in (), ("--since", "2030-03"):
        (model,) = reported(tmp_path, payments.tables(time_of(DAYS)), *flags, *more).values()
        (window,) = model["windows"].values()
        for name, segment in window["segments"]["region"].items():
            low, high = segment["classes"]["1"]["intervals"]["recall"]
            assert low < recall(payments, payments.region == int(name)) < high < 0.92


def test_a_segment_that_has_ended_is_not_charged_with_misses_to_come():
    payments = with_a_new_region(PAYMENTS, np.random.default_rng(0))
    payments = replace(payments, region=(day_of(payments.predicted_at) > 60).astype(int))
    found = Selection(model_by_region(payments, "negative"), "all", "region", 0)
    assert found.value("recall", "1") == pytest.approx(recall(payments, payments.region == 0), 1e-3)


def test_segments_that_are_audited_unevenly_count_by_their_traffic():
    model = model_by_region(audited_by_region(PAYMENTS, np.random.default_rng(0)))
    assert holds(Selection(model, "all"), recall(PAYMENTS), widest=0.08)


def test_a_segment_whose_reviews_begin_at_a_lower_score_does_not_flatter_the_model():
    random = np.random.default_rng(0)
    region = (random.random(len(PAYMENTS.score)) < 0.2).astype(int)
    is_checked = PAYMENTS.score >= np.where(region, 0.25, 0.5)
    is_checked |= random.random(len(region)) < 0.05
    labeled_at = np.where(is_checked, PAYMENTS.predicted_at + 1, NEVER)
    model = model_by_region(replace(PAYMENTS, region=region, labeled_at=labeled_at))
    assert holds(Selection(model, "all"), recall(PAYMENTS), widest=0.07)


@pytest.mark.skipif(not real.DATA.exists(), reason="needs the real data")
def test_airports_that_are_audited_unevenly_count_by_their_traffic():
    flights = real.flights()
    flights = flights.where(flights.predicted_at < time_of(DAYS - 1))
    by_airport = [recall(flights, flights.region == airport) for airport in range(3)]
    rates = np.where(np.arange(3) == np.argmin(by_airport), 0.02, 0.5)
    lot = np.random.default_rng(0).random(len(flights.score))
    is_checked = flights.flagged | (lot < rates[flights.region])
    audited = replace(flights, labeled_at=np.where(is_checked, flights.predicted_at + 1, NEVER))
    assert holds(Selection(model_by_region(audited), "all"), recall(flights), widest=0.03)


@pytest.mark.long
def test_uneven_audits_count_by_their_traffic_while_they_are_still_coming():
    rows = []
    for seed in range(20):
        random = np.random.default_rng([seed, 2])
        payments = audited_by_region(WORLD.payments(seed, DAYS), random)
        delays = (random.uniform(8, 16, len(payments.score)) * DAY).astype(int)
        is_audit = ~payments.flagged & (payments.labeled_at < NEVER)
        labeled_at = np.where(is_audit, payments.predicted_at + delays, payments.labeled_at)
        model = model_by_region(replace(payments, labeled_at=labeled_at))
        rows.append(recall_of(Selection(model, "30d")))
    _, bias, _, coverage, given = judged(rows, 0.8)
    assert abs(bias) < 0.03 and coverage >= 0.85 and given == 1


def test_flags_that_are_reviewed_unevenly_give_the_precision_of_all():
    """The regions differ in their scores too, so a score's coverage is partly its region's."""
    lot, other_lot = np.random.default_rng(0).random((2, len(PAYMENTS.score)))
    region = (lot < PAYMENTS.score**3 * np.where(PAYMENTS.fraud, 1, 0.5)).astype(int)
    is_checked = other_lot < np.where(region, 0.8, 0.2)
    labeled_at = np.where(is_checked, PAYMENTS.predicted_at + DAY // 8, NEVER)
    model = model_by_region(replace(PAYMENTS, region=region, labeled_at=labeled_at))
    precision = PAYMENTS.fraud[PAYMENTS.flagged].mean()
    assert Selection(model, "all").value("precision", "1") == pytest.approx(precision, abs=0.015)


def test_a_new_segment_whose_audits_are_not_due_is_not_taken_to_lack_them():
    random = np.random.default_rng(0)
    is_checked = random.random(len(PAYMENTS.score)) < 0.3
    audited_at = PAYMENTS.predicted_at + (random.uniform(26, 30, len(is_checked)) * DAY).astype(int)
    labeled_at = np.select([PAYMENTS.flagged, is_checked], [PAYMENTS.labeled_at, audited_at], NEVER)
    payments = replace(with_a_new_region(PAYMENTS, random), labeled_at=labeled_at)
    assert holds(Selection(model_by_region(payments), "all"), recall(PAYMENTS), widest=0.1)


def test_an_audit_by_the_score_is_not_corrected_again_for_segments_with_other_scores():
    lot, other_lot = np.random.default_rng(0).random((2, len(PAYMENTS.score)))
    is_checked = PAYMENTS.flagged | (lot < 0.02 + PAYMENTS.score)
    labeled_at = np.where(is_checked, PAYMENTS.predicted_at + DAY // 8, NEVER)
    region = (other_lot < 2 * PAYMENTS.score).astype(int)
    payments = replace(PAYMENTS, labeled_at=labeled_at, region=region)
    (whole,) = played(payments, [DAYS], {"windows": ["all"], "alerts": []})
    found = (Selection(m, "all").value("recall", "1") for m in (model_by_region(payments), whole))
    assert next(found) == pytest.approx(next(found))


def test_a_large_segment_that_is_never_checked_leaves_the_whole_unknown():
    model = model_by_region(audited_by_region(PAYMENTS, np.random.default_rng(0), rates=(0.4, 0)))
    whole = Selection(model, "all")
    assert whole.value("recall", "1") is None and "'region=1'" in whole.basis.reason
    assert whole.value("precision", "1") == pytest.approx(0.39, abs=0.02)


@pytest.mark.parametrize("stopped", ["flagged", "passed"])
def test_a_feed_that_has_stopped_is_given_as_the_reason(stopped):
    reports = chargebacks(PAYMENTS, np.random.default_rng(0))
    labeled_at = np.where(PAYMENTS.flagged, PAYMENTS.labeled_at, reports)
    labeled_at[(PAYMENTS.flagged == (stopped == "flagged")) & (labeled_at > time_of(150))] = NEVER
    model = model_by_region(replace(PAYMENTS, labeled_at=labeled_at), UNLESS_FLAGGED)
    assert f"have stopped coming for {stopped} cases" in Selection(model, "30d").basis.reason


def test_weights_on_labels_make_up_for_errors_that_report_themselves(tmp_path):
    is_missed = PAYMENTS.fraud & ~PAYMENTS.flagged
    chance = np.select([PAYMENTS.flagged, is_missed], [1, 0.5], 0.05)
    is_checked = np.random.default_rng(0).random(len(chance)) < chance
    payments = replace(PAYMENTS, labeled_at=np.where(is_checked, PAYMENTS.predicted_at + 1, NEVER))
    predictions, labels = payments.tables()
    tables = predictions, labels.with_columns(stands_for=pl.Series(1 / chance)[labels["id"]])
    flags = "--weight", "stands_for", "--by", "month", "--segment", "region"
    (model,) = reported(tmp_path, tables, *flags).values()
    whole = model["windows"]["all"]
    for found in whole, whole["segments"]["region"]["0"], model["periods"]["2030-03"]:
        assert found["classes"]["1"]["recall"] == pytest.approx(0.8, abs=0.04)


def test_weights_of_an_audit_that_began_late_do_not_replace_the_estimate(tmp_path):
    lot = np.random.default_rng(0).random(len(PAYMENTS.score))
    is_checked = PAYMENTS.flagged | ((lot < 0.2) & (PAYMENTS.predicted_at > time_of(80)))
    payments = replace(PAYMENTS, labeled_at=np.where(is_checked, PAYMENTS.predicted_at + 1, NEVER))
    predictions, labels = payments.tables()
    weights = pl.Series(np.where(PAYMENTS.flagged, 1, 5))[labels["id"]]
    tables = predictions, labels.with_columns(stands_for=weights)
    (model,) = reported(tmp_path, tables, "--weight", "stands_for").values()
    assert model["windows"]["all"]["classes"]["1"]["recall"] == pytest.approx(0.8, abs=0.03)


def test_a_feed_that_goes_from_monthly_to_daily_files_is_no_longer_taken_for_monthly():
    days = np.append(np.arange(30, 181, 30), np.arange(181, 190))
    monthly, daily = (Arrivals().with_more(time_of(of.repeat(50))) for of in (days[:6], days))
    assert monthly.mean_wait * GAP_UNIT == 15 * DAY and daily.mean_wait * GAP_UNIT < DAY


class TestAShadow:
    """It is as good as its champion. All of the champion's flags are reviewed, and a tenth more."""

    random = np.random.default_rng(0)
    centre = ndtri(np.where(PAYMENTS.fraud, 0.8, 0.25))
    noise = 0.6 * (ndtri(PAYMENTS.score) - centre) + 0.8 * random.standard_normal(len(centre))
    is_checked = PAYMENTS.flagged | (random.random(len(centre)) < 0.1)
    champion = replace(PAYMENTS, labeled_at=np.where(is_checked, PAYMENTS.predicted_at + 1, NEVER))
    shadow = replace(champion, score=ndtr(centre + noise))

    def tables(self):
        (scores, labels), (others, _) = self.champion.tables(), self.shadow.tables()
        weights = pl.Series(np.where(PAYMENTS.flagged, 1, 10))[labels["id"]]
        named = [scores.with_columns(model=pl.lit("a")), others.with_columns(model=pl.lit("b"))]
        return *named, labels.with_columns(stands_for=weights)

    def test_it_gets_no_figures_from_labels_that_its_champion_chose(self, tmp_path):
        models = reported(tmp_path, self.tables())
        champion, shadow = (models[name]["windows"]["all"] for name in "ab")
        assert champion["classes"]["1"]["recall"] == pytest.approx(0.8, abs=0.03)
        assert shadow["classes"]["1"]["recall"] is shadow["classes"]["1"]["precision"] is None
        assert "what 'a' predicts" in shadow["reason"]

    def test_the_page_offers_it_no_audit_that_would_not_help(self, tmp_path):
        reported(tmp_path, self.tables())
        found = replay([*map(str, tmp_path.glob("*.parquet"))], config_of({"alerts": []}))
        shadow = Selection(found.snapshot.models["b"], "30d")
        assert "what 'a' predicts" in shadow.basis.reason and not shadow.wants_labels

    def test_nor_if_it_scores_only_some_of_the_cases(self, tmp_path):
        champion, shadow, labels = self.tables()
        models = reported(tmp_path, [champion, shadow.sample(fraction=0.05, seed=0), labels])
        assert models["a"]["windows"]["all"]["reason"] is None
        assert "what 'a' predicts" in models["b"]["windows"]["all"]["reason"]

    def test_nor_if_it_is_logged_as_a_version(self, tmp_path):
        *named, labels = self.tables()
        versions = [table.rename({"model": "model_version"}) for table in named]
        (model,) = reported(tmp_path, [*versions, labels]).values()
        assert [version["recall"] for version in model["versions"]] == [None, None]
        assert "a model name of its own" in model["windows"]["all"]["reason"]

    def test_if_the_flags_of_both_are_reviewed_each_has_only_its_precision(self, tmp_path):
        is_checked = self.is_checked | self.shadow.flagged
        labeled_at = np.where(is_checked, PAYMENTS.predicted_at + 1, NEVER)
        self.champion = replace(PAYMENTS, labeled_at=labeled_at)
        models = reported(tmp_path, self.tables())
        for name, payments in ("a", self.champion), ("b", self.shadow):
            figures = models[name]["windows"]["all"]["classes"]["1"]
            assert figures["recall"] is None
            assert figures["precision"] == pytest.approx(payments.fraud[payments.flagged].mean())

    @pytest.mark.parametrize("by_flag", [False, True], ids=["an even audit", "the shadow breaks"])
    def test_a_model_whose_labels_do_not_follow_the_other_keeps_its_figures(
        self, tmp_path, by_flag
    ):
        is_checked = np.random.default_rng(2).random(len(self.centre)) < 0.2
        delays = np.where(PAYMENTS.flagged & by_flag, 1, 10 * DAY)
        is_checked = (is_checked | (delays == 1)) & (day_of(PAYMENTS.predicted_at + delays) < DAYS)
        labeled_at = np.where(is_checked, PAYMENTS.predicted_at + delays, NEVER)
        is_broken = by_flag & (day_of(PAYMENTS.predicted_at) > DAYS - 8)
        self.champion = replace(PAYMENTS, labeled_at=labeled_at)
        self.shadow = replace(self.shadow, score=np.where(is_broken, 0.01, self.shadow.score))
        models = reported(tmp_path, self.tables())
        for name in "a" if by_flag else "ab":
            figures = models[name]["windows"]["all"]["classes"]["1"]
            assert figures["recall"] == pytest.approx(0.8, abs=0.03)

    def test_its_comparison_is_estimated_and_says_so(self, tmp_path):
        reported(tmp_path, self.tables())
        text = report(*sorted(tmp_path.glob("*.parquet")), "--compare", "a,b")
        assert "Is b better? (estimated)" in text

    def test_nor_from_those_of_the_cases_that_its_champion_let_through(self, tmp_path):
        """It flags few of those that are blocked, so its own classes are labeled about evenly."""
        lot = np.random.default_rng(1).random((2, len(PAYMENTS.score)))
        labeled_at = np.where(PAYMENTS.flagged & (lot[0] < 0.9), NEVER, PAYMENTS.predicted_at + 1)
        self.champion = replace(PAYMENTS, labeled_at=labeled_at)
        self.shadow = replace(self.champion, score=lot[1] * 0.6 + 0.1 * PAYMENTS.fraud)
        window = reported(tmp_path, self.tables())["b"]["windows"]["all"]
        assert window["classes"]["1"]["precision"] is None

    def test_weights_give_its_figures(self, tmp_path):
        window = reported(tmp_path, self.tables(), "--weight", "stands_for")["b"]["windows"]["all"]
        assert window["classes"]["1"]["recall"] == pytest.approx(recall(self.shadow), abs=0.02)

    def test_a_model_with_cases_of_its_own_keeps_its_figures(self, tmp_path):
        other = audited_by_region(WORLD.payments(1, DAYS), np.random.default_rng(1), (0.3, 0.3))
        tables = [
            table.with_columns(model=pl.lit(name))
            for name, payments in (("a", self.champion), ("b", other))
            for table in payments.tables()
        ]
        for model in reported(tmp_path, tables).values():
            assert model["windows"]["all"]["classes"]["1"]["recall"] == pytest.approx(0.8, abs=0.03)


def test_a_segment_that_lost_its_flags_has_a_recall_though_the_few_left_are_unchecked():
    """Scores from 0.2 to 0.8 are reviewed, and the audit has none of that region's highest."""
    random = np.random.default_rng(0)
    region, lots = (
        random.integers(2, size=len(PAYMENTS.score)),
        random.random((2, len(PAYMENTS.score))),
    )
    score = PAYMENTS.score * np.where((region == 1) & (lots[0] < 0.97), 0.01, 1)
    is_audited = (lots[1] < 0.1) & ~((region == 1) & (score >= 0.8))
    comes = np.where(is_audited | ((score > 0.2) & (score < 0.8)), PAYMENTS.predicted_at + 1, NEVER)
    payments = replace(PAYMENTS, score=score, region=region, labeled_at=comes)
    segments = Selection(model_by_region(payments), "all").segments()
    (found,) = (of for of in segments if of.segment == "1")
    assert holds(found, recall(payments, region == 1), widest=0.08)
