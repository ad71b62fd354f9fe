"""kill -9 at random moments of ingest and reloads; the end must equal an undisturbed run's."""

import json
import random
import signal
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import httpx

from monitor.stats.metrics.declarations import RATES
from tests.support.processes import Server, eventually, json_lines

CONFIG = {
    "state_dir": "state",
    "sources": [{"file": "events.jsonl"}],
    "windows": ["1h", "24h", "all"],
    "segments": ["region"],
    "models": {"m": {}, "singles": {}, "last": {}, "forgotten": {}},
}
# Each is undone by the next reload, and none may leave a trace in the figures of model `m`.
_CHANGES = [
    {"windows": [*CONFIG["windows"], "7d"]},
    {"windows": [1000, *CONFIG["windows"]]},
    {"segments": ["region", "channel"]},
    {"costs": {"false_negative": 20, "false_positive": 1}},
    {"alerts": [{"name": "Low", "metric": "recall", "window": "1h", "below": 0.9}]},
    {"alerts": []},
    # The join drops this model's waiting ids, and so writes every run anew.
    {"models": CONFIG["models"] | {"forgotten": {"positive": "fraud"}}},
]
_IDS_IN_A_CHUNK = 400
_WAITING_IN_A_CHUNK = 5000  # more than a run in the database holds, so they go to a file


def scored(key):
    return {"model": "m", "score": key * 37 % 100 / 100, "region": f"r{key % 4}"}


def waiting_id(key):
    return f"{key:036}"  # as long as a UUID


def late_labels(keys):
    return [{"model": "m", "id": waiting_id(key), "label": int(key % 5 == 0)} for key in keys]


def chunk(seed, number):
    """Events for the file and for HTTP: halves shuffled and repeated, whole events, bad rows."""
    chance = random.Random(f"{seed} {number}")
    first = number * _IDS_IN_A_CHUNK
    keys = [first + chance.randrange(3 * _IDS_IN_A_CHUNK) for _ in range(3 * _IDS_IN_A_CHUNK)]
    events = [scored(key) | {"id": key} for key in keys[0::3]]
    events += [{"model": "m", "id": key, "label": int(key % 3 == 0)} for key in keys[1::3]]
    events += [scored(key) | {"label": key % 2} for key in keys[2::3]]
    events += [{"model": "m", "label": "?"}] * 4
    waiting = range(number * _WAITING_IN_A_CHUNK, (number + 1) * _WAITING_IN_A_CHUNK)
    events += late_labels(chance.sample(range(waiting.stop), _IDS_IN_A_CHUNK))
    events += [{"model": "forgotten", "id": f"forgotten {number}", "score": 0.5}]
    chance.shuffle(events)
    corrected = {"model": "m", "id": f"corrected {number}"}
    in_order = [corrected | scored(number), corrected | {"label": 0}, corrected | {"label": 1}]
    # An old id is corrected again, after merges have moved it.
    in_order += [{"model": "m", "id": f"corrected {number // 2}", "label": number % 2}]
    to_file, to_http = events[0::2] + in_order, events[1::2]
    (to_file if number % 2 else to_http).extend(scored(k) | {"id": waiting_id(k)} for k in waiting)
    return to_file, to_http


