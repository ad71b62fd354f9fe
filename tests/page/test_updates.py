"""The live page as events come. Each test has a model of its own on one server."""

import json
import re

import pytest
from playwright.sync_api import expect

from monitor.outputs.page.data import live_data
from tests.page.looking import download
from tests.support.processes import Server
from tests.support.stepped import FN, TP, Stepped

pytestmark = pytest.mark.usefixtures("without_charts")

LOW = {"model": "low", "metric": "recall", "window": "1h", "below": 0.8, "per": "g"}
CONFIG = {
    "segments": ["g"],
    "models": {name: {} for name in ("quiet", "audit", "pause", "order", "low", "worse")},
    "alerts": [
        {"name": "Quiet", "model": "quiet", "silent_for": "1h", "per": "g"},
        LOW | {"name": "Low", "min_events": 2},
        LOW | {"name": "Slow", "for": "1h"},
        {"name": "Spike", "model": "worse", "spike": "false_negatives", "baseline": 0.02},
    ],
}


@pytest.fixture(scope="module")
def server(shared_page, tmp_path_factory):
    folder = tmp_path_factory.mktemp("updates")
    (folder / "monitor.yaml").write_text(json.dumps(CONFIG))
    server = Server(folder / "log", "--config", folder / "monitor.yaml").wait_until_listening()
    yield server
    shared_page.goto("about:blank")
    server.close()


@pytest.fixture
def open_model(page, server):
    """Opens a model after these events, and gives the function that posts more."""

    def open_model(name, events=()):
        def post(events):
            server.post(event | {"model": name} for event in events).raise_for_status()

        if events:
            post(events)
        page.goto(f"{server.url}/?quick#model={name}")
        return post

    return open_model


def test_rules_that_wait_for_a_segment_are_rules(page, open_model):
    open_model("quiet")
    expect(page.locator("#alerts")).to_contain_text("Too little data: Quiet.")


def test_the_offered_cases_give_the_figures_once_they_are_labeled(page, open_model):
    post = open_model("audit", [{"id": n, "score": n / 1000} for n in range(1000)])
    lines = download(page, "Download 100 cases").split()[1:]
    expect(page.locator("#audit")).to_contain_text("100 of 1,000 cases without a label")
    ids = [int(line.split(",")[0]) for line in lines]
    post([{"id": n, "label": int(n % 10 < n / 100)} for n in ids])
    expect(page.locator("#audit")).to_be_hidden()


def test_pause_holds_across_a_change_of_window(page, open_model):
    post, cells = open_model("pause", [TP]), page.locator("#confusion .matrix b")
    expect(cells).to_have_text(list("1000"))
    page.locator("#pause").click()
    post([FN])
    page.select_option("#window", "24h")
    expect(page.locator("#title")).to_contain_text("Last 24h")
    expect(cells).to_have_text(list("1000"))
    page.locator("#pause").click()
    expect(cells).to_have_text(list("1100"))


def test_rows_keep_their_order_under_the_focus(page, open_model):
    post = open_model("order", [TP | {"g": "a"}] * 50 + [FN | {"g": "b"}, TP | {"g": "b"}] * 20)
    names = page.locator("#segments tbody th button")
    expect(names).to_have_text(["g = b", "g = a"])
    names.first.focus()
    post([FN | {"g": "a"}] * 500)
    expect(page.locator("#segments")).to_contain_text("500")
    expect(names).to_have_text(["g = b", "g = a"])
    page.locator("#title").focus()
    page.mouse.move(0, 0)
    expect(names).to_have_text(["g = a", "g = b"])


def test_a_pending_rule_is_not_ok_and_the_newest_alert_is_first(page, server, open_model):
    post = open_model("low", [{"id": 1, "label": 1}])
    expect(page.locator("#empty")).to_contain_text("No prediction yet for 1 label")
    post([FN | {"g": "a"}])
    expect(page.locator("#alerts .badge")).to_have_text(["pending"])
    for name in "abcd":
        post([FN | {"g": name}] * 2)
    titles = page.locator("#alerts .title button")
    expect(titles).to_contain_text([f"g = {name}" for name in "dcba"])
    server.http.delete("/api/v1/models/low").raise_for_status()  # every page shows its alerts


def test_a_link_that_says_worse_opens_the_cases_that_made_it_so(page, server):
    mild, severe = [FN] + [TP] * 9, [FN] * 9 + [TP]
    events = [
        e | {"id": f"case-{n}", "model": "worse"} for n, e in enumerate(mild * 30 + severe * 12)
    ]
    for part in events[:300], events[300:]:
        server.post(part)
    [link] = [
        s.labels["text"] for s in server.scrape().samples if s.name == "classifier_alert_link"
    ]
    page.goto(f"{server.url}/?quick#{link.partition('#')[2]}")
    card = page.locator(".alert.chosen")
    expect(card).to_contain_text("Worse at")
    misses, cases = re.search(
        r"Worse at.*? (\d+) false negatives in (\d+)", card.inner_text()
    ).groups()
    card.get_by_role("button", name=f"{misses} of {cases} missed").click()
    seen = events[: int(re.search(r"worse=(\d+)", link)[1])][-int(cases) :]
    listed = {line.partition(",")[0] for line in download(page, "Download CSV").split()[1:]}
    assert listed == {event["id"] for event in seen if event["score"] < 0.5}
    assert len(listed) == int(misses) > int(cases) / 3
    server.http.delete("/api/v1/models/worse").raise_for_status()


def test_it_warns_of_labels_that_came_after_the_wait(page, open_model):
    monitor = Stepped("{label_wait: 100s, windows: [all]}")
    monitor.send(*({"id": number, "score": 0.2} for number in range(6)))
    monitor.wait(110)
    monitor.send(*({"id": number, "label": 1} for number in range(6)))
    body = json.dumps(live_data(monitor.durable.snapshot(), {"model": "default"}))
    page.route("**/page/data*", lambda route: route.fulfill(body=body))  # its clock was moved
    open_model("default")
    expect(page.locator("#notes")).to_contain_text("6 of the 6 labels that showed an error came")
    page.unroute("**/page/data*")
