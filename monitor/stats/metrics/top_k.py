"""Declares top-k accuracy, which reads how many classes scored above the labeled one."""

import numpy as np

from monitor.stats.arrays import sums_at
from monitor.stats.intervals import wilson
from monitor.stats.metrics.counts import Figure
from monitor.stats.metrics.metric import SummaryReader, figure_metric


def _top_k_accuracy(table: SummaryReader, k: int) -> Figure:
    ranks = table.summary("ranks")
    segment, rank = np.divmod(ranks.keys, table.classes)
    weights, squares = table.weights(ranks)
    hits, total, squares, rows = (
        sums_at(segment, values, table.segments)
        for values in (weights * (rank < k), weights, squares, ranks.counts)
    )
    effective_cases = total**2 / squares
    return Figure(hits / total, rows, wilson(hits / total * effective_cases, effective_cases))


TOP_K_ACCURACY = figure_metric(
    "top_k_accuracy",
    "Top-{} accuracy",
    "Share of the labels that were among the k highest scores.",
    has_interval=True,
    read=_top_k_accuracy,
    setting="top_k",
    parameter="k",
)
