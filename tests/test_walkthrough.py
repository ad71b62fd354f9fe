"""Follows docs/walkthrough.md. Only the addresses and Prometheus's intervals are changed."""

import re
import shlex
from contextlib import ExitStack, suppress

from tests.support.outside import ROOT, program
from tests.support.processes import eventually, shell
from tests.support.prometheus import Prometheus

PAGE = (ROOT / "docs/walkthrough.md").read_text()
STEPS = re.findall(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", PAGE, re.M | re.S)


def lacking(shown, output):
    """The lines of the page that the output does not have."""
    output = re.sub(" +", " ", output)
    patterns = {
        line: ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        for line in shown.splitlines()
    }
    return [line for line, pattern in patterns.items() if not re.search(pattern, output)]


def test_every_step_gives_what_the_page_shows(serve, tmp_path):
    program("curl")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    addresses = {}
    with ExitStack() as running:
        for script, shown in STEPS:
            for usual, ours in addresses.items():
                script = script.replace(usual, ours)
            if script.startswith("monitor serve"):
                server = serve(*shlex.split(script)[2:], cwd=tmp_path)
                eventually(lambda server=server: server.http.get("/-/ready").is_success)
                addresses["127.0.0.1:10910"] = server.url.removeprefix("http://")
            elif script.startswith("prometheus"):
                prometheus = running.enter_context(Prometheus(tmp_path, server.url))
                addresses["127.0.0.1:9090"] = prometheus.address
            elif script.startswith("curl"):
                with suppress(AssertionError):
                    eventually(lambda s=script, t=shown: not lacking(t, shell(s, tmp_path)))
                    continue
                assert not lacking(shown, output := shell(script, tmp_path)), output
            else:
                assert lacking(shown, shell(script, tmp_path)) == []
        eventually(lambda: not prometheus.query('ALERTS{alert="FalseNegativeSpike"}'))
