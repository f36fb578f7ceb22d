"""Labels say whose each row is."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = NDArray[np.intp]


def numbered(owners: ArrayLike) -> Labels:
    """The same people as 0, 1, 2, ..., in their sorted order."""
    return np.unique(np.asarray(owners), return_inverse=True)[1]


def first_rows(labels: Labels) -> NDArray[np.intp]:
    """Each person's first row."""
    return np.unique(labels, return_index=True)[1]


def rank_within(labels: Labels) -> NDArray[np.intp]:
    """0 for each person's first row, 1 for their second, and so on."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks
