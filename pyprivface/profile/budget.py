"""From shares of the budget to grid steps.

Every grid step of a profile costs the same epsilon, so one noise distribution serves all coefficients, and
a coefficient's share of the budget is the number of steps that its range spans.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface._native import MAX_SPAN, MIN_RATE
from pyprivface.errors import InputError

# At equal epsilon a coarse grid distorts less than a fine one, down to about this epsilon a step.
COARSEST_STEP = 3.0
# Fewer steps than this for the mean coefficient could not express unequal shares.
MEAN_STEPS = 4


def spans(shares: ArrayLike, epsilon_total: float) -> NDArray[np.uint8]:
    """Round shares, which need not sum to 1, to spans. A share under half a step is pruned."""
    shares = np.asarray(shares, np.float64)
    if not (np.isfinite(shares).all() and (shares >= 0).all() and shares.any()):
        raise InputError("Shares of the budget must be finite, none negative, and not all zero.")
    epsilons = shares / shares.sum() * epsilon_total
    mean = epsilon_total / np.count_nonzero(shares)
    if not 2 * MIN_RATE <= mean < 1e100:
        raise InputError(
            f"The budget gives each coefficient an epsilon of {mean:.3g}. It must be finite and at least "
            "1/128: raise the budget or keep fewer coefficients."
        )
    step = max(min(mean / MEAN_STEPS, COARSEST_STEP), 2 * MIN_RATE, epsilons.max() / MAX_SPAN)
    return np.rint(epsilons / step).astype(np.uint8)
