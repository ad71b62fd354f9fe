"""What can be known of deploy/ without a container engine, a cluster or systemd."""

import subprocess
from pathlib import Path

import pytest
import yaml

from monitor.config.loading import load_config
from monitor.config.models import DEFAULT_WINDOWS
from tests.deploy.grafana import VARIABLES
from tests.support.outside import program
from tests.support.prometheus import DEPLOY


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


@pytest.mark.parametrize(
    ("tool", "verb", "path"),
    [
        ("promtool", "check config", DEPLOY / "prometheus" / "prometheus.yml"),
        ("promtool", "test rules", Path(__file__).with_name("rules_test.yml")),
        ("amtool", "check-config", DEPLOY / "alertmanager" / "alertmanager.yml"),
    ],
)
def test_the_makers_own_tools_accept_the_files(tool, verb, path):
    checked = subprocess.run([program(tool), *verb.split(), path], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_the_operator_gets_the_same_rules():
    resource = yaml.safe_load(subprocess.check_output(DEPLOY / "kubernetes" / "prometheusrule.sh"))
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", read("prometheus/rules.yml"))


def test_the_pod_gives_the_config_its_token_port_and_volume(monkeypatch):
    stateful_set = read("kubernetes/statefulset.yaml")["spec"]
    [container] = stateful_set["template"]["spec"]["containers"]
    for variable in container["env"]:
        monkeypatch.setenv(variable["name"], "from-the-secret")
    config = load_config(DEPLOY / "monitor.yaml")
    assert config.auth.token.get_secret_value() == "from-the-secret"
    assert str(config.listen) == f"0.0.0.0:{container['ports'][0]['containerPort']}"
    [claim] = stateful_set["volumeClaimTemplates"]
    mounts = {mount["name"]: Path(mount["mountPath"]) for mount in container["volumeMounts"]}
    assert config.state_dir == mounts[claim["metadata"]["name"]]


@pytest.mark.parametrize("name", read("compose.yaml")["services"])
def test_compose_publishes_on_loopback_and_mounts_files_that_exist(name):
    service = read("compose.yaml")["services"][name]
    assert all(port.startswith("127.0.0.1:") for port in service["ports"])
    for volume in service.get("volumes", []):
        assert (DEPLOY / volume.partition(":")[0]).is_file()


def test_the_dashboard_opens_on_a_default_time_window():
    """Grafana keeps a variable's saved value if it is on offer, and else takes the first."""
    assert VARIABLES["window"]["current"]["value"] in [
        w.name for w in DEFAULT_WINDOWS if w.duration
    ]


@pytest.mark.parametrize("name", ["kubernetes/statefulset.yaml", "scale-out/workers.yaml"])
def test_a_pod_that_is_not_ready_does_not_hold_up_its_replacement(name):
    assert read(name)["spec"]["podManagementPolicy"] == "Parallel"
