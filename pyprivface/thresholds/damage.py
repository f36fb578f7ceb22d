"""What a poor photo costs a signature.

Spoiled faces drift together, so that strangers spoiled alike match. Each way of spoiling moves signatures in
a direction of its own, which a linear measure picks up. A signature's scores are discounted by the largest of
these measures, and one that lies near those of faceless packets is refused. This needs no pixels, so a
matcher can apply it to clients that it does not trust.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyprivface.thresholds.labels import first_rows

Floats = NDArray[np.float32]

MIN_PEOPLE = 8  # with fewer, a fitted direction would describe them, and a release holds nobody's signature
_FOLDS = 4
_TAIL = 3.7  # standard deviations among strangers: about where thresholds lie
FREE_SHARE = 0.9  # of good photos, which lose nothing
_MARGIN = 1.5  # on the discount that spoiled copies need on average
# Of the way from the mean face to a kind of faceless packet. The limit is so many deviations of good photos.
_FACELESS_DEVIATIONS, _FACELESS_LIMITS = 4.0, (0.55, 0.72)


class Spoiled(NamedTuple):
    """Signatures of different people's photos, all spoiled alike."""

    way: int
    rows: NDArray[np.intp]  # of the unspoiled photos' signatures
    vectors: Floats


@dataclass(frozen=True, eq=False)
class Damage:
    """Each row of both arrays is a linear measure: d weights and then a constant."""

    discounts: Floats
    refusals: Floats  # a signature is refused if any is above 0

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros((0, 0), np.float32), np.zeros((0, 0), np.float32))

    @classmethod
    def fit(
        cls, vectors: Floats, labels: NDArray[np.intp], spoiled: Sequence[Spoiled], faceless: Sequence[Floats]
    ) -> tuple[Self, Floats]:
        """The measures, and each vector's discount under measures that left its person out."""
        refusals = np.array([_faceless_measure(vectors, kind) for kind in faceless], np.float32)
        refusals = refusals.reshape(len(faceless), vectors.shape[1] + 1)
        if not spoiled or labels.max() + 1 < MIN_PEOPLE:
            return cls(cls.none().discounts, refusals), np.full(len(vectors), -np.inf, np.float32)

        # Faceless signatures are one more way, whose people are nobody's.
        anyone = spoiled[0].rows
        groups = [*spoiled, *(Spoiled(-1, np.resize(anyone, len(kind)), kind) for kind in faceless)]
        usual = _closeness(vectors[first_rows(labels)[:500]])
        needs = [_needed_discount(group, vectors, usual) for group in groups]
        sizes = [len(group.rows) for group in groups]
        copies = _Copies(
            np.concatenate([group.vectors for group in groups]),
            np.repeat([group.way for group in groups], sizes),
            np.repeat(needs, sizes),
        )
        ridge = 0.02 + 5 / (labels.max() + 1)
        folds, copy_folds = labels % _FOLDS, labels[np.concatenate([group.rows for group in groups])] % _FOLDS
        good, poor = np.empty(len(vectors), np.float32), np.empty(len(copy_folds), np.float32)
        for fold in range(_FOLDS):
            held, held_copies = folds == fold, copy_folds == fold
            measures = copies.where(~held_copies).regress(vectors[~held], ridge)
            good[held] = _largest(measures, vectors[held])
            poor[held_copies] = _largest(measures, copies.vectors[held_copies])

        # A regression shrinks towards zero. Stretch it until the copies get what they need.
        free = np.quantile(good, FREE_SHARE)
        got = float(np.maximum(poor - free, 0).mean())
        stretch = _MARGIN * min(copies.needs.mean() / max(got, 1e-9), 8)
        measures = copies.regress(vectors, ridge)
        measures[:, -1] -= free
        return cls((stretch * measures).astype(np.float32), refusals), stretch * (good - free)

    def refusing_above(self, discount: float) -> Self:
        """Also refuse what would need a larger discount. A client then needs `refusals` and nothing else."""
        limits = self.discounts.copy()
        limits[:, -1:] -= discount
        return replace(self, refusals=np.r_[self.refusals, limits]) if len(limits) else self

    def discount(self, vectors: Floats) -> Floats:
        """(N, d) -> (N,). It is negative for most good photos."""
        return _largest(self.discounts, vectors)

    def refused(self, vectors: Floats) -> NDArray[np.bool_]:
        return _largest(self.refusals, vectors) > 0


class _Copies(NamedTuple):
    vectors: Floats
    ways: NDArray[np.intp]
    needs: NDArray[np.float64]

    def where(self, keep: NDArray[np.bool_]) -> _Copies:
        return _Copies(self.vectors[keep], self.ways[keep], self.needs[keep])

    def regress(self, good: Floats, ridge: float) -> Floats:
        """For each way, the needed discount from the signature. Good photos need none, and weigh half."""
        good_mean, good_scatter = good.mean(0), np.cov(good.T, bias=True)
        measures = []
        for way in np.unique(self.ways):
            poor, _, needs = self.where(self.ways == way)
            apart, middle = poor.mean(0) - good_mean, (poor.mean(0) + good_mean) / 2
            scatter = (good_scatter + np.cov(poor.T, bias=True)) / 2 + np.outer(apart, apart) / 4
            scatter += np.eye(len(scatter)) * (ridge * np.trace(scatter) / len(scatter) + 1e-12)
            weights = np.linalg.solve(scatter, needs @ (poor - middle) / len(poor) / 2)
            measures.append(np.r_[weights, needs.mean() / 2 - weights @ middle])
        return np.array(measures, np.float32)


def _largest(measures: Floats, vectors: Floats) -> Floats:
    if not len(measures):
        return np.full(len(vectors), -np.inf, np.float32)
    return (measures[:, :-1] @ vectors.T + measures[:, -1:]).max(0)


def _closeness(vectors: Floats) -> NDArray[np.float64]:
    """The mean and the deviation of -log(1 - cosine) among different people, which is nearly normal."""
    cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    closeness = -np.log(np.maximum(1 - cosines, 1e-6))
    return np.array([closeness.mean(), closeness.std()])


def _needed_discount(group: Spoiled, vectors: Floats, usual: NDArray[np.float64]) -> float:
    """What each side of a pair must lose for strangers in this group to score as good photos do."""
    before = usual if group.way < 0 else _closeness(vectors[group.rows])
    mean, deviation = _closeness(group.vectors) - before
    rise = mean + _TAIL * deviation / 2  # the change of so few people's deviation is half noise
    room = np.exp(-usual[0] - _TAIL * usual[1])  # from a threshold up to a cosine of 1
    return max(0.0, float(room * -np.expm1(-rise) / 2))


def _faceless_measure(vectors: Floats, kind: Floats) -> NDArray[np.float64]:
    centre = kind.mean(0)
    good = vectors @ centre
    distance = max(float(centre @ centre - good.mean()), 1e-6)
    limit = np.clip(_FACELESS_DEVIATIONS * good.std() / distance, *_FACELESS_LIMITS) * distance
    # Behind some encoders a kind of faceless packet gives ordinary signatures, and refusing those would
    # turn people away.
    return np.r_[centre, -good.mean() - max(limit, 3.3 * good.std())]
