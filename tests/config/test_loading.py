import subprocess
import sys

import pytest

from monitor.config.loading import load_config
from monitor.engine.checkpoint import Checkpoint
from monitor.engine.engine import Engine
from monitor.errors import MonitorError
from monitor.store import codec
from tests.support.outside import ROOT
from tests.support.processes import run

RULE = "alerts:\n  - name: Low\n    metric: recall\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **flags):
        (tmp_path / "m.yaml").write_text(text, encoding)
        return load_config(tmp_path / "m.yaml", flags)

    return load


def test_what_yaml_would_turn_into_booleans_and_numbers_stays_as_written(load):
    config = load("threshold: 1e-3\nmodels:\n  1.10:\n    classes: [yes, no, maybe]\n  binary:")
    assert config.settings_of("1.10").classes == ["yes", "no", "maybe"]
    assert config.settings_of("1.10").threshold == 0.001


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_by_notepad_loads(load, encoding):
    assert load("positive: défaut\r\nthreshold: 0.2\r\n", encoding).positive == "défaut"


@pytest.mark.parametrize(
    ("text", "line", "fix"),
    [
        ("clock: event\nthreshold: 0.2\nthreshold: 0.3", 3, "line 2"),
        ("models:\n  fraud:\n    treshold: 0.2", 3, "threshold"),
        (RULE + "    window: 2h\n    below: 0.8", 4, "5m, 1h, 24h, 7d, 30d, 10000"),
        (RULE + "    window: 1h\n    below: 80", 5, "did you mean 0.8"),
        (RULE + "    window: 1h", 2, "`below` or `above`"),
        ("models: {fraud: }\nalerts:\n  - {name: A, silent_for: 1h, model: frod}", 3, "fraud"),
        ("alerts:\n  - {name: A, silent_for: 1h, per: region}", 2, "segments: [region]"),
        ("alerts:\n  - {name: A, spike: false_negative}", 2, "false_negatives"),
        ("alerts:\n  - {name: A, spike: false_negatives, baseline: 10}", 2, "did you mean 0.1"),
        ("alerts:\n  - {name: A, silent_for: 1h, annotations: {summary: x}}", 2, "description"),
        ("notify:\n  - apprise: slak://a/b/c", 2, "slack://"),
        ("label_wait: 7", 1, "give a unit"),
        ("windows: [1h, 60m]", 1, "repeats"),
        ("windows: [20000000]", 1, "at most 10,000,000"),
        ("listen: 10910", 1, "127.0.0.1:10910"),
        ("threshold: high", 1, "a number"),
        ("notify:\n  - webhook: ${NO_SUCH_VARIABLE}", 2, "set the environment variable"),
        ("models:\n\tfraud: {}", 2, "not tabs"),
        ("- a list", 1, "a mapping"),
        ("a: " + "[" * 5000 + "]" * 5000, None, "nested"),
    ],
)
def test_a_mistake_names_its_file_line_and_fix(load, text, line, fix):
    with pytest.raises(MonitorError) as error:
        load(text)
    (message,) = str(error.value).splitlines()
    place, _, advice = message.partition(": ")
    assert place.endswith(f"m.yaml:{line}" if line else "m.yaml")
    assert fix in advice


def test_aliases_cannot_blow_a_config_up(load):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 10)]
    with pytest.raises(MonitorError, match="100,000 values"):
        load("\n".join(["k0: &k0 [x]", *levels]))


def test_a_secret_from_the_environment_is_in_no_message(load, monkeypatch):
    monkeypatch.setenv("HOOK", "hunter2")
    with pytest.raises(MonitorError) as error:
        load("threshold: ${HOOK}\nnotify:\n  - webhook: ${HOOK}")
    assert len(str(error.value).splitlines()) == 2
    assert "hunter2" not in str(error.value)


def test_a_backtest_needs_no_secrets(tmp_path):
    kafka = "{brokers: b, topics: t, client: {sasl.password: '${UNSET}'}}"
    text = f"notify:\n  - webhook: ${{UNSET}}\nsources: [{{kafka: {kafka}}}]\nthreshold: 0.2"
    (path := tmp_path / "m.yaml").write_text(text)
    assert load_config(path, replay=True).threshold == 0.2
    with pytest.raises(MonitorError, match="UNSET"):
        load_config(path)


def test_flags_win_and_paths_are_relative_to_the_file(load, tmp_path):
    config = load("state_dir: s\nsources: [{file: a}]\nmodels: {m: {threshold: 1}}", threshold="2")
    assert config.settings_of("m").threshold == 2
    assert (config.state_dir, config.sources[0].file) == (tmp_path / "s", str(tmp_path / "a"))


@pytest.mark.parametrize("path", sorted((ROOT / "configs").iterdir()), ids=lambda path: path.name)
def test_every_rule_of_an_example_watches_a_model(path):
    config = load_config(path)
    models = [config.unnamed_model, *config.compared_models]
    assert all(any(rule in config.rules_of(model) for model in models) for rule in config.alerts)
    assert (
        Engine(
            codec.convert(
                codec.decode(codec.encode(Engine(config.monitoring).checkpoint())), Checkpoint
            )
        ).monitoring.alerts
        == config.alerts
    )


def test_check_lists_every_mistake_at_once(tmp_path):
    (tmp_path / "m.yaml").write_text("treshold: 0.2\n" + RULE + "    window: 1h\n    below: 80\n")
    result = run("check", "m.yaml", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert [line.split("m.yaml:")[1][0] for line in result.stderr.splitlines()] == ["1", "6"]


def test_check_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "check", "configs/fraud.yaml"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"river", "polars", "scipy"}
