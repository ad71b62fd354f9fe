"""The live page when something is wrong with the monitor or the input."""

import signal
import subprocess

import pytest
from playwright.sync_api import expect

from tests.support.processes import eventually
from tests.support.stepped import TP

pytestmark = pytest.mark.usefixtures("without_charts")


@pytest.fixture
def page(page):
    """Requests fail once the server is killed, with an error that depends on how far each got."""
    yield page
    page.goto("about:blank")
    page.complaints[:] = [text for text in page.complaints if "net::ERR_" not in text]


def test_nothing_is_ok_while_rows_are_rejected_or_the_monitor_hangs_or_is_down(page, serve):
    server = serve(config="{alerts: [{name: Low, metric: recall, window: 1h, below: 0.5}]}")
    server.post([TP | {"model": "a"}, TP | {"model": "b"}])
    page.goto(f"{server.url}/?quick#model=a")
    ok, freshness = page.locator("#alerts .calm"), page.locator("#freshness")
    expect(ok).to_be_visible()
    server.post([TP | {"score": "high"}] * 3)
    expect(page.locator("#alerts")).to_contain_text("Every row since")
    expect(ok).to_be_hidden()
    expect(freshness).to_contain_text("No new events")
    server.post([TP | {"model": "a"}])
    expect(ok).to_be_visible()
    page.evaluate("timers[LATE_MS] = 500")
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
    page.goto(f"{server.url}/?quick")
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
