"""Live precision, recall and AUC of production classifiers, for Prometheus.

The names here are the whole Python interface; docs/reference/python.md describes them.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from monitor.errors import MonitorError

if TYPE_CHECKING:
    from monitor.app.api.auc import HistogramROCAUC
    from monitor.app.api.client import Client
    from monitor.app.api.monitor import Monitor

__all__ = ["Client", "HistogramROCAUC", "Monitor", "MonitorError"]

# Imported at first use: river and polars take seconds, which `monitor --help` must not pay.
_MODULE_OF = {
    "Client": "monitor.app.api.client",
    "HistogramROCAUC": "monitor.app.api.auc",
    "Monitor": "monitor.app.api.monitor",
}

if not TYPE_CHECKING:  # so that a type checker still sees a mistyped name

    def __getattr__(name):
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'monitor' has no attribute {name!r}")
        return getattr(import_module(_MODULE_OF[name]), name)
