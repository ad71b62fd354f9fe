"""The histogram's AUC error and memory, beside river's ROCAUC and uniform bins."""

import tracemalloc

import numpy as np
from river.metrics import ROCAUC
from sklearn.metrics import roc_auc_score

from benchmarks.scores import SHAPES, labeled_scores
from monitor.config.models import ModelSettings
from monitor.stats.histogram import Histograms
from monitor.stats.ranking import Ranking

SCORES = 300_000


def _histogram(positive, scores):
    ones, budget = np.ones(len(scores), np.int8), ModelSettings().auc_bins
    bins = Histograms.of(scores, positive, ones, ones - 1, budget)
    return Ranking(bins, 1).auc[0], sum(
        column.nbytes for column in vars(bins).values() if hasattr(column, "nbytes")
    )


def _river(positive, scores):
    rows = list(zip(positive.tolist(), scores.tolist(), strict=True))
    tracemalloc.start()
    metric = ROCAUC()
    for row in rows[:1000]:  # by then it has all the cells that it will have
        metric.update(*row)
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    for row in rows[1000:]:
        metric.update(*row)
    return metric.get(), size


def _uniform(bins):
    def binned(positive, scores):
        numbers = np.clip((scores * bins).astype(int), 0, bins - 1)
        return roc_auc_score(positive, numbers), 2 * 8 * bins

    return binned


METHODS = {
    "our histogram": _histogram,
    "river's ROCAUC": _river,
    "200 uniform bins": _uniform(200),
    "10,000 uniform bins": _uniform(10_000),
}


def main():
    def row(name, cells):
        print(f"{name:<28}" + "".join(f"{cell:>21}" for cell in cells), flush=True)

    row(f"AUC error, {SCORES:,} scores", METHODS)
    sizes = []
    for shape in SHAPES:
        sample = labeled_scores(shape, SCORES)
        exact, results = roc_auc_score(*sample), [method(*sample) for method in METHODS.values()]
        row(shape, [f"{abs(auc - exact):.7f}" for auc, _ in results])
        sizes.append([size for _, size in results])
    row("most memory", [f"{size / 1000:.0f} kB" for size in np.max(sizes, axis=0)])
