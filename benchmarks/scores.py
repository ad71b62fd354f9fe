"""Shapes that real scores come in, each made from the same logits."""

import numpy as np
from scipy.special import expit

SHAPES = {
    "spread over 0..1": expit,
    "rare event, near 0.0001": lambda logits: expit(logits - 9.5),
    "saturated, near 1": lambda logits: expit(logits + 9.5),
    "between 0.49 and 0.51": lambda logits: 0.49 + 0.02 * expit(logits),
    "raw logits": lambda logits: 4 * logits,
    "whole numbers, 300 to 850": lambda logits: np.round(300 + 550 * expit(logits)),
}


def labeled_scores(shape, size, seed=1):
    random = np.random.default_rng(seed)
    positive = random.random(size) < 0.2
    return positive, SHAPES[shape](random.normal(size=size) + 1.5 * positive - 0.75)
