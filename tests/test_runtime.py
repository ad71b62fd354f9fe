import subprocess
import sys

START = """
import sys
from monitor.app.runtime import shorten_imports
shorten_imports()
import monitor.app.replay.run, monitor.app.serve
slow = {"numpy.f2py", "numpy.testing", "scipy.stats", "scipy.integrate", "scipy.optimize"}
print(sorted(slow & set(sys.modules)))
from river import metrics
metric = metrics.GeometricMean()
for label, predicted in (1, 1), (0, 0), (0, 1), (0, 1), (0, 1):
    metric.update(label, predicted)
print(metric.get())
"""


def test_start_up_leaves_out_the_slow_parts_of_numpy_and_scipy_which_still_work():
    assert subprocess.check_output([sys.executable, "-c", START], text=True) == "[]\n0.5\n"
