"""`monitor worker` as a real process. Run as a module, this is the command for the mock broker."""

import subprocess
import sys
import warnings

from tests.support.outside import ROOT
from tests.support.processes import COMMAND


class Worker:
    def __init__(self, broker, config, log, **options):
        command = [sys.executable, "-m", __name__] if broker.is_mock else COMMAND
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*command, "worker", "--config", config],
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **options,
            )

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()


if __name__ == "__main__":
    with warnings.catch_warnings(record=True):
        from quixstreams.models import TopicAdmin, TopicConfig

    from monitor.cli import main

    def inspect_topics(admin, topic_names, timeout):
        """The mock cannot describe or create a topic, but makes one up when asked for it."""
        found = {n: admin.admin_client.list_topics(n, timeout).topics[n] for n in topic_names}
        kept = {"retention.ms": "-1"}
        return {name: TopicConfig(len(topic.partitions), 1, kept) for name, topic in found.items()}

    TopicAdmin.inspect_topics = inspect_topics
    main()
