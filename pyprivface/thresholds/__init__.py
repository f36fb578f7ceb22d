"""How scores are made, and how likely a stranger is to reach one, learned from labelled signatures."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.errors import FormatError, InputError, PoorSignatureError
from pyprivface.thresholds.cohort import Cohort
from pyprivface.thresholds.damage import Damage, Spoiled
from pyprivface.thresholds.tail import Table, fit_tail

DEFAULT_RATE = 1e-3
MAX_SIGNATURES = 20_000  # that a fit looks at, since it compares all pairs
_FORMAT, _VERSION = "pyprivface thresholds", 2
_REFUSED_OFFSET = 4.0  # more than any cosine can make up for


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
    damage: Damage = field(default_factory=Damage.none)
    usual_offset: float = 0.0  # the cohort's, from which a discount for damage starts
    worst_discount: float = math.inf  # a signature that needs more is refused

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        labels: ArrayLike,
        spoiled: Sequence[Spoiled] = (),
        faceless: Sequence[NDArray[np.float32]] = (),
    ) -> Self:
        """From (N, d) unit vectors and each one's person. The result holds nobody's signature."""
        vectors, labels = np.asarray(vectors, np.float32), np.asarray(labels)
        if vectors.ndim != 2 or labels.shape != vectors.shape[:1] or len(np.unique(labels)) < 2:
            raise InputError("Thresholds need a label for each signature, and two people or more.")
        if not (abs(np.linalg.norm(vectors, axis=1) - 1) < 1e-3).all():
            raise InputError("Thresholds need signatures of length 1, as the encoder gives them.")
        labels = np.unique(labels, return_inverse=True)[1]
        damage, discounts = Damage.fit(vectors, labels, spoiled, faceless)
        rows = _sample(labels)
        vectors, labels = vectors[rows], np.unique(labels[rows], return_inverse=True)[1]
        cohort, offsets = Cohort.fit(vectors, labels)
        usual = float(np.median(offsets))
        tail = fit_tail(vectors, np.maximum(offsets, usual + discounts[rows]), labels)
        # Past this, not even the signature's own copy would match it. A few people show less of the range
        # of good photos, and so get more room.
        room = (1 - cls(cohort, *tail).threshold()) / 2 - usual
        worst = max(room, 1.25 * float(discounts.max())) * (1 + 30 / (labels.max() + 1))
        return cls(cohort, *tail, damage, usual, worst)

    def offsets(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """(N, d) -> (N,): what each signature's scores lose for resembling many people, or a spoiled photo.

        It is never negative, and for a refused signature it is more than any match can bear.
        """
        discounts = self.damage.discount(vectors)
        offsets = np.maximum(self.cohort.offsets(vectors), self.usual_offset + discounts)
        offsets[(discounts > self.worst_discount) | self.damage.faceless(vectors)] = _REFUSED_OFFSET
        return offsets

    def refused(self, vectors: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which signatures say too little about anyone to be enrolled or accepted."""
        return self.offsets(vectors) == _REFUSED_OFFSET

    def require_informative(self, vectors: NDArray[np.float32]) -> None:
        if len(rows := np.flatnonzero(self.refused(vectors))):
            which = "This signature" if len(vectors) == 1 else f"The signature at index {rows[0]}"
            raise PoorSignatureError(
                f"{which} says too little about anyone: it is like those of blurred, covered or faceless "
                "photos. Take a sharp photo of the whole face."
            )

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
        fields = {
            "format": _FORMAT,
            "version": _VERSION,
            "measured_rate": self.measured_rate,
            "usual_offset": self.usual_offset,
            "worst_discount": min(self.worst_discount, _REFUSED_OFFSET),
        }
        arrays = {"scores": self.scores, "rates": self.rates, **vars(self.cohort), **vars(self.damage)}
        return json.dumps(
            fields | {name: np.asarray(array).tolist() for name, array in arrays.items()}
        ).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            fields = json.loads(data)
            if fields["format"] != _FORMAT or fields["version"] not in (1, _VERSION):
                found = f"{fields['format']!r:.40} {fields['version']!r:.10}"
                raise FormatError(f"These thresholds have the unknown format {found}. Upgrade pyprivface.")
            if fields["version"] == 1:  # which knew of no damage
                fields |= {
                    "discounts": [],
                    "refusals": [],
                    "usual_offset": 0,
                    "worst_discount": _REFUSED_OFFSET,
                }
            scores, rates = np.array([fields["scores"], fields["rates"]], np.float64)
            tables = [np.array(fields[name], np.float32) for name in ("means", "discounts", "refusals")]
            numbers = [float(fields[name]) for name in ("floor", "weight", "usual_offset", "worst_discount")]
            finite = all(np.isfinite(part).all() for part in (scores, numbers, *tables))
            ordered = (
                (np.diff(scores) > 0).all() and (np.diff(rates) <= 0).all() and rates[0] == 1 > rates[-1] > 0
            )
            if finite and ordered and all(table.ndim == 2 for table in tables if table.size):
                cohort, damage = Cohort(tables[0], *numbers[:2]), Damage(*tables[1:])
                return cls(cohort, scores, rates, float(fields["measured_rate"]), damage, *numbers[2:])
        except (ValueError, KeyError, TypeError, IndexError, RecursionError):
            pass
        raise FormatError("These thresholds are damaged. Export the release again.")


def _sample(labels: NDArray[np.generic]) -> NDArray[np.intp]:
    """At most MAX_SIGNATURES rows: everyone's first photo before anyone's second."""
    order = np.argsort(labels, kind="stable")
    rank = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return order[np.lexsort([np.random.default_rng(0).random(len(labels)), rank])[:MAX_SIGNATURES]]
