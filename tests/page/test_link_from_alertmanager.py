"""From a real Alertmanager's notification, through nginx under a prefix, to the cases."""

import subprocess
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from tests.deploy.webhook import webhook
from tests.support.outside import program
from tests.support.processes import Server, eventually, free_port
from tests.support.prometheus import Alertmanager, Prometheus

pytestmark = pytest.mark.usefixtures("without_charts")

CONFIG = """
external_url: http://monitor.localhost:%d/ml/monitor
auth: {token: s3cret}
segments: [region]
alerts: [{name: Misses, spike: false_negatives, baseline: 0.05, per: region}]
"""
NGINX = """
daemon off; master_process off; pid pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen 127.0.0.1:%d;
    location /ml/monitor/ { proxy_pass %s/; proxy_set_header Host $http_host; }
  }
}
"""


@contextmanager
def nginx(folder, port, monitor_url):
    (folder / "nginx.conf").write_text(NGINX % (port, monitor_url))
    command = [
        program("nginx", "/usr/sbin/nginx"),
        "-p",
        folder,
        "-c",
        "nginx.conf",
        "-e",
        "stderr",
    ]
    with subprocess.Popen(command) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture(scope="package")
def alert(tmp_path_factory):
    """The notification. The monitor and nginx go on running."""
    folder, port = tmp_path_factory.mktemp("alertmanager"), free_port()
    (folder / "monitor.yaml").write_text(CONFIG % port)
    events = [{"id": f"case-{n}", "label": 1, "score": 0.1, "region": "e&u #1"} for n in range(15)]
    with (
        closing(Server(folder / "log", "--config", folder / "monitor.yaml")) as monitor,
        nginx(folder, port, monitor.wait_until_listening().url),
    ):
        with (
            webhook() as (url, notifications),
            Alertmanager(folder, url) as alertmanager,
            Prometheus(folder, monitor.url, alertmanager.address) as prometheus,
        ):
            eventually(lambda: prometheus.api("alertmanagers")["activeAlertmanagers"])
            monitor.post(events, headers={"Authorization": "Bearer s3cret"})
            [alert] = eventually(lambda: notifications)
        yield alert


def test_the_link_leads_to_the_cases_after_signing_in(page, alert):
    assert alert["labels"]["alertname"] == "Misses" and "case-" not in str(alert)
    page.goto(alert["annotations"]["link"])
    expect(page.locator("#alerts")).to_contain_text("e&u #1")
    assert "case-" not in page.content()
    page.locator("#cases").get_by_role("button", name="Sign in").click()
    page.get_by_label("Token").fill("s3cret")
    page.keyboard.press("Enter")
    expect(page.locator("#cases")).to_contain_text("case-0")
    page.locator("#cases").get_by_role("button", name="Missed").click()
    expect(page.locator("#cases")).to_contain_text("case-14")
    page.reload()
    expect(page.locator("#cases tbody tr")).to_have_count(15)
    page.goto("about:blank")
    [cookie] = [c for c in page.context.cookies() if c["domain"] == "monitor.localhost"]
    assert cookie["path"] == "/ml/monitor"
    assert all("401" in complaint for complaint in page.complaints)
    page.complaints.clear()
