"""`monitor worker` as a real process. Run as a module, this is the command for the mock broker."""

import os
import re
import warnings

import httpx

from tests.support.forked import start
from tests.support.outside import ROOT
from tests.support.processes import eventually


class Worker:
    """With a disk of its own, as on a machine of its own. `hurried` shortens its pauses."""

    def __init__(self, broker, config, folder, hurried=True):
        folder.mkdir(exist_ok=True)
        (folder / "monitor.yaml").write_text(config + "state_dir: state")
        module = __name__ if broker.is_mock else "monitor"
        env = os.environ | ({"HURRIED": "1"} if hurried else {})
        self._folder, self._log = folder, folder / "log"
        arguments = ["worker", "--config", folder / "monitor.yaml", "--listen", "127.0.0.1:0"]
        self.process = start(module, arguments, self._log, cwd=ROOT, env=env)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        url = eventually(lambda: re.search(r"listening on (http://[^ ]+)", self.log))[1]
        return httpx.get(url + path, trust_env=False, timeout=60)

    def stores(self):
        """A folder for each partition that it has had."""
        return list(self._folder.glob("state/worker/*/*/*/*"))

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    with warnings.catch_warnings(record=True):
        from quixstreams.models import TopicAdmin, TopicConfig

    from monitor.app.cli import main

    def inspect_topics(admin, topic_names, timeout):
        """The mock cannot describe or create a topic, but makes one up when asked for it."""
        found = {n: admin.admin_client.list_topics(n, timeout).topics[n] for n in topic_names}
        kept = {"retention.ms": "-1"}
        return {name: TopicConfig(len(topic.partitions), 1, kept) for name, topic in found.items()}

    TopicAdmin.inspect_topics = inspect_topics
    if "HURRIED" in os.environ:
        from monitor.app.cluster import watermark, worker

        worker._CHECKPOINT_EVERY = worker._TICK_EVERY = worker._RETRY_AFTER = 0.25
        watermark._CHECK_EVERY = 0.25
    main()
