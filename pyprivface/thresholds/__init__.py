"""How scores are made, and how likely a stranger is to reach one, learned from labelled signatures."""

import json
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.errors import FormatError, InputError, PoorSignatureError
from pyprivface.thresholds.cohort import Cohort
from pyprivface.thresholds.tail import Table, fit_tail

DEFAULT_RATE = 1e-3
MAX_SIGNATURES = 20_000  # that a fit looks at, since it compares all pairs
_FORMAT, _VERSION = "pyprivface thresholds", 1


def check_rate(rate: float) -> float:
    if not isinstance(rate, float | np.floating) or not 1e-12 <= rate <= 0.5:
        raise InputError(f"A false-match rate is 1e-12 to 0.5, such as 0.001 for 1 in 1,000; not {rate!r}.")
    return float(rate)


@dataclass(frozen=True, eq=False, repr=False)
class Thresholds:
    """A score is the cosine of two signatures less the `offsets` of both."""

    cohort: Cohort
    scores: Table  # ascending
    rates: Table  # at which one stranger reaches each score against one signature
    measured_rate: float  # lower rates are extrapolated

    @classmethod
    def fit(cls, vectors: ArrayLike, labels: ArrayLike) -> Self:
        """From (N, d) unit vectors and each one's person. The result holds nobody's signature."""
        vectors, labels = np.asarray(vectors, np.float32), np.asarray(labels)
        if vectors.ndim != 2 or labels.shape != vectors.shape[:1] or len(np.unique(labels)) < 2:
            raise InputError("Thresholds need a label for each signature, and two people or more.")
        if not (abs(np.linalg.norm(vectors, axis=1) - 1) < 1e-3).all():
            raise InputError("Thresholds need signatures of length 1, as the encoder gives them.")
        rows = _sample(labels)
        vectors, labels = vectors[rows], np.unique(labels[rows], return_inverse=True)[1]
        cohort, offsets = Cohort.fit(vectors, labels)
        return cls(cohort, *fit_tail(vectors, offsets, labels))

    def offsets(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """(N, d) -> (N,): what each signature's scores lose for resembling many people. Never negative."""
        return self.cohort.offsets(vectors)

    def require_informative(self, vectors: NDArray[np.float32]) -> None:
        """Refuse signatures whose offset is so large that not even their own copy would match them."""
        if (1 - 2 * self.offsets(vectors) < self.scores[0]).any():
            raise PoorSignatureError("This signature says too little about anyone. Take a clearer photo.")

    def threshold(self, rate: float = DEFAULT_RATE, size: int = 1) -> float:
        """The score that a stranger reaches with chance `rate` in a search of `size` signatures."""
        return float(np.interp(math.log(max(size, 1) / check_rate(rate)), self._rarities, self.scores))

    def false_match_chance(self, score: float, size: int = 1) -> float:
        """The inverse of `threshold`. Adding up the signatures' chances errs high."""
        return min(1.0, size * math.exp(-np.interp(score, self.scores, self._rarities)))

    def extrapolated(self, rate: float = DEFAULT_RATE, size: int = 1) -> bool:
        """Whether the calibration data had too few people to measure this rate."""
        return rate < min(size * self.measured_rate, 1)

    @cached_property
    def _rarities(self) -> Table:
        return -np.log(self.rates)

    def to_bytes(self) -> bytes:
        fields = {"format": _FORMAT, "version": _VERSION, "measured_rate": self.measured_rate}
        arrays = {"scores": self.scores, "rates": self.rates, **vars(self.cohort)}
        return json.dumps(
            fields | {name: np.asarray(array).tolist() for name, array in arrays.items()}
        ).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            fields = json.loads(data)
            if fields["format"] == _FORMAT and fields["version"] != _VERSION:
                raise FormatError(f"These thresholds have format {fields['version']}. Upgrade pyprivface.")
            scores, rates = np.array([fields["scores"], fields["rates"]], np.float64)
            cohort = Cohort(
                np.array(fields["means"], np.float32), float(fields["floor"]), float(fields["weight"])
            )
            finite = all(np.isfinite(part).all() for part in (scores, *vars(cohort).values()))
            ordered = (
                (np.diff(scores) > 0).all() and (np.diff(rates) <= 0).all() and rates[0] == 1 > rates[-1] > 0
            )
            if finite and ordered and cohort.means.ndim == 1 + bool(cohort.means.size):
                return cls(cohort, scores, rates, float(fields["measured_rate"]))
        except (ValueError, KeyError, TypeError, IndexError, RecursionError):
            pass
        raise FormatError("These thresholds are damaged. Export the release again.")


def _sample(labels: NDArray[np.generic]) -> NDArray[np.intp]:
    """At most MAX_SIGNATURES rows: everyone's first photo before anyone's second."""
    order = np.argsort(labels, kind="stable")
    rank = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return order[np.lexsort([np.random.default_rng(0).random(len(labels)), rank])[:MAX_SIGNATURES]]
