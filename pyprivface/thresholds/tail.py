"""The chance that one stranger reaches a score against one signature, as a table that errs high.

Closeness, -log(1 - score), is nearly normal between strangers: against the normal deviate z of the rate it
gives a line. The table is measured as far as enough pairs of people support it, and then continues that line.

Two things bend the line upwards. Behind some encoders its slope grows with z squared, as faces have
look-alikes; that bend shows long before the data ends, so it is measured too. And a population may hold tight
groups, which show first in its few closest pairs, so the line is steepened until it passes through those.
bench/open_set.py checks the result on other people and other backbones.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyprivface.thresholds.labels import numbered

Table = NDArray[np.float64]
Floats = NDArray[np.float32]

ENOUGH_PAIRS = 20  # of people above a score, for its rate to count as measured
_CLOSEST_PAIRS = (8, 4, 2, 1)
_LUCK = 1.0  # of those pairs' own standard deviations, which are put down to chance
# A bend is the share by which the slope grows for each unit of z squared. On CFP and LFW's training people it
# lies between 0 and 0.06, depending on the encoder and on whether there is a cohort.
_USUAL_BEND, _BEND_SPREAD, _LEAST_BEND = 0.032, 0.02, 0.008
# A slope that has grown grows faster. The curve of up to so many people ends before any of that shows.
_COMPOUNDING, _COMPOUNDING_PEOPLE = 7.0, 250
_BEND_STRETCHES = 6  # of the curve, whose slopes are compared
_SLOPE_SPAN = 1.5  # in z
_STEEPEST = 3.2  # times the slope in the middle of the curve
_SIGMAS = 1.645  # a one-sided 95% margin for the luck of the sample
_PERSON_VARIANCE = 9.0  # of a rate's logarithm, times people: some faces resemble far more others than most
_LOW, _HIGH, _BINS = -2.0, 14.0, 1 << 14
_EDGES = np.linspace(_LOW, _HIGH, _BINS + 1)[1:]


def closeness_of(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    return -np.log(np.maximum(1 - scores, 1e-7))


def score_of(closeness: Table) -> Table:
    return -np.expm1(-np.minimum(closeness, _HIGH))


def deviate_of(rate: float) -> float:
    return -NormalDist().inv_cdf(rate)


def rate_uncertainty(people: int, pairs_above: Table | float) -> Table:
    """The standard deviation of the logarithm of a rate that was measured on so many."""
    return np.sqrt(_PERSON_VARIANCE / people + 1 / np.asarray(pairs_above))


@dataclass(frozen=True, eq=False)
class Strangers:
    """The scores between all pairs of different people. Every pair of people weighs the same."""

    people: int
    share_above: Table  # each of _EDGES

    @classmethod
    def compare(cls, vectors: Floats, offsets: Floats, labels: NDArray[np.intp]) -> Self:
        """`labels` are 0, 1, 2, ..."""
        weights = (1 / np.bincount(labels)[labels]).astype(np.float32)
        counts = np.zeros(_BINS)
        for start in range(0, len(vectors), 128):
            rows, later = slice(start, start + 128), slice(start, None)
            closeness = closeness_of(vectors[rows] @ vectors[later].T - offsets[later] - offsets[rows, None])
            bins = ((closeness - _LOW) * (_BINS / (_HIGH - _LOW))).astype(np.intp).clip(0, _BINS - 1)
            weight = (labels[rows, None] != labels[later]) * weights[later] * weights[rows, None]
            weight[:, :128] = np.triu(weight[:, :128])
            counts += np.bincount(bins.ravel(), weight.ravel(), _BINS)
        return cls(int(labels.max()) + 1, np.r_[counts[:0:-1].cumsum()[::-1], 0] / counts.sum())

    @property
    def pairs(self) -> float:
        return self.people * (self.people - 1) / 2

    def closeness_at(self, rates: Table | float) -> Table:
        return _EDGES[np.searchsorted(-self.share_above, -rates)]


@dataclass(frozen=True, eq=False)
class Tail:
    scores: Table  # ascending
    rates: Table  # at which one stranger reaches each score against one signature
    measured_rate: float  # lower rates are extrapolated

    @classmethod
    def fit(cls, strangers: Strangers) -> Self:
        people, pairs = strangers.people, strangers.pairs
        last = deviate_of(min(ENOUGH_PAIRS / pairs, 0.1))
        rates = _rates(np.linspace(-1, last, 32))
        measured = strangers.closeness_at(rates)
        margins = np.exp(_SIGMAS * rate_uncertainty(people, np.maximum(rates * pairs, ENOUGH_PAIRS)))
        beyond = np.linspace(0, 10 - last, 65)[1:]
        closeness = np.r_[measured, _continued(strangers, last, beyond)]
        bounded = np.minimum(np.r_[rates * margins, _rates(last + beyond) * margins[-1]], 1)
        bounded[0] = 1
        return cls.through(closeness, np.minimum.accumulate(bounded), float(bounded[len(rates) - 1]))

    @classmethod
    def of_offset_scores(cls, vectors: Floats, offsets: Floats, labels: NDArray[np.intp]) -> Self:
        """`fit`, for scores with a cohort's offsets. `labels` are 0, 1, 2, ...

        Offsets bring tight groups down to the level of scattered faces, whose curve is steeper and so takes
        over beyond the data. The least crowded third of the people are therefore also continued alone.
        """
        everyone = cls.fit(Strangers.compare(vectors, offsets, labels))
        crowding = np.bincount(labels, offsets) / np.bincount(labels)
        rows = np.isin(labels, np.argsort(crowding, kind="stable")[: len(crowding) // 3])
        their_labels = numbered(labels[rows])
        scattered = cls.fit(Strangers.compare(vectors[rows], offsets[rows], their_labels))
        theirs = scattered.score_at(np.minimum(9 * everyone.rates, 1))  # they make a ninth of the pairs
        scores = np.where(
            everyone.rates < everyone.measured_rate, np.maximum(theirs, everyone.scores), everyone.scores
        )
        return cls.through(closeness_of(scores).astype(np.float64), everyone.rates, everyone.measured_rate)

    @classmethod
    def through(cls, closeness: Table, rates: Table, measured_rate: float) -> Self:
        strictly_ascending = 1e-9 * np.arange(len(closeness))
        return cls(score_of(closeness) + strictly_ascending, rates, measured_rate)

    def score_at(self, rates: Table | float) -> Any:
        return np.interp(-np.log(rates), self._rarities, self.scores)

    def rate_at(self, scores: Table | float) -> Any:
        return np.exp(-np.interp(scores, self.scores, self._rarities))

    @cached_property
    def _rarities(self) -> Table:
        return -np.log(self.rates)


def _bend(strangers: Strangers, last: float) -> float:
    """A regression of the slope's logarithm on z squared, drawn to the usual bend, and erring high."""
    edges = np.linspace(last / 4, last, _BEND_STRETCHES + 1)
    rates = _rates(edges)
    slopes = np.log(np.maximum(np.diff(strangers.closeness_at(rates)), 1e-4))
    weights = 1 / (1 / (-np.diff(rates) * strangers.pairs) + 0.5 / strangers.people)
    squares = ((edges[1:] + edges[:-1]) / 2) ** 2
    squares -= np.average(squares, weights=weights)
    evidence = weights @ squares**2
    precision = evidence + _BEND_SPREAD**-2
    bend = (weights @ (squares * slopes) + _USUAL_BEND * _BEND_SPREAD**-2) / precision
    luck = evidence**0.5 / precision  # one standard deviation of that estimate
    return _compounded(max(float(bend + luck), _LEAST_BEND), strangers.people)


