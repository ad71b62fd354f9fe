"""A real Prometheus on loopback that scrapes a monitor."""

import subprocess

import httpx
import yaml

from tests.support.outside import ROOT, program
from tests.support.processes import eventually, free_port


class Prometheus:
    """Runs the shipped config and rules, with only the addresses and intervals changed."""

    def __init__(self, folder, monitor_url, alertmanager=None):
        shipped = ROOT / "deploy" / "prometheus"
        config = yaml.safe_load((shipped / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(shipped / name) for name in config["rule_files"]]
        targets = [monitor_url.removeprefix("http://")]
        config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
        receivers = [{"static_configs": [{"targets": [alertmanager]}]}] if alertmanager else []
        config["alerting"] = {"alertmanagers": receivers}
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        address = f"127.0.0.1:{free_port()}"
        self._http = httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False)
        with (folder / "prometheus.log").open("w") as log:
            self._process = subprocess.Popen(
                [
                    program("prometheus"),
                    f"--config.file={folder / 'prometheus.yml'}",
                    f"--storage.tsdb.path={folder / 'prometheus'}",
                    f"--web.listen-address={address}",
                    "--rules.alert.resend-delay=1s",
                ],
                stderr=log,
            )

    def query(self, expression):
        """The labels and value of each series; none while Prometheus is starting."""
        try:
            answer = self._http.get("/query", params={"query": expression})
        except httpx.ConnectError:
            return []
        if answer.status_code == 503:
            return []
        series = answer.raise_for_status().json()["data"]["result"]
        return [(each["metric"], float(each["value"][1])) for each in series]

    def wait_for(self, expression):
        return eventually(lambda: self.query(expression))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._http.close()
