"""From a similarity to each gallery photo to a score for each person."""

from itertools import pairwise

import numpy as np

from pyprivface.audit.pressure.metrics import LOG_FLOOR, Floats, cache_blocks
from pyprivface.audit.split import Split


class Pooling:
    """Log-sum-exp over each person's gallery photos, less the log of their number.

    Without that term a large gallery would act as a prior. `gallery` lists everyone's first
    photo, then the second ones, and so on, people with the most photos first: a person's sum is
    then a few additions of contiguous slices, where `np.add.reduceat` takes several times longer.
    """

    def __init__(self, split: Split) -> None:
        labels = split.labels[split.gallery]
        counts = np.bincount(labels)
        self._place = np.argsort(np.argsort(-counts, kind="stable"))
        by_person = np.argsort(labels, kind="stable")
        layer = np.arange(len(labels)) - (np.cumsum(counts) - counts)[labels[by_person]]
        order = by_person[np.lexsort((self._place[labels[by_person]], layer))]
        self.gallery = split.gallery[order]
        self._layer_ends = np.cumsum(np.bincount(layer)).tolist()
        self._in_order = bool((np.diff(counts) <= 0).all())
        self._log_counts = np.log(counts, dtype=np.float32)

    def __call__(self, logits: Floats, *, small: bool = False) -> Floats:
        """(n, `gallery`) to log-likelihoods (n, people), up to a constant in each row.

        Overwrites `logits`. `small` promises that their exponentials fit float32 as they are.
        """
        scores = np.empty((len(logits), len(self._place)), np.float32)
        for block in cache_blocks(*logits.shape):
            z = logits[block]
            if not small:
                z -= z.max(1, keepdims=True)
                z.clip(LOG_FLOOR, 0, out=z)
            np.exp(z, out=z)
            sums = z[:, : len(self._place)]
            for start, end in pairwise(self._layer_ends):
                sums[:, : end - start] += z[:, start:end]
            np.log(sums if self._in_order else sums.take(self._place, axis=1), out=scores[block])
            scores[block] -= self._log_counts
        return scores
