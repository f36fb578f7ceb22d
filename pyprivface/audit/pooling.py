"""From a similarity to each gallery photo to a score for each person."""

from __future__ import annotations

import numpy as np

from pyprivface.audit.metrics import LOG_FLOOR, Floats, cache_blocks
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
        self._layer_starts = np.cumsum(np.bincount(layer))[:-1]
        self._log_counts = np.log(counts, dtype=np.float32)

    def __call__(self, similarity: Floats, temperature: float) -> Floats:
        """(n, `gallery`) to log-likelihoods (n, people), up to a constant in each row."""
        scores = np.empty((len(similarity), len(self._place)), np.float32)
        for block in cache_blocks(*similarity.shape):
            z = similarity[block] - similarity[block].max(1, keepdims=True)
            z *= 1 / temperature
            np.exp(z.clip(LOG_FLOOR, 0, out=z), out=z)
            sums, *layers = np.split(z, self._layer_starts, axis=1)
            for layer in layers:
                sums[:, : layer.shape[1]] += layer
            np.log(sums).take(self._place, axis=1, out=scores[block], mode="clip")
            scores[block] -= self._log_counts
        return scores
