import subprocess
import sys

START = """
import sys
import monitor.app.replay.run, monitor.app.serve
slow = {"river", "scipy.stats", "scipy.integrate", "scipy.optimize"}
print(sorted(slow & set(sys.modules)))
from river import metrics
metric = metrics.GeometricMean()
for label, predicted in (1, 1), (0, 0), (0, 1), (0, 1), (0, 1):
    metric.update(label, predicted)
print(metric.get())
"""


def test_the_slow_libraries_are_imported_only_when_they_are_used():
    assert subprocess.check_output([sys.executable, "-c", START], text=True) == "[]\n0.5\n"
