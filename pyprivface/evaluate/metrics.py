"""1:1 figures from arrays. A NaN score is a pair with an unusable photo, and never helps."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.errors import InputError

Floats = NDArray[np.floating[Any]]


def pair_scores(vectors: Floats, first: ArrayLike, second: ArrayLike) -> Floats:
    """The cosine of each pair of rows of `vectors`, which are unit vectors."""
    return np.einsum("ij,ij->i", vectors[np.asarray(first)], vectors[np.asarray(second)])


def pair_accuracy(scores: ArrayLike, same: ArrayLike, folds: int | ArrayLike = 10) -> float:
    """The mean accuracy over folds, each judged with the threshold that is best on the others.

    `folds` is each pair's fold, or a number of folds over which to deal each kind of pair.
    An unusable pair is wrong whichever kind it is.
    """
    scores, same = _checked(scores, same)
    if isinstance(folds, int):
        folds = np.where(same, same.cumsum(), (~same).cumsum()) % folds
    folds = np.asarray(folds)
    usable = ~np.isnan(scores)
    accuracies = []
    for fold in np.unique(folds):
        fit = (folds != fold) & usable
        right = ((scores > _best_threshold(scores[fit], same[fit])) == same) & usable
        accuracies.append(right[folds == fold].mean())
    return float(np.mean(accuracies))


def roc(scores: ArrayLike, same: ArrayLike) -> tuple[Floats, Floats]:
    """(false accept rates, true accept rates), ascending from (0, 0).

    An unusable pair of one person is a rejection. One of two people is left out, since counting it as
    a correct rejection would lower the false accept rate.
    """
    scores, same = _checked(scores, same)
    usable = ~np.isnan(scores)
    _, true, false = _accepted(scores[usable], same[usable])
    return false / max(false[-1], 1), true / same.sum()


def tar_at_far(scores: ArrayLike, same: ArrayLike, far: float) -> float:
    """The highest true accept rate of any threshold whose false accept rate is at most `far`."""
    false, true = roc(scores, same)
    return float(true[false <= far].max())


def _checked(scores: ArrayLike, same: ArrayLike) -> tuple[Floats, NDArray[np.bool_]]:
    scores, same = np.asarray(scores, np.float64), np.asarray(same, bool)
    if scores.ndim != 1 or scores.shape != same.shape or same.all() or not same.any():
        raise InputError("Give one score for each pair, with pairs both of one person and of two.")
    return scores, same


def _accepted(scores: Floats, same: NDArray[np.bool_]) -> tuple[Floats, NDArray[np.int64], NDArray[np.int64]]:
    """The distinct scores, descending, and how many pairs of each kind the first 0, 1, ... of them accept."""
    levels, level = np.unique(-scores, return_inverse=True)
    true, false = (np.bincount(level[kind] + 1, minlength=len(levels) + 1).cumsum() for kind in (same, ~same))
    return -levels, true, false


def _best_threshold(scores: Floats, same: NDArray[np.bool_]) -> float:
    levels, true, false = _accepted(scores, same)
    thresholds = np.r_[np.inf, (levels[:-1] + levels[1:]) / 2, -np.inf]
    best = np.flatnonzero(true - false == (true - false).max())
    return float(thresholds[best[len(best) // 2]])
