"""Thresholds for the people in front of this camera, from a gallery's members.

Members are strangers to each other, of the right population and photographed in the right way. If they are
more alike than the release expects, beyond what chance explains, its thresholds rise. And as they outnumber
the people whom the release was calibrated on, their own measurement takes over.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyprivface.thresholds.calibrated import Thresholds
from pyprivface.thresholds.cohort import Cohort, Neighbours
from pyprivface.thresholds.damage import FREE_SHARE
from pyprivface.thresholds.doubles import ordinary
from pyprivface.thresholds.labels import Labels, numbered, rank_within
from pyprivface.thresholds.pooling import USUAL_POWER, fit_pooling
from pyprivface.thresholds.tail import ENOUGH_PAIRS, Strangers, Tail, closeness_of, rate_uncertainty

Floats = NDArray[np.float32]

MIN_PEOPLE = 5
MAX_PEOPLE, MAX_PHOTOS, MAX_SIGNATURES = 1500, 3, 2000  # that a fit looks at
_OWN_COHORT_FROM = 150  # people, if they are also as many as the release's
_MAX_NEIGHBOURS = 1400  # people; a gallery with more may be vast, and means cost far less for each row
_RELIABLE_FROM = 100  # people
_DOUBT, _PROOF = 0.5, 2.0  # standard deviations of excess: where tightening begins, and where it is whole
_OWN_CURVE_FROM, _OWN_CURVE_WHOLE = 1.5, 3.0  # likewise, for the curve of fewer than _RELIABLE_FROM
# Likewise, for their plain cosines. Those of ordinary galleries of the training people lie at -0.3, give or
# take 0.4, since `rate_uncertainty` errs high.
_KINDRED_FROM, _KINDRED_WHOLE = 0.5, 1.5
# Some kinds of face are too rare among the members to show how alike they are. So rates are taken to be
# (1 + this / people) times as high.
_RARE_KINDS = 130


def fit_to_members(release: Thresholds, vectors: Floats, labels: Labels) -> Thresholds:
    """`vectors` are enrolled signatures of length 1, and `labels` their people. Nothing is stored."""
    labels = numbered(labels)
    ranks = rank_within(labels)
    rows = np.flatnonzero((labels < MAX_PEOPLE) & (ranks < MAX_PHOTOS) & ~release.refused(vectors))
    rows = rows[np.argsort(ranks[rows], kind="stable")[:MAX_SIGNATURES]]
    vectors, labels = vectors[rows], numbered(labels[rows])
    if len(labels) == 0 or labels.max() + 1 < MIN_PEOPLE:
        return release
    offsets = release.offsets(vectors)
    usual = ordinary(vectors, offsets, labels)
    vectors, offsets, labels = vectors[usual], offsets[usual], numbered(labels[usual])

    people = int(labels.max()) + 1
    if people >= max(_OWN_COHORT_FROM, release.people) and not release.has_cohort:
        fitted = _with_own_cohort(release, vectors, labels)
    else:
        fitted = replace(release, tail=_reconciled(release, vectors, offsets, labels))
    several = np.count_nonzero(np.bincount(labels) > 1)
    better_placed = several >= min(release.people, _RELIABLE_FROM) or release.pool_power == USUAL_POWER
    if better_placed and (pooling := fit_pooling(vectors, labels, fitted.offsets)):
        return replace(fitted, pool_power=pooling.power, pool_relief=pooling.relief)
    return fitted


def _with_own_cohort(release: Thresholds, vectors: Floats, labels: Labels) -> Thresholds:
    """The members stand in for the cohort that a small calibration folder could not give."""
    cohort: Cohort | Neighbours
    if labels.max() < _MAX_NEIGHBOURS:
        cohort, unseen = Neighbours.fit(vectors, labels)
    else:
        # A small group of like faces gets no mean of its own, and must not pass for rare faces: so only the
        # more crowded half is told apart.
        cohort, unseen = Cohort.fit(vectors, labels, floor_share=0.5)
    # The damage measures of a few people take many good photos for poor ones.
    discounts = release.damage.discount(vectors)
    spared = max(0.0, float(np.quantile(discounts, FREE_SHARE))) if len(release.damage.discounts) else 0.0
    usual = float(np.median(unseen)) - spared
    # A member has a larger offset than these, which errs on the safe side.
    strangers = Strangers.compare(vectors, np.maximum(unseen, usual + discounts), labels)
    tail = Tail.fit(strangers)
    tail = replace(tail, rates=np.minimum(tail.rates * (1 + _RARE_KINDS / strangers.people), 1))
    return replace(release, cohort=cohort, usual_offset=usual, tail=tail)


def _reconciled(release: Thresholds, vectors: Floats, offsets: Floats, labels: Labels) -> Tail:
    members = Strangers.compare(vectors, offsets, labels)
    own = Tail.fit(members)
    measured, expected = closeness_of(own.scores), closeness_of(release.tail.score_at(own.rates))
    excess, deviations = _excess_over(release.tail, members)
    sure = _ramp(deviations, _DOUBT, _PROOF)
    if members.people >= _RELIABLE_FROM:
        share = members.people / (members.people + release.people)
        raised = expected + np.where(measured > expected, sure, share) * (measured - expected)
    else:
        # Their own curve is mostly margin, and takes the stronger proof. Offsets hide that people are of one
        # kind, but do not make up for all the look-alikes among them: so plain cosines are half a proof.
        _, plainly = _excess_over(release.locked_tail, Strangers.compare(vectors, 0 * offsets, labels))
        proven = _ramp(deviations, _OWN_CURVE_FROM, _OWN_CURVE_WHOLE)
        kindred = _ramp(plainly, _KINDRED_FROM, _KINDRED_WHOLE)
        if not (sure or kindred) and members.people <= release.people:
            return release.tail
        raised = expected + np.maximum(
            max(proven, kindred / 2) * (measured - expected), max(sure * excess, 0)
        )
    weight = max(0.0, 1 - (release.people / members.people) ** 2)
    measured_rate = min(own.measured_rate, release.tail.measured_rate)
    return Tail.through((1 - weight) * raised + weight * measured, own.rates, measured_rate)


def _excess_over(expected: Tail, members: Strangers) -> tuple[float, float]:
    """How much closer than expected the members' closer pairs are, and by how many standard deviations."""
    fewest = min(ENOUGH_PAIRS, members.pairs / 2.5)
    findings = []
    for count in fewest, max(fewest, members.pairs / 50), max(fewest, members.pairs / 6):
        rate = count / members.pairs
        low, here, high = closeness_of(expected.score_at(np.array([1.5, 1, 1 / 1.5]) * rate))
        deviation = (high - low) / (2 * np.log(1.5)) * rate_uncertainty(members.people, count)
        excess = float(members.closeness_at(rate) - here)
        findings.append((excess / max(deviation, 1e-9), excess))
    deviations, excess = max(findings)
    return excess, deviations


def _ramp(value: float, start: float, end: float) -> float:
    return float(np.clip((value - start) / (end - start), 0, 1))
