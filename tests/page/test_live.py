"""The page of the real process, in a real browser."""

import json
import os
import subprocess

from playwright.sync_api import expect

from tests.page import looking
from tests.page.looking import EVENTS, EVERYWHERE, LABELS, MARKUP, SETTINGS, SHOPS
from tests.support.outside import program

TOKEN = "open-sesame"


def test_from_the_token_to_the_first_event_to_an_incident(page, serve):
    models = {MARKUP: {"positive": MARKUP}, "it's": {"fields": {"score": "output.p"}}}
    auth = {"token": TOKEN, "protect_reads": True}
    server = serve(config=json.dumps(SETTINGS | {"models": models, "auth": auth}))
    for path in ("/page/data", "/api/v1/curves"):
        assert server.http.get(path).status_code == 401
    server.http.headers["Authorization"] = f"Bearer {TOKEN}"

    page.goto("about:blank")
    page.requests.clear()
    page.goto(f"{server.url}/?quick")
    for token, answer in (("wrong", "That token was refused"), (TOKEN, "lowest recall")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(answer)).to_be_visible()
    assert all("401" in complaint for complaint in page.complaints)
    page.complaints.clear()

    page.select_option("#model", "it's")
    expect(page.locator("#empty pre")).to_contain_text("output")
    program("curl")
    environment = os.environ | {"TOKEN": TOKEN, "no_proxy": "*"}
    command = ["sh", "-c", page.locator("#empty pre").inner_text()]
    subprocess.run(command, env=environment, check=True, capture_output=True)
    expect(page.locator("#confusion .matrix b")).to_have_text(["1", "0", "0", "0"])

    server.post(EVENTS[:1200]).raise_for_status()
    page.select_option("#model", MARKUP)
    page.select_option("#segment", label="shop = north")
    so_far = SHOPS == "north"
    so_far[1200:] = False
    looking.expect_figures(page, so_far)
    threshold = looking.drag_line(page, 0.7)
    looking.expect_trial(page, so_far, threshold)

    server.post(EVENTS[1200:]).raise_for_status()
    looking.expect_trial(page, SHOPS == "north", threshold)
    expect(page.locator("#handle")).to_be_focused()
    expect(page.locator("#alerts")).to_contain_text("shop = 7")
    looking.expect_names_as_text(page)
    page.select_option("#segment", label="All")
    looking.expect_figures(page, EVERYWHERE)
    assert all(url.startswith((server.url, "data:")) and TOKEN not in url for url in page.requests)

    library = server.http.get("/page/plotly.js")
    assert library.num_bytes_downloaded < len(library.content) / 2
    assert "immutable" in library.headers["cache-control"]
    assert server.http.get("/api/v1/curves").json()["positives"] == LABELS.sum()
    assert server.http.get("/api/v1/curves?window=5m").status_code == 404

    assert page.complaints == []
    server.stop()
    expect(page.get_by_role("alert")).to_contain_text("The monitor does not answer")
    page.goto("about:blank")
    page.complaints.clear()
