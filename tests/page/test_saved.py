"""`monitor report --format html`, in a real browser."""

from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import binomtest

from tests.page import looking
from tests.page.looking import EVENTS, EVERYWHERE, LABELS, MARKUP, SCORES, SETTINGS, SHOPS
from tests.support.reports import files_of, report
from tests.support.stepped import FN, FP, TN, TP

RANDOM = np.random.default_rng(0)
RARE = np.arange(8000) % 1000 == 0
SHAPES = {  # scores, labels, and the axis that makes them readable
    "rare": (np.exp(RANDOM.normal(3 * RARE - 10)), RARE, "logit"),
    "saturated": (1 - np.exp(RANDOM.normal(-3 * LABELS - 12)), LABELS, "logit"),
    "heavy tail": (np.exp(RANDOM.normal(2 * LABELS, 4)), LABELS, "rank"),
    "logits": (RANDOM.normal(3 * LABELS - 2.3, 1.7).round(2), LABELS, "linear"),
    "credit": (RANDOM.normal(550 + 100 * LABELS, 60).round(), LABELS, "linear"),
}
# A tenth of the passed cases is audited.
FLAGGED, AUDITED = [TP] * 60 + [FP] * 20, [FN] * 4 + [TN | {"score": 0.2}] * 6 + [TN] * 40
SKIPPED = [event | {"label": None} for event in AUDITED * 9]
PARTIAL = {
    "audit": FLAGGED + AUDITED + SKIPPED,
    "weights": [event | {"w": 1} for event in FLAGGED] + [event | {"w": 10} for event in AUDITED],
    "no audit": FLAGGED + SKIPPED,
}
OTHERS = [
    *(e | {"model": name, "amount": 50} for name, rows in PARTIAL.items() for e in rows),
    *(
        {"model": name, "score": score, "label": int(label)}
        for name, (scores, labels, _) in SHAPES.items()
        for score, label in zip(scores, labels, strict=True)
    ),
    *({"model": "constant", "score": 0.5, "label": label} for label in (0, 1)),
    {"model": "no positives", "score": 0.2, "label": 0},
    {"model": "no scores", "prediction": 1, "label": 1},
    {"model": "no labels", "score": 0.2, "id": 1},
    *({"model": "three", "label": label, "score": [0.2, 0.5, 0.3]} for label in "3221"),
    {"model": "rare", "score": MARKUP, "label": 1},
]


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    models = {MARKUP: {"positive": MARKUP}} | {event["model"]: {} for event in OTHERS}
    models["three"] = {"classes": ["3", "2", "1"]}
    for name in PARTIAL:
        models[name] = {"costs": {"false_negative": "amount", "false_positive": 4}}
    models["weights"]["fields"] = {"weight": "w"}
    arguments = files_of(folder, EVENTS + OTHERS, SETTINGS | {"models": models})
    report(*arguments, "--format", "html", "--output", folder / "report.html")
    return (folder / "report.html").as_uri()


@pytest.fixture
def page(page, address):
    page.goto(f"{address}#{urlencode({'model': MARKUP})}")  # loads it only once
    looking.expect_matrix(page, "confusion", EVERYWHERE, 0.5)
    return page


def test_it_needs_no_other_file_and_names_stay_text(page, address):
    looking.expect_figures(page, EVERYWHERE)
    looking.expect_names_as_text(page)
    expect(page.locator("#rejections")).to_contain_text("</script><img")
    assert {url.partition("#")[0] for url in page.requests if url[:5] != "data:"} <= {address}


def test_the_worst_segment_is_first_and_can_be_opened(page):
    first = page.locator("#segments tbody tr").first
    caught = SCORES[LABELS & (SHOPS == "7")] >= 0.5
    low, high = binomtest(caught.sum(), len(caught)).proportion_ci(method="wilson")
    expect(first).to_contain_text(f"{100 * low:.1f}\N{EN DASH}{high:.1%}")
    first.get_by_role("button", name="shop = 7").click()
    looking.expect_figures(page, SHOPS == "7")
    page.go_back()
    looking.expect_figures(page, EVERYWHERE)


def test_everything_follows_the_dragged_line_and_the_address_keeps_it(page):
    page.select_option("#segment", label=f"shop = {MARKUP}")
    threshold = looking.drag_line(page, 0.3)
    assert threshold == pytest.approx(0.3, abs=0.005)
    looking.expect_trial(page, SHOPS == MARKUP, threshold)
    page.reload()
    looking.expect_trial(page, SHOPS == MARKUP, threshold)
    looking.expect_figures(page, SHOPS == MARKUP)


