"""A release's thresholds, learned from labelled signatures, and their file."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.errors import FormatError, InputError, PoorSignatureError
from pyprivface.thresholds import cohort as cohorts
from pyprivface.thresholds.cohort import Cohort, Neighbours
from pyprivface.thresholds.damage import Damage, Spoiled
from pyprivface.thresholds.doubles import ordinary
from pyprivface.thresholds.labels import numbered, rank_within
from pyprivface.thresholds.pooling import COMMON_RATE, USUAL_POWER, Pooling, fit_pooling
from pyprivface.thresholds.tail import ENOUGH_PAIRS, Strangers, Tail

Floats = NDArray[np.float32]

DEFAULT_RATE = 1e-3
MAX_SIGNATURES = 20_000  # that a fit looks at, since it compares all pairs
_FORMAT, _VERSION = "pyprivface thresholds", 2
REFUSED_OFFSET = 4.0  # more than any cosine can make up for
_NUMBERS = ("usual_offset", "pool_power", "pool_relief", "locked_pool_power", "margin")


def check_rate(rate: float) -> float:
    if not isinstance(rate, float | np.floating) or not 1e-12 <= rate <= 0.5:
        raise InputError(f"A false-match rate is 1e-12 to 0.5, such as 0.001 for 1 in 1,000; not {rate!r}.")
    return float(rate)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Thresholds:
    """A score is the cosine of two signatures less the `offsets` of both. For pools, see `pooling`."""

    people: int  # on whom they were measured
    tail: Tail
    locked_tail: Tail  # of plain cosines, since a locked signature shows the matcher no offset
    cohort: Cohort | Neighbours = field(default_factory=Cohort.none)
    damage: Damage = field(default_factory=Damage.none)
    usual_offset: float = 0.0  # the cohort's, from which a discount for damage starts
    pool_power: float = USUAL_POWER
    pool_relief: float = 0.0
    locked_pool_power: float = USUAL_POWER
    margin: float = 0.0  # on every threshold, for signatures of the releases that this one succeeds

    @classmethod
    def fit(
        cls,
        vectors: ArrayLike,
        labels: ArrayLike,
        spoiled: Sequence[Spoiled] = (),
        faceless: Sequence[Floats] = (),
    ) -> Self:
        """From (N, d) unit vectors and each one's person. The result holds nobody's signature."""
        vectors, labels = np.asarray(vectors, np.float32), np.asarray(labels)
        if vectors.ndim != 2 or labels.shape != vectors.shape[:1] or len(np.unique(labels)) < 2:
            raise InputError("Thresholds need a label for each signature, and two people or more.")
        if not (abs(np.linalg.norm(vectors, axis=1) - 1) < 1e-3).all():
            raise InputError("Thresholds need signatures of length 1, as the encoder gives them.")
        labels = numbered(labels)
        damage, discounts = Damage.fit(vectors, labels, spoiled, faceless)
        # Everyone's first photo before anyone's second.
        order = np.lexsort([np.random.default_rng(0).random(len(labels)), rank_within(labels)])
        rows = order[:MAX_SIGNATURES]
        vectors, labels = vectors[rows], numbered(labels[rows])
        people, none = int(labels.max()) + 1, np.zeros(len(rows), np.float32)
        cohort, offsets = (
            Cohort.fit(vectors, labels) if people >= cohorts.MIN_PEOPLE else (Cohort.none(), none)
        )
        usual = float(np.median(offsets))
        offsets = np.maximum(offsets, usual + discounts[rows])
        if people >= cohorts.MIN_PEOPLE:  # without offsets, a tight group would pass for doubles
            kept = ordinary(vectors, offsets, labels)
            vectors, offsets, labels = vectors[kept], offsets[kept], numbered(labels[kept])
            tail = Tail.of_offset_scores(vectors, offsets, labels)
        else:
            tail = Tail.fit(Strangers.compare(vectors, offsets, labels))
        # Past this, not even a signature's own copy would match it. A few people show less of the range of
        # good photos, and so get more room.
        room = max((1 - float(tail.score_at(DEFAULT_RATE))) / 2 - usual, 1.25 * float(discounts.max()))
        fitted = cls(
            people=people,
            tail=tail,
            locked_tail=Tail.fit(Strangers.compare(vectors, 0 * offsets, labels)),
            cohort=cohort,
            damage=damage.refusing_above(room * (1 + 30 / people)),
            usual_offset=usual,
        )
        plain, locked = (
            fit_pooling(vectors, labels, t.offsets) or Pooling() for t in (fitted, fitted.for_locked())
        )
        return replace(
            fitted, pool_power=plain.power, pool_relief=plain.relief, locked_pool_power=locked.power
        )

    @property
    def has_cohort(self) -> bool:
        return isinstance(self.cohort, Neighbours) or len(self.cohort.means) > 0

    def for_locked(self) -> Self:
        """For signatures under a personal key, which have no offsets."""
        changes: dict[str, Any] = {
            "tail": self.locked_tail,
            "pool_power": self.locked_pool_power,
            "pool_relief": 0,
        }
        return replace(self, cohort=Cohort.none(), damage=Damage.none(), **changes)

    def offsets(self, vectors: Floats) -> Floats:
        """(N, d) -> (N,): what each signature's scores lose for resembling many people, or a spoiled photo.

        It is never negative, and for a refused signature it is more than any match can bear.
        """
        offsets = np.maximum(self.cohort.offsets(vectors), self.usual_offset + self.damage.discount(vectors))
        offsets[self.refused(vectors)] = REFUSED_OFFSET
        return offsets

    def refused(self, vectors: Floats) -> NDArray[np.bool_]:
        """Which signatures say too little about anyone to be enrolled or accepted."""
        return self.damage.refused(vectors)

    def require_informative(self, vectors: Floats, *, unless: ArrayLike = False) -> None:
        """`unless` marks locked ones, which only the device could judge."""
        if len(rows := np.flatnonzero(self.refused(vectors) & ~np.asarray(unless, bool))):
            which = "This signature" if len(vectors) == 1 else f"The signature at index {rows[0]}"
            raise PoorSignatureError(
                f"{which} says too little about anyone: it is like those of blurred, covered or faceless "
                "photos. Take a sharp photo of the whole face."
            )

    def threshold(self, rate: float = DEFAULT_RATE, size: int = 1) -> float:
        """The score that a stranger reaches with chance `rate` in a search of `size` people."""
        return float(self.tail.score_at(check_rate(rate) / max(size, 1))) + self.margin

    def false_match_chance(self, score: float, size: int = 1) -> float:
        """The inverse of `threshold`. Adding up the people's chances errs high."""
        return min(1.0, size * float(self.tail.rate_at(score - self.margin)))

    def as_single(self, scores: Any, lengths: Any) -> Any:
        """The scores of single photos that are as rare as these. `lengths` are the products of the lengths of
        the two vectors, which are under 1 for pools."""
        tenfolds = np.log10(COMMON_RATE / self.tail.rate_at(scores - self.margin))
        given_back = np.clip(self.pool_relief * tenfolds, 0, 0.9)
        return scores * np.maximum(lengths, 0.1) ** -given_back

    def extrapolated(self, rate: float = DEFAULT_RATE, size: int = 1) -> bool:
        """Whether there were too few people to measure this rate."""
        return rate < min(size * self.tail.measured_rate, 1)

    def to_bytes(self) -> bytes:
        if isinstance(self.cohort, Neighbours):
            raise InputError(
                "These thresholds hold members' signatures. Save the release's thresholds instead."
            )
        parts = {
            **{name: getattr(self, name) for name in ("people", *_NUMBERS)},
            **_tail_fields(self.tail),
            **{f"locked_{name}": value for name, value in _tail_fields(self.locked_tail).items()},
            **vars(self.cohort),
            **vars(self.damage),
        }
        fields = {name: np.asarray(part).tolist() for name, part in parts.items()}
        return json.dumps({"format": _FORMAT, "version": _VERSION, **fields}).encode()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            fields = json.loads(data)
            if fields["format"] != _FORMAT or fields["version"] not in (1, _VERSION):
                found = f"{fields['format']!r:.40} {fields['version']!r:.10}"
                raise FormatError(f"These thresholds have the unknown format {found}. Upgrade pyprivface.")
            tail = _read_tail(fields)
            cohort = Cohort(
                _read(fields["means"], 2), *_read([fields["floor"], fields["weight"]], 1).tolist()
            )
            if fields["version"] == 1:
                return cls._from_version_1(tail, cohort)
            return cls(
                people=max(int(fields["people"]), 2),
                tail=tail,
                locked_tail=_read_tail(fields, "locked_"),
                cohort=cohort,
                damage=Damage(_read(fields["discounts"], 2), _read(fields["refusals"], 2)),
                **{name: float(_read(fields[name], 0)) for name in fields.keys() & _NUMBERS},
            )
        except ValueError, KeyError, TypeError, IndexError, RecursionError, ArithmeticError:
            raise FormatError("These thresholds are damaged. Export the release again.") from None

    @classmethod
    def _from_version_1(cls, tail: Tail, cohort: Cohort) -> Self:
        """It kept neither the number of people, which its lowest measured rate shows, nor plain cosines.

        Those lie above the scores by two offsets, taken here as those of the most crowded faces there are.
        """
        people = math.ceil(math.sqrt(3 * ENOUGH_PAIRS / tail.measured_rate))
        centres = cohort.means / np.linalg.norm(cohort.means, axis=-1, keepdims=True)
        rise = 2 * float(np.median(cohort.offsets(centres))) if cohort.means.size else 0.0
        return cls(
            people=people, tail=tail, locked_tail=replace(tail, scores=tail.scores + rise), cohort=cohort
        )


def _tail_fields(tail: Tail) -> dict[str, Any]:
    return {"scores": tail.scores, "rates": tail.rates, "measured_rate": tail.measured_rate}


def _read(numbers: Any, dimensions: int) -> NDArray[Any]:
    array = np.array(numbers, np.float32 if dimensions == 2 else np.float64)
    if not np.isfinite(array).all() or (array.size and array.ndim != dimensions):
        raise ValueError
    return array


def _read_tail(fields: dict[str, Any], prefix: str = "") -> Tail:
    scores, rates = _read(fields[f"{prefix}scores"], 1), _read(fields[f"{prefix}rates"], 1)
    ordered = (np.diff(scores) > 0).all() and (np.diff(rates) <= 0).all() and rates[0] == 1 > rates[-1] > 0
    if not ordered or len(scores) != len(rates):
        raise ValueError
    return Tail(scores, rates, float(fields[f"{prefix}measured_rate"]))