class Run:
    def __init__(self, folder, seed):
        folder.mkdir()
        self._folder, self._seed = folder, seed
        self.written = self.posted = 0
        self.singles_answered = self.singles_sent = 0
        self.reloads_sent = self.reloads_done = 0
        self.run_files = set()  # all that were there after any kill
        self.configure({})

    def configure(self, change):
        self._change = change
        (draft := self._folder / "draft.yaml").write_text(json.dumps(CONFIG | change))
        draft.replace(self._folder / "monitor.yaml")  # a reload must not read half of it

    def reload(self, server, change):
        self.configure(change)
        server.process.send_signal(signal.SIGHUP)
        self.reloads_sent += 1

    def start(self):
        return Server(self._folder / "log", "--config", self._folder / "monitor.yaml")

    def append(self, text):
        with (self._folder / "events.jsonl").open("a") as file:
            file.write(text)

    def step(self, server):
        """Write the next chunk and post it. What was not answered is posted again, by its key."""
        to_file, to_http = chunk(self._seed, self.posted)
        if self.written == self.posted:
            text = json_lines(to_file)
            self.append(text[:1000])
            self.append(text[1000:])
            self.written += 1
        server.post(to_http, headers={"Idempotency-Key": str(self.posted)}).raise_for_status()
        self.posted += 1
        self.singles_sent += 1
        server.post([{"model": "singles", "label": 1, "score": 1}]).raise_for_status()
        self.singles_answered += 1

    def kill_once(self, chance):
        with closing(self.start()) as server:
            if chance.random() < 0.15:  # while it starts, or recovers from the kill before
                time.sleep(chance.uniform(0, 2))
            else:
                server.wait_until_listening()
                killer = threading.Thread(target=self._reload_and_kill, args=(server, chance))
                killer.start()
                with suppress(httpx.TransportError):
                    while True:
                        self.step(server)
                killer.join()
        assert server.process.returncode == -signal.SIGKILL, server.log
        self._read_log(server)
        self.run_files |= {path.name for path in self._folder.glob("state/join/*.run")}

    def _reload_and_kill(self, server, chance):
        for _ in range(chance.randrange(3)):
            time.sleep(chance.uniform(0, 0.4))
            self.reload(server, chance.choice([c for c in _CHANGES if c != self._change]))
        time.sleep(chance.uniform(0, 0.5))
        server.process.kill()

    def _read_log(self, server):
        assert "Traceback" not in server.log and "reload refused" not in server.log, server.log
        self.reloads_done += server.log.count("config reloaded")

    def finish(self, chunks):
        with closing(self.start()) as server:
            server.wait_until_listening()
            if self._change:
                self.reload(server, {})
                eventually(lambda: "config reloaded" in server.log, seconds=600)
            while self.posted < chunks:
                self.step(server)
            # Only a label shows that a waiting id is still in its run.
            self.append(json_lines(late_labels(range(0, chunks * _WAITING_IN_A_CHUNK, 49))))
            self.append(json_lines([{"model": "last", "label": 1, "score": 1}]))
            eventually(
                lambda: server.status()["models"]["last"]["windows"]["all"]["events"], seconds=600
            )
            status = server.status()
        self._read_log(server)
        singles = status["models"]["singles"]["windows"]["all"]["events"]
        assert self.singles_answered <= singles <= self.singles_sent
        model = status["models"]["m"]
        feed = {
            k: v for k, v in model["label_feed"].items() if k not in ("last_label", "label_delay")
        }
        return {
            "windows": _without_estimates(model["windows"]),
            "feed": feed,
            "rejected": status["rejected"],
        }


ESTIMATES = ("estimated", "expected")
_FROM_ESTIMATES = {
    *(
        "threshold_advice",
        "advice_basis",
        "advice_withheld",
        "differs_from_rest",
        "basis",
        "reason",
    ),
    *("intervals", "negative_class", "roc_auc_error_bound", *RATES),
}


def _without_estimates(figures):
    """They rest on the labels' delays, which a kill really does lengthen."""
    if not isinstance(figures, dict):
        return figures
    return {
        key: value["predictions"] if key in ESTIMATES and value else _without_estimates(value)
        for key, value in figures.items()
        if key not in _FROM_ESTIMATES
    } | {"labeled": figures.get("labeled")}


def _differences(killed, undisturbed, path=""):
    if isinstance(killed, dict) and isinstance(undisturbed, dict):
        for key in killed | undisturbed:
            yield from _differences(killed.get(key), undisturbed.get(key), f"{path}/{key}")
    elif killed != undisturbed:
        yield f"{path}: {killed} after the kills, {undisturbed} undisturbed"


def killed_and_undisturbed(folder, kills, seed):
    """The figures of both runs, and the run that was killed."""
    chance, killed = random.Random(seed), Run(folder / "killed", seed)
    for _ in range(kills):
        killed.kill_once(chance)
    chunks = killed.written + 1
    return killed.finish(chunks), Run(folder / "undisturbed", seed).finish(chunks), killed


def main(kills=200):
    with tempfile.TemporaryDirectory() as folder:
        killed, undisturbed, run = killed_and_undisturbed(Path(folder), kills, seed=1)
    assert killed == undisturbed, "\n".join(_differences(killed, undisturbed))
    outcomes = killed["windows"]["all"]["events"]
    print(f"After {kills} kills, all figures of {outcomes:,} outcomes equal an undisturbed run's.")
    print(
        f"{run.reloads_done} of {run.reloads_sent} reloads ended before a kill. The kills met"
        f" {len(run.run_files):,} run files; {killed['feed']['pending_predictions']:,} ids wait."
    )
