"""Writes the fixtures of this folder. It runs only against the first release, commit 095d65b:

    git worktree add ../first-release 095d65b
    cp -r tests/released ../first-release/tests/
    cd ../first-release && python -m tests.released.record

Then copy state/, history.json and surface.json back. Record again only to cover more, never to
make a failing test pass.
"""

import json
import shutil
import tempfile
from pathlib import Path

from monitor.config.schema import Config
from monitor.stats.metrics import METRICS
from tests.released import history, surface
from tests.support.stepped import Stepped

HERE = Path(__file__).parent


def config_keys(schema, definitions, path=""):
    """The key paths of a JSON schema, as `surface.key_paths` spells them."""
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    inner = [(option, path) for option in schema.get("anyOf", [])]
    inner += [(value, f"{path}.{key}") for key, value in schema.get("properties", {}).items()]
    if "items" in schema:
        inner.append((schema["items"], f"{path}[]"))
    if path == ".models" and "additionalProperties" in schema:
        inner.append((schema["additionalProperties"], ".models.*"))
    own = {f"{path}.{key}" for key in schema.get("properties", {})}
    return own.union(*(config_keys(value, definitions, path) for value, path in inner))


def record_surface(folder):
    schema = Config.model_json_schema()
    found = {"config keys": config_keys(schema, schema["$defs"]), "rule metrics": set(METRICS)}
    found |= surface.of_the_commands() | surface.of_python()
    found |= surface.of_the_report(folder) | surface.of_the_server(folder)
    text = json.dumps({kind: sorted(entries) for kind, entries in found.items()}, indent=1)
    (HERE / "surface.json").write_text(text + "\n")


def record_history(folder):
    shutil.rmtree(HERE / "state", ignore_errors=True)
    monitor = Stepped(history.CONFIG, HERE / "state", history.START)
    monitor.ledger.receivers = ["a receiver that is down"]
    history.before_the_upgrade(monitor)
    monitor.store.close()
    (HERE / "state" / "lock").unlink(missing_ok=True)
    found = history.after_the_upgrade(folder / "stepped")
    found["notifications"] = history.unsent_notifications(folder / "served")
    lines = [f"{json.dumps(stage)}: {json.dumps(shown)}" for stage, shown in found.items()]
    (HERE / "history.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record_history(Path(folder))
        record_surface(Path(folder))
