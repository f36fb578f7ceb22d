"""Thresholds for the people in front of this camera, from a gallery's members.

Members are strangers to each other, of the right population and photographed in the right way. If they are
more alike than the release expects, beyond what chance explains, its thresholds rise. And as they outnumber
the people whom the release was calibrated on, their own measurement takes over.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyprivface.thresholds.calibrated import Thresholds
from pyprivface.thresholds.cohort import Cohort
from pyprivface.thresholds.damage import FREE_SHARE
from pyprivface.thresholds.pooling import USUAL_POWER, fit_pooling, rank_within
from pyprivface.thresholds.tail import (
    ENOUGH_PAIRS,
    Strangers,
    Tail,
    closeness_of,
    rate_uncertainty,
    score_of,
)

Floats = NDArray[np.float32]
Labels = NDArray[np.intp]

MIN_PEOPLE = 5
MAX_PEOPLE, MAX_PHOTOS, MAX_SIGNATURES = 1500, 3, 2000  # that a fit looks at
_OWN_COHORT_FROM = 150  # people, if they are also three times the release's
_SURE_COHORT_FROM = 600
_RELIABLE_FROM = 100  # people
_DOUBT, _PROOF = 0.5, 2.0  # standard deviations of excess: where tightening begins, and where it is whole
_MAX_HUBS = 3


def fit_to_members(release: Thresholds, vectors: Floats, labels: Labels) -> Thresholds:
    """`vectors` are enrolled signatures of length 1, and `labels` their people. Nothing is stored."""
    labels = np.unique(labels, return_inverse=True)[1]
    ranks = rank_within(labels)
    rows = np.flatnonzero((labels < MAX_PEOPLE) & (ranks < MAX_PHOTOS) & ~release.refused(vectors))
    rows = rows[np.argsort(ranks[rows], kind="stable")[:MAX_SIGNATURES]]
    vectors, labels = vectors[rows], np.unique(labels[rows], return_inverse=True)[1]
    if len(labels) == 0 or labels.max() + 1 < MIN_PEOPLE:
        return release
    offsets = release.offsets(vectors)
    firsts = np.unique(labels, return_index=True)[1]
    usual = _ordinary(vectors[firsts], offsets[firsts])[labels]
    vectors, offsets, labels = (
        vectors[usual],
        offsets[usual],
        np.unique(labels[usual], return_inverse=True)[1],
    )

    people = int(labels.max()) + 1
    strangers = Strangers.compare(vectors, offsets, labels)
    fitted = replace(release, tail=_reconciled(release, strangers))
    if people >= max(_OWN_COHORT_FROM, 3 * release.people) and not len(release.cohort.means):
        fitted = _with_own_cohort(fitted, strangers, vectors, labels)
    several = np.count_nonzero(np.bincount(labels) > 1)
    better_placed = several >= min(release.people, _RELIABLE_FROM) or release.pool_power == USUAL_POWER
    if better_placed and (pooling := fit_pooling(vectors, labels, fitted.offsets)):
        return replace(fitted, pool_power=pooling.power, pool_relief=pooling.relief)
    return fitted


def _with_own_cohort(
    without: Thresholds, strangers: Strangers, vectors: Floats, labels: Labels
) -> Thresholds:
    """The members stand in for the cohort that a small calibration folder could not give, if that helps."""
    # A small group of like faces gets no mean of its own, and must not pass for rare faces: so only the more
    # crowded half is told apart.
    cohort, unseen = Cohort.fit(vectors, labels, floor_share=0.5)
    # The damage measures of a few people take many good photos for poor ones.
    discounts = without.damage.discount(vectors)
    spared = max(0.0, float(np.quantile(discounts, FREE_SHARE))) if len(without.damage.discounts) else 0.0
    usual = float(np.median(unseen)) - spared
    # A member is part of a mean, and so has a larger offset than these. That errs on the safe side.
    offsets = np.maximum(unseen, usual + discounts)
    adjusted = Strangers.compare(vectors, offsets, labels)
    # A few coarse means add noise, which must be paid for by strangers' scores falling more than members'.
    before, after = (score_of(each.closeness_at(ENOUGH_PAIRS / each.pairs)) for each in (strangers, adjusted))
    gain = before - after - 2 * (offsets.mean() - without.offsets(vectors).mean())
    if strangers.people < _SURE_COHORT_FROM and gain < offsets.std() / 2:
        return without
    return replace(without, cohort=cohort, usual_offset=usual, tail=Tail.fit(adjusted))


def _ordinary(vectors: Floats, offsets: Floats) -> NDArray[np.bool_]:
    """Which people to measure on: not the few who resemble everyone, nor one of each of a few doubles."""
    people = len(vectors)
    scores = vectors @ vectors.T - offsets - offsets[:, None]
    np.fill_diagonal(scores, -1)
    keep = np.ones(people, bool)
    if people < 8:
        return keep
    # Each person's two closest others. One forged signature can be the closest to all.
    nearest = scores.argmax(1)
    named = np.bincount(nearest, minlength=people)
    hubs = np.argsort(-named)[: min(_MAX_HUBS, people // 8)]
    keep[hubs[named[hubs] > max(4 + 2 * np.log(people), 0.05 * people) * min(1, people / 20)]] = False
    scores[:, ~keep] = -1
    nearest, best = scores.argmax(1), closeness_of(scores.max(1))

    # A double lies far beyond the others' closest, and is so for both.
    middle, upper = np.quantile(best[keep], [0.4, 0.8])
    doubles = np.flatnonzero(keep & (best > upper + 4 * (upper - middle)))
    for person in doubles[np.argsort(-best[doubles])][: 2 * max(3, people // 30)]:
        keep[person] = not keep[nearest[person]]
    return keep


def _reconciled(release: Thresholds, members: Strangers) -> Tail:
    excess, sure = _excess_over(release.tail, members)
    if not sure and members.people <= min(release.people, _RELIABLE_FROM):
        return release.tail
    own = Tail.fit(members)
    measured, expected = closeness_of(own.scores), closeness_of(release.tail.score_at(own.rates))
    if members.people >= _RELIABLE_FROM:
        share = members.people / (members.people + release.people)
        raised = expected + np.where(measured > expected, sure, share) * (measured - expected)
    else:  # their own curve is mostly margin, and takes the stronger proof
        raised = expected + sure * np.maximum(sure * (measured - expected), excess)
    weight = max(0.0, 1 - (release.people / members.people) ** 2)
    measured_rate = min(own.measured_rate, release.tail.measured_rate)
    return Tail.through((1 - weight) * raised + weight * measured, own.rates, measured_rate)


def _excess_over(expected: Tail, members: Strangers) -> tuple[float, float]:
    """How much closer than expected the members' closer pairs are, and how sure that is, from 0 to 1."""
    fewest = min(ENOUGH_PAIRS, members.pairs / 2.5)
    findings = []
    for count in fewest, max(fewest, members.pairs / 50), max(fewest, members.pairs / 6):
        rate = count / members.pairs
        low, here, high = closeness_of(expected.score_at(np.array([1.5, 1, 1 / 1.5]) * rate))
        deviation = (high - low) / (2 * np.log(1.5)) * rate_uncertainty(members.people, count)
        excess = float(members.closeness_at(rate) - here)
        findings.append((excess / max(deviation, 1e-9), excess))
    deviations, excess = max(findings)
    return excess, float(np.clip((deviations - _DOUBT) / (_PROOF - _DOUBT), 0, 1))
