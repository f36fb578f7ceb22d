"""A one-sided confidence bound on a weighted mean of independent terms in [0, 1]."""

import math

import numpy as np
from numpy.typing import NDArray

_SLOPES = np.geomspace(1e-4, 50, 64)[:, None]  # in units of 1 / the largest weight


def certified_mean(total: float, weights: NDArray[np.float64], confidence: float) -> float:
    """A lower bound on the expectation of `total` = sum_i w_i t_i, whatever each term's own mean.

    This is Chernoff's bound with the actual weights; with equal ones it is the relative-entropy
    bound of Hoeffding (1963). For a slope s and terms with means m_i, convexity gives

        log P(sum >= total) <= sum_i log(1 + m_i (exp(s w_i) - 1)) - s total.

    The means that explain `total` at the smallest expectation are found through a Lagrange
    price. By weak duality every slope and price give a valid bound, so a coarse search can only
    make the result lower.
    """
    weight, count = np.unique(weights[weights > 0], return_counts=True)
    if not len(weight):
        return 0.0
    slope = _SLOPES / weight[-1]
    growth = np.expm1(slope * weight)
    needed = slope * total + math.log1p(-confidence)
    low, high = np.log(slope) - 5, np.log(slope) + 55
    for _ in range(36):
        middle = (low + high) / 2
        price = np.exp(middle)
        means = np.clip(1 / (price * weight) - 1 / growth, 0, 1)
        explained = np.log1p(means * growth) @ count[:, None]
        low, high = np.where(explained > needed, (middle, high), (low, middle))
    dual = (means * weight) @ count[:, None] + (needed - explained) / price
    return max(float(dual.max()), 0.0)
