"""The stepped monitor, seen through its alerts."""

import numpy as np

from tests.support.stepped import FN, START, TP, Stepped

MIDNIGHT = START + 15 * 3600


class Watched(Stepped):
    _resumed = False

    def wait(self, seconds):
        if not self._resumed:  # as the service does, before any time passes
            self._resumed = True
            self.durable.resume()
        super().wait(seconds)

    @property
    def changes(self):
        return self.durable.snapshot().transitions

    @property
    def story(self):
        return [change.state for change in self.changes]

    @property
    def states(self):
        """Of the first rule, by segment; None for a whole model."""
        models = self.durable.snapshot().models.values()
        alerts = [alert for model in models for alert in model.alerts]
        return {
            a.subject.segment: a.state for a in alerts if a.subject.name == alerts[0].subject.name
        }

    @property
    def state(self):
        return self.states[None]

    def restarted(self, config, state_dir, after=0):
        self.store.close()
        return Watched(config, state_dir, self.seconds + after)


def positives(count, rate, **fields):
    """Missed at exactly this rate, evenly spread."""
    missed = np.diff(np.floor(np.arange(count + 1) * rate + 1e-9))
    return [(FN if miss else TP) | fields for miss in missed]