def test_by_keyboard_and_by_advice(page):
    page.locator("#handle").press("PageUp")
    page.locator("#handle").press("ArrowLeft")
    looking.expect_trial(page, EVERYWHERE, 0.59)
    page.get_by_role("button", name="Recall of 95%").press("Enter")
    looking.expect_trial(page, EVERYWHERE, np.quantile(SCORES[LABELS], 0.05, method="lower"))
    expect(page.get_by_role("button", name="Recall of 95%")).to_be_focused()
    page.get_by_role("button", name="Reset").click()
    looking.expect_matrix(page, "trial", EVERYWHERE, 0.5)


@pytest.mark.parametrize("name", SHAPES)
def test_any_shape_of_scores_is_spread_out_and_counted_exactly(page, name):
    scores, labels, axis = SHAPES[name]
    page.select_option("#model", name)
    expect(page.locator("#scale")).to_have_value(axis)
    for bars in looking.drawn(page, "distribution", "chart.data.map(bars => bars.y)"):
        assert sum(bars) == pytest.approx(1)
        assert max(bars) < 0.4
    ticks = page.locator("#distribution .xtick").all_text_contents()
    assert "0" in ticks or name != "logits"
    page.locator("#handle").press("Home")
    assert len(page.locator("#handle").inner_text()) < 12
    flagged = scores >= looking.drag_line(page, 0.55)
    cells = [(a & b).sum() for a in (labels, ~labels) for b in (flagged, ~flagged)]
    expect(page.locator("#trial .matrix b")).to_have_text([f"{n:,}" for n in cells])


@pytest.mark.parametrize(
    "name, text",
    [
        ("constant", "is no better than always answering"),
        ("no positives", "There are no positives"),
        ("no scores", "These events have no scores"),
        ("no labels", "No label yet for 1 prediction"),
        ("credit", "outside 0 to 1, yet the default threshold of 0.5 decided"),
        ("constant", "Labels: positive '1' (1); negative '0' (1)."),
    ],
)
def test_what_cannot_be_shown_is_explained(page, name, text):
    page.select_option("#model", name)
    expect(page.get_by_text(text)).to_be_visible()
    assert not {"NaN", "null", "Infinity"} & set(page.locator("main").inner_text().split())


@pytest.mark.parametrize("model, basis", [("audit", "estimated"), ("weights", "weighted")])
def test_figures_and_advice_stand_for_all_cases(page, model, basis):
    page.select_option("#model", model)
    for section in ("confusion", "trial", "advice"):
        expect(page.locator(f"#{section} .tag")).to_have_text(basis)
    expect(page.locator("#confusion .matrix b")).to_have_text(["60", "40", "20", "460"])
    expect(page.locator("#headline [data-metric=recall]")).to_have_text("60.0%")
    expect(page.locator("#basis")).to_contain_text("probably 0.600" if model == "audit" else basis)
    expect(page.locator("#handle")).to_have_text("0.5")
    costs = page.locator("#advice tbody tr > :last-child")
    expect(costs.first).to_have_text("2,080")
    expect(costs.last).to_have_text("320")
    page.get_by_role("button", name="Lowest cost").click()
    expect(page.locator("#trial .matrix b")).to_have_text(["100", "0", "80", "400"])


def test_with_no_audit_there_is_a_reason_and_no_advice(page):
    page.select_option("#model", "no audit")
    expect(page.locator("#notes")).to_contain_text("no label has come yet for passed cases")
    expect(page.locator("#headline .tile").first).to_contain_text("undefined")
    expect(page.locator("#confusion .tag")).to_have_text("labeled only")
    expect(page.locator("#advice")).to_contain_text("None can be given")


def test_classes_keep_their_order(page):
    page.select_option("#model", "three")
    expect(page.locator("#confusion .matrix b")).to_have_text(list("010020010"))
    page.select_option("#class", "2")
    expect(page.locator("#trial .matrix b")).to_have_text(list("2020"))


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    looking.drawn(page, "roc", "true")
    width = page.evaluate("document.documentElement.clientWidth")  # Firefox has a scroll bar
    expect(page.locator("#roc .main-svg").first).to_have_attribute("width", str(width - 50))
    assert 340 < page.evaluate("document.documentElement.scrollWidth") == width <= 360
    page.set_viewport_size({"width": 1280, "height": 900})
