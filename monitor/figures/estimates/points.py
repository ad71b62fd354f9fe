"""Estimates each point of a trend from its counts, with the delays that its window has learned."""

from functools import cached_property

import numpy as np

from monitor.figures.estimates.cohort import Cohort, FieldCohort
from monitor.figures.estimates.table import EstimatedTable
from monitor.stats.arrays import Floats, Ints
from monitor.stats.imputation import Knowledge


class EstimatedPoints(EstimatedTable):
    """Its segments are the points. Each has had its own time in which to get its labels."""

    def __init__(self, window: EstimatedTable, points: Cohort, shares: Floats) -> None:
        """`shares` are by point, as `shares_of_steps` gives them."""
        super().__init__(window.labeling, FieldCohort(None, (), points))
        self._shares = shares

    @property
    def arrived(self) -> Floats:
        """By point: how much has come of the slowest kind of label."""
        is_waiting = self._rows(self._unlabeled)[:, None, :] > 0
        return np.asarray(np.where(is_waiting, self._shares[:, 0], 1).min(axis=(1, 2)))

    @cached_property
    def _by_segment(self) -> Knowledge:
        of_points = zip(Knowledge._fields, self._shares.swapaxes(0, 1), strict=False)
        return self.labeling.knowledge._replace(**dict(of_points))


def shares_of_steps(window: EstimatedTable, predictions: Floats, ends: Ints) -> Floats:
    """By step, the tables of `Shares`. `predictions` are the whole model's, by class."""
    shares = window.labeling.development().shares
    return np.array([shares(*step) for step in zip(predictions, ends.tolist(), strict=True)])
