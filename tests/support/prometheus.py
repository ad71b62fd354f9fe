"""A real Prometheus and a real Alertmanager on loopback, run on the files in deploy/."""

import shutil
import subprocess

import httpx
import yaml

from tests.support.outside import ROOT, program
from tests.support.processes import eventually, free_port

DEPLOY = ROOT / "deploy"


class _Daemon:
    def __init__(self, log, *command):
        self.address = f"127.0.0.1:{free_port()}"
        self._log = log
        self._http = httpx.Client(base_url=f"http://{self.address}", timeout=60, trust_env=False)
        with log.open("w") as output:
            listen = f"--web.listen-address={self.address}"
            self._process = subprocess.Popen([*command, listen], stderr=output)

    def _is_ready(self):
        assert self._process.poll() is None, self._log.read_text()
        try:
            return self._http.get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def __enter__(self):
        try:
            eventually(self._is_ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._http.close()


class Prometheus(_Daemon):
    """The shipped config and rules, with only the addresses and intervals changed."""

    def __init__(self, folder, monitor_url, alertmanager=None):
        home = shutil.copytree(DEPLOY / "prometheus", folder / "prometheus")
        config = yaml.safe_load((home / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "500ms"}
        config["scrape_configs"][0] |= {"scrape_interval": "1s", "scrape_timeout": "1s"}
        files = {
            "prometheus.yml": config,
            "monitors.yml": [{"targets": [monitor_url.removeprefix("http://")]}],
            "alertmanagers.yml": [{"targets": [alertmanager] if alertmanager else []}],
        }
        for name, content in files.items():
            (home / name).write_text(yaml.safe_dump(content))
        super().__init__(
            folder / "prometheus.log",
            program("prometheus"),
            f"--config.file={home / 'prometheus.yml'}",
            f"--storage.tsdb.path={home / 'data'}",
            "--rules.alert.resend-delay=15s",
        )

    def api(self, path, **parameters):
        answer = self._http.get(f"/api/v1/{path}", params=parameters)
        assert answer.is_success, f"{parameters}: {answer.text}"
        return answer.json()["data"]

    def query(self, expression, **parameters):
        """The labels and value of each series."""
        series = self.api("query", query=expression, **parameters)["result"]
        return [(each["metric"], float(each["value"][1])) for each in series]

    def wait_for(self, expression):
        return eventually(lambda: self.query(expression))


class Alertmanager(_Daemon):
    """The shipped config, with its example webhook switched on and its waits shortened."""

    def __init__(self, folder, webhook_url):
        text = (DEPLOY / "alertmanager" / "alertmanager.yml").read_text()
        config = yaml.safe_load(text.replace("# webhook_configs", "webhook_configs"))
        config["receivers"][0]["webhook_configs"][0]["url"] = webhook_url
        config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        super().__init__(
            folder / "alertmanager.log",
            program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={folder / 'alertmanager.yml'}",
            f"--storage.path={folder / 'alertmanager'}",
            "--cluster.listen-address=",
        )
