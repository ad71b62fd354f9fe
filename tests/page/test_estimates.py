"""The page when labels are late or partial, in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from monitor.outputs.page.data import live_data
from tests.support.reports import files_of, report
from tests.support.stepped import FN, FP, TN, TP, Stepped

# A tenth of the passed cases is audited.
FLAGGED, AUDITED = [TP] * 60 + [FP] * 20, [FN] * 4 + [TN | {"score": 0.2}] * 6 + [TN] * 40
SKIPPED = [event | {"label": None} for event in AUDITED * 9]
MODELS = {
    "audit": FLAGGED + AUDITED + SKIPPED,
    "weights": [event | {"w": 1} for event in FLAGGED] + [event | {"w": 10} for event in AUDITED],
    "no audit": FLAGGED + SKIPPED,
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    events = [
        event | {"model": name, "amount": 50} for name, rows in MODELS.items() for event in rows
    ]
    config = {
        "alerts": [],
        "costs": {"false_negative": "amount", "false_positive": 4},
        "models": {name: {} for name in MODELS} | {"weights": {"fields": {"weight": "w"}}},
    }
    arguments = files_of(folder, events, config)
    report(*arguments, "--format", "html", "--output", folder / "report.html")
    return (folder / "report.html").as_uri()


@pytest.mark.parametrize("model, basis", [("audit", "estimated"), ("weights", "weighted")])
def test_figures_and_advice_stand_for_all_cases(page, address, model, basis):
    page.goto(f"{address}#model={model}")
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


def test_with_no_audit_there_is_a_reason_and_no_advice(page, address):
    page.goto(f"{address}#model=no+audit")
    expect(page.locator("#notes")).to_contain_text("no label has come yet for passed cases")
    expect(page.locator("#headline .tile").first).to_contain_text("undefined")
    expect(page.locator("#confusion .tag")).to_have_text("labeled only")
    expect(page.locator("#advice")).to_contain_text("None can be given")


def test_the_live_page_warns_of_labels_that_came_after_the_wait(page, serve):
    monitor = Stepped("{label_wait: 100s, windows: [all]}")
    monitor.send(*({"id": number, "score": 0.2} for number in range(6)))
    monitor.wait(110)
    monitor.send(*({"id": number, "label": 1} for number in range(6)))

    def answer(route):  # from the monitor whose clock was moved
        query = {"model": "default", "window": "all", "class": "1"}
        route.fulfill(body=json.dumps(live_data(monitor.durable.snapshot(), query)))

    page.route("**/page/data*", answer)
    page.goto(f"{serve().url}/#window=all")
    expect(page.locator("#notes")).to_contain_text("6 of the 6 labels that showed an error came")
    page.goto("about:blank")
    page.unroute("**/page/data*")
