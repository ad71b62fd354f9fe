"""Sources that name the same file, and folders with subfolders."""

import pytest

from monitor.app.replay.run import replay
from monitor.config.loading import config_of
from monitor.config.schema import SourceSettings
from monitor.inputs.mapping import mapping_of
from monitor.inputs.sources.files.follower import Files
from monitor.outputs.status import status_of
from tests.support.processes import json_lines
from tests.support.stepped import TP, Stepped


def append(path, rows=1):
    with path.open("a") as file:
        file.write(json_lines([TP] * rows))


@pytest.fixture
def run(tmp_path):
    """One run of the monitor, with sources written `PATTERN=MODEL`. Gives each model's events."""

    def run(*sources, stored=lambda position: position):
        monitor = Stepped("{windows: [all]}", tmp_path / ".state")
        settings = [
            SourceSettings(file=str(tmp_path / pattern), model=model or None)
            for pattern, model in (source.split("=") for source in sources)
        ]
        files = Files([mapping_of(monitor.durable.config, each) for each in settings])
        positions = {key: stored(value) for key, value in monitor.durable.positions.items()}
        files.start(monitor.deliver, positions)
        while files.poll():
            pass
        files.close()
        found = {name: monitor.window(model=name)["events"] for name in monitor.status()["models"]}
        monitor.store.close()
        return found

    return run


@pytest.mark.parametrize("patterns", [("log", "log"), ("log*", "*"), ("log", "*")])
def test_both_models_count_across_restarts_and_rotation(run, tmp_path, patterns):
    sources = f"{patterns[0]}=a", f"{patterns[1]}=b"
    append(log := tmp_path / "log", 2)
    assert run(*sources) == {"a": 2, "b": 2}
    append(log)
    assert run(*reversed(sources)) == {"a": 3, "b": 3}
    append(log)
    log.rename(tmp_path / "log.1")
    log.write_text(json_lines([TP | {"new": 1}]))
    assert run(*sources) == run(*sources) == {"a": 5, "b": 5}


@pytest.mark.parametrize("second", ["log=a", "*=a", "log=", "*="])
def test_a_source_with_no_other_model_leaves_the_file_to_the_first(run, tmp_path, second):
    append(tmp_path / "log", 2)
    assert run("log=a", second) == {"a": 2}
    append(tmp_path / "log")
    assert run("log=a", second) == {"a": 3}


@pytest.mark.parametrize("second", ["log=b", "*=b"])
def test_a_position_of_the_release_stays_with_the_first_source(run, tmp_path, second):
    append(tmp_path / "log", 2)
    run("log=a")
    sources = "log=a", second
    assert run(*sources, stored=lambda value: value | {"model": None}) == {"a": 2, "b": 2}
    append(tmp_path / "log")
    assert run(*sources) == {"a": 3, "b": 3}


def test_sources_are_removed_renamed_and_given_other_patterns(run, tmp_path):
    append(log := tmp_path / "log")
    run("log=a", "log=b")
    append(log)
    assert run("log=b") == {"a": 1, "b": 2}
    assert run("lo*=b", "l*=a") == {"a": 2, "b": 2}
    append(log)
    assert run("lo*=c", "l*=a") == {"a": 3, "b": 2, "c": 1}


def test_report_reads_the_file_for_both_models(tmp_path):
    (path := tmp_path / "both.csv").write_text("label,old,new\n1,0.2,0.9\n0,0.1,0.1\n")
    sources = [{"file": str(path), "model": m, "fields": {"score": m}} for m in ("old", "new")]
    models = status_of(replay([str(path)], config_of({"sources": sources})).snapshot)["models"]
    recalls = {m: models[m]["windows"]["all"]["classes"]["1"]["recall"] for m in models}
    assert recalls == {"old": 0, "new": 1}


@pytest.mark.parametrize(
    ("others", "is_told"), [([], True), (["logs/day="], False), (["logs/**="], False)]
)
def test_the_log_says_that_subfolders_are_left_out(run, tmp_path, caplog, others, is_told):
    (tmp_path / "logs/day").mkdir(parents=True)
    append(tmp_path / "logs/top")
    append(tmp_path / "logs/day/below")
    assert run("logs=", *others) == {"default": 1 if is_told else 2}
    assert caplog.text.count(f"left out; to include them, name '{tmp_path}/logs/**'") == is_told
