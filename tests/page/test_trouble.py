"""The live page when something is wrong with the model, the monitor or the input."""

import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.processes import eventually
from tests.support.stepped import FN, TP


@pytest.fixture
def page(page):
    """Requests fail once the server is killed, with an error that depends on how far each got."""
    yield page
    page.goto("about:blank")
    page.complaints[:] = [text for text in page.complaints if "net::ERR_" not in text]


def test_a_pending_rule_is_not_ok_and_the_newest_alert_is_first(page, serve):
    rules = "metric: recall, window: 1h, below: 0.8, per: g"
    rules = f"{{name: Low, {rules}, min_events: 2}}, {{name: Slow, {rules}, for: 1h}}"
    server = serve(config=f"{{segments: [g], alerts: [{rules}]}}")
    server.post([{"id": 1, "label": 1}])
    page.goto(server.url)
    expect(page.locator("#empty")).to_contain_text("No prediction yet for 1 label")
    server.post([FN | {"g": "a"}])
    expect(page.locator("#alerts .badge")).to_have_text(["pending"])
    for name in "abcd":
        server.post([FN | {"g": name}] * 2)
    expect(page.locator("#alerts .title button")).to_contain_text(
        [f"g = {name}" for name in "dcba"]
    )


def test_rules_that_wait_for_a_segment_are_rules(page, serve):
    config = "{models: {m: {}}, segments: [g], alerts: [{name: Quiet, silent_for: 1h, per: g}]}"
    page.goto(serve(config=config).url)
    expect(page.locator("#alerts")).to_contain_text("Too little data: Quiet.")


def test_nothing_is_ok_while_rows_are_rejected_or_the_monitor_hangs_or_is_down(page, serve):
    server = serve(config="{alerts: [{name: Low, metric: recall, window: 1h, below: 0.5}]}")
    server.post([TP | {"model": "a"}, TP | {"model": "b"}])
    page.goto(f"{server.url}/#model=a")
    ok, freshness = page.locator("#alerts .calm"), page.locator("#freshness")
    expect(ok).to_be_visible()
    server.post([TP | {"score": "high"}] * 3)
    expect(page.locator("#alerts")).to_contain_text("Every row since")
    expect(ok).to_be_hidden()
    expect(freshness).to_contain_text("No new events")
    server.post([TP | {"model": "a"}])
    expect(ok).to_be_visible()
    server.process.send_signal(signal.SIGSTOP)
    expect(freshness).to_contain_text("Offline")
    expect(ok).to_be_hidden()
    server.kill()
    page.select_option("#model", "b")
    expect(page.locator("#loading")).to_have_text("There are no figures for this selection.")
    expect(page.locator("#headline")).to_be_hidden()


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "none", folder]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_nothing_is_ok_while_the_disk_is_full(page, serve, small_disk):
    rule = "{name: Low, metric: recall, window: 1h, below: 0.5}"
    server = serve("--state-dir", small_disk / "state", config=f"alerts: [{rule}]")
    server.post([TP])
    page.goto(server.url)
    expect(page.locator("#alerts .calm")).to_be_visible()
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(5 << 20))
    eventually(
        lambda: server.post([TP | {"score": n / 9999} for n in range(9999)]).status_code == 503
    )
    expect(page.locator("#alerts")).to_contain_text("No events are being taken")
    expect(page.locator("#alerts .calm")).to_be_hidden()
    expect(page.locator("#freshness")).to_contain_text("No new events")
    (small_disk / "filler").unlink()
    expect(page.locator("#freshness")).to_contain_text("Live")


def test_pause_holds_across_a_change_of_window(page, serve):
    server = serve()
    server.post([TP])
    page.goto(server.url)
    cells = page.locator("#confusion .matrix b")
    expect(cells).to_have_text(list("1000"))
    page.locator("#pause").click()
    server.post([FN])
    page.select_option("#window", "24h")
    expect(page.locator("#title")).to_contain_text("Last 24h")
    expect(cells).to_have_text(list("1000"))
    page.locator("#pause").click()
    expect(cells).to_have_text(list("1100"))


def test_rows_keep_their_order_under_the_focus(page, serve):
    server = serve("--segment", "g")
    server.post([TP | {"g": "a"}] * 50 + [FN | {"g": "b"}] * 20 + [TP | {"g": "b"}] * 20)
    page.goto(server.url)
    names = page.locator("#segments tbody th button")
    expect(names).to_have_text(["g = b", "g = a"])
    names.first.focus()
    server.post([FN | {"g": "a"}] * 500)
    expect(page.locator("#segments")).to_contain_text("500")
    expect(names).to_have_text(["g = b", "g = a"])
    page.locator("#title").focus()
    page.mouse.move(0, 0)
    expect(names).to_have_text(["g = a", "g = b"])