def _compounded(bend: float, people: int) -> float:
    return bend * (1 + _COMPOUNDING * bend * min(1, _COMPOUNDING_PEOPLE / people))


def _rise(beyond: Table | float, last: float, bend: float) -> Table:
    """Of closeness from the last measured z to so much further, if the slope before it averaged 1."""
    mean_square = (last**3 - (last - _SLOPE_SPAN) ** 3) / (3 * _SLOPE_SPAN)
    grown = ((last + beyond) ** 3 - last**3) / 3 - mean_square * beyond  # the integral of z squared's excess
    return np.asarray(beyond + bend * grown)


def _continued(strangers: Strangers, last: float, beyond: Table) -> Table:
    """The closeness at so much further than `last`, the z where the measured part ends."""
    people, bend = strangers.people, _bend(strangers, last)
    low, high, before, end = strangers.closeness_at(_rates(np.array([-1, 0.5, last - _SLOPE_SPAN, last])))
    slope = (end - before) / _SLOPE_SPAN
    deviates = np.array(
        [deviate_of(rate) for count in _CLOSEST_PAIRS if (rate := count / strangers.pairs) < 0.06]
    )
    # With many people, the few closest pairs are more likely one person twice than a tight group.
    luck = _LUCK * slope / (deviates * np.sqrt(_rates(deviates) * strangers.pairs))
    climbs = (strangers.closeness_at(_rates(deviates)) - luck - end) * min(1, 60 / people)
    slope = max(
        slope,
        *(climbs / _rise(np.maximum(deviates - last, 0.5), last, bend)),
        0.0,
    )
    # A steep stretch is the step up to a tight group, and the curve levels off on top of it.
    if people >= 8 and slope > (steepest := _STEEPEST * (high - low) / 1.5):
        slope, bend = steepest, _compounded(_USUAL_BEND, people)
    slope = max(slope * (1 + 4 / people), 0.7 / people**0.5)  # a few people can all be alike, or all unlike
    lift = max([0.0, *(climbs - slope * _rise(deviates - last, last, bend))])
    return end + lift + slope * _rise(beyond, last, bend)


def _rates(deviates: Table) -> Table:
    return np.array([math.erfc(z / math.sqrt(2)) / 2 for z in deviates])
