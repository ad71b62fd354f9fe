"""Declares the metrics of a worker. A process is one worker."""

import threading

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

IN_GROUP = threading.Event()
Gauge(
    "classifier_worker_ready", "1 while the worker is in its group.", registry=REGISTRY
).set_function(IN_GROUP.is_set)
PARTITIONS = Gauge(
    "classifier_worker_partitions", "Partitions of the join that it holds.", registry=REGISTRY
)
WATERMARK = Gauge(
    "classifier_worker_watermark_timestamp_seconds",
    "The time through which the group has read its topics; 0 until that is known.",
    registry=REGISTRY,
)
MESSAGES = Counter(
    "classifier_worker_messages", "Messages passed on to the join.", ["topic"], registry=REGISTRY
)
RESTARTS = Counter(
    "classifier_worker_restarts", "Times that it started again after trouble.", registry=REGISTRY
)
