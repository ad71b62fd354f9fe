import json

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix
from typer.testing import CliRunner

from monitor.app.cli.commands import app
from monitor.app.replay.run import replay
from monitor.config.loading import config_of, load_config
from monitor.errors import MonitorError
from tests.support.processes import json_lines
from tests.support.stepped import counts_of

SQL = {"url": "sqlite:///events.db", "query": "SELECT * FROM events", "cursor": "seq"}


def test_labels_from_a_database_meet_predictions_from_a_file(database, tmp_path):
    rng = np.random.default_rng(1)
    scores = rng.random(200)
    labels = rng.random(200) < scores
    (tmp_path / "p.jsonl").write_text(
        json_lines({"id": n, "score": s} for n, s in enumerate(scores))
    )
    rows = ", ".join(f"({n // 5}, {label:d}, NULL, {n})" for n, label in enumerate(labels.tolist()))
    database.run(f"INSERT INTO events VALUES {rows}")
    sql = SQL | {
        "url": database.url,
        "query": "SELECT seq, n AS id, label = 1 AS label FROM events",
    }
    (config := tmp_path / "c.yaml").write_text(
        json.dumps({"sources": [{"file": "p.jsonl"}, {"sql": sql}]})
    )
    result = CliRunner().invoke(app, ["report", "--config", str(config), "--format", "json"])
    (figures,) = json.loads(result.stdout)["models"]["default"]["windows"]["all"][
        "classes"
    ].values()
    tn, fp, fn, tp = confusion_matrix(labels, scores >= 0.5).ravel()
    assert counts_of(figures) == (tp, fp, fn, tn)


def test_a_missing_file_is_named_and_not_created(tmp_path):
    (config := tmp_path / "c.yaml").write_text(json.dumps({"sources": [{"sql": SQL}]}))
    with pytest.raises(MonitorError, match=f"there is no file {tmp_path}/events.db"):
        replay([], load_config(config))
    assert list(tmp_path.iterdir()) == [config]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"url": "host=db password=hunter2"}], "is no database URL"),
        ([{"url": "postgresql://me:hunter2/shop"}], "is no database URL"),
        ([{"url": "postgresql://me:a@hunter2@db/shop"}], "%40"),
        ([{"url": "postgrs://me:hunter2@db/shop"}], "does not know"),
        ([{"url": "sqlite://"}], "names no file"),
        ([{"query": "DELETE FROM events"}], "must be a SELECT"),
        ([{"every": 0}], "every"),
        ([{}, {"every": "1m"}], "would count twice"),
    ],
)
def test_mistakes_are_named_without_the_password(changes, message):
    with pytest.raises(MonitorError, match=message) as error:
        config_of({"sources": [{"sql": SQL | change} for change in changes]})
    assert "hunter2" not in str(error.value)
