"""Ranges of the DCT coefficients, from one streaming pass over crops."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.batches import batches
from pyprivface.errors import InputError
from pyprivface.kernels import Layout, block_dct


class Statistics:
    """Extremes, mean and variance of each coefficient, flat, in memory that does not grow with the crops."""

    def __init__(self, crops: Any, layout: Layout) -> None:
        size = layout.size
        self.count = 0
        self.minimum, self.maximum = np.full(size, np.inf, np.float32), np.full(size, -np.inf, np.float32)
        total, squares = np.zeros(size), np.zeros(size)
        for batch in batches(crops, 8):
            coefficients = block_dct(batch, layout=layout).reshape(len(batch), size)
            self.count += len(batch)
            np.minimum(self.minimum, coefficients.min(0), out=self.minimum)
            np.maximum(self.maximum, coefficients.max(0), out=self.maximum)
            total += coefficients.sum(0)
            squares += np.einsum("nk,nk->k", coefficients, coefficients)
        if self.count < 2:
            raise InputError(f"Calibration needs at least two crops and got {self.count}. Pass hundreds.")
        self.mean = total / self.count
        self.variance = np.maximum(squares / self.count - self.mean**2, 0)

    def ranges(self, quantile: float | None = None) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Minimum and maximum or, within them, a fitted normal less `quantile` at each end."""
        if quantile is None:
            return self.minimum, self.maximum
        if not 0 < quantile < 1 or quantile == 0.5:
            raise InputError(f"quantile is {quantile}. Pass the share to clip at each end, such as 0.025.")
        reach = abs(NormalDist().inv_cdf(quantile)) * np.sqrt(self.variance)
        low, high = np.clip([self.mean - reach, self.mean + reach], self.minimum, self.maximum)
        return low.astype(np.float32), high.astype(np.float32)
