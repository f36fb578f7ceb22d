"""How likely a stranger is to reach a score, learned from a release's labelled signatures."""

from __future__ import annotations

import json
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.errors import InputError

DEFAULT_RATE = 1e-3


def check_rate(rate: float) -> float:
    if not isinstance(rate, float | np.floating) or not 1e-12 <= rate <= 0.5:
        raise InputError(
            f"A false-match rate lies between 1e-12 and 0.5, as 0.001 for 1 in 1,000; not {rate!r}."
        )
    return float(rate)


@dataclass(frozen=True, eq=False)
class Thresholds:
    scores: NDArray[np.float64]
    log_rates: NDArray[np.float64]

    @classmethod
    def fit(cls, vectors: ArrayLike, labels: ArrayLike) -> Thresholds:
        vectors, labels = np.asarray(vectors, np.float32), np.asarray(labels)
        scores = np.sort((vectors @ vectors.T)[labels[:, None] < labels])[::-1]
        ranks = np.unique(np.geomspace(1, len(scores), 64).astype(int))[::-1]
        return cls(np.r_[scores[ranks - 1], 1.0], np.r_[np.log(ranks / len(scores)), -40])

    def project(self, vectors: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return vectors, np.zeros(len(vectors), np.float32)

    def threshold(self, rate: float = DEFAULT_RATE, size: int = 1) -> float:
        """The score that a stranger reaches with chance `rate` among `size` signatures."""
        return float(np.interp(-np.log(rate / size), -self.log_rates, self.scores))

    def false_match_chance(self, score: float, size: int = 1) -> float:
        return min(1.0, size * float(np.exp(np.interp(score, self.scores, self.log_rates))))

    def extrapolated(self, rate: float = DEFAULT_RATE, size: int = 1) -> bool:
        return bool(rate / size < 30 * np.exp(self.log_rates[-2]))

    def to_bytes(self) -> bytes:
        return json.dumps([self.scores.tolist(), self.log_rates.tolist()]).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Thresholds:
        return cls(*np.array(json.loads(data)))
