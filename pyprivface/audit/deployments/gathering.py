"""Attackers on a matcher that has kept many captures under one personal key.

They use only what no rotation changes, so they are run on plain signatures: the lock would cost time and
change nothing.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyprivface.audit.attackers.evidence import Features, unit
from pyprivface.audit.attackers.probes import discriminants
from pyprivface.audit.pressure import Missing
from pyprivface.audit.pressure.measurement import Measurement, Scores, best_on_validation, measure
from pyprivface.audit.split import GALLERY, QUERY, VALIDATION, Indices, Split, by_label

SIMULATED_CAPTURES = (10, 100, 1000)
DESCRIPTIONS = {
    "K4": "compares how alike an account's real captures are with how alike each person's known photos are",
    "K5": "aligns the scatter of simulated captures with everyone's, to read the mean along its axes",
}

_AXES = 32  # later ones are too close in variance to be told apart
_DRAWS = {GALLERY: 12, VALIDATION: 4, QUERY: 4}  # simulated accounts of each person
_ROLES = GALLERY, VALIDATION, QUERY


@dataclass(frozen=True)
class Gathered:
    attacker: str
    captures: int  # under one key; of real ones, the median
    result: Measurement | Missing


def attack_gathered(signatures: Features, split: Split, risk: float) -> list[Gathered]:
    """At each order, the chance that any of the lower bounds is too high is at most `risk`."""
    confidence = 1 - risk / (1 + len(SIMULATED_CAPTURES))
    simulation = Simulation(signatures, split)
    aligned = [Gathered("K5", count, simulation.attack(count, confidence)) for count in SIMULATED_CAPTURES]
    return [_by_cosines(signatures, split, confidence), *aligned]


def _accounts(split: Split, role: int, at_least: int = 1) -> list[Indices]:
    """The photos that each person has in this role."""
    photos = np.flatnonzero(split.roles == role)
    return [photos[run] for run in by_label(split.labels[photos]) if len(run) >= at_least]


def _split_of(owners: dict[int, Indices]) -> Split:
    """Of accounts, from their owners in each role. One person's rest on the same photos, and form a group."""
    labels = np.concatenate(list(owners.values()))
    roles = np.repeat(list(owners), [len(part) for part in owners.values()])
    return Split(labels, roles, labels * len(_ROLES) + roles)


def spread(captures: Features) -> float:
    """The log of one less their mean cosine."""
    cosines = (captures @ captures.T)[np.triu_indices(len(captures), 1)]
    return float(np.log(max(1 - cosines.mean(), 1e-6)))


def _by_cosines(signatures: Features, split: Split, confidence: float) -> Gathered:
    known, trials, asked = (_accounts(split, role, at_least=2) for role in _ROLES)
    if min(len(known), len(trials), len(asked)) < 2:
        return Gathered("K4", 2, Missing("it needs two people with about ten photos each"))
    owners = [split.labels[[account[0] for account in part]] for part in (known, trials, asked)]
    accounts = _split_of({GALLERY: np.arange(split.people), VALIDATION: owners[1], QUERY: owners[2]})
    spreads = np.array([spread(signatures[account]) for account in known + trials + asked])
    usual = spreads[: len(known)].mean()
    expected = np.zeros(split.people)
    expected[owners[0]] = spreads[: len(known)] - usual
    found = np.concatenate([expected, spreads[len(known) :] - usual])

    def nearness(shrinkage: float) -> Scores:
        return lambda rows: -((found[rows, None] - shrinkage * expected) ** 2)

    scores = best_on_validation(map(nearness, (0.25, 0.5, 1.0)), accounts)
    captures = int(np.median([len(account) for account in asked]))
    return Gathered("K4", captures, measure(scores, accounts, confidence=confidence))


def leading_axes(scatter: Features) -> Features:
    """(captures, d), centred -> (d, k): its principal axes, through whichever Gram matrix is smaller."""
    count = min(_AXES, len(scatter) - 1)
    if len(scatter) >= scatter.shape[1]:
        return np.linalg.eigh(scatter.T @ scatter)[1][:, ::-1][:, :count]
    return unit(np.linalg.eigh(scatter @ scatter.T)[1][:, ::-1][:, :count].T @ scatter).T


class Simulation:
    """Captures as a person's mean signature plus Gaussian scatter, whose covariance the attacker knows.

    The scatter's principal axes turn with the lock, so the mean's coordinates along them are the plain ones,
    up to signs and to the error in the axes. Real people each scatter in their own way, which makes their
    axes harder to match: this is the attacker's best case. The covariance is that of the audited photos
    around their people's means, and all is computed along its axes, where it is diagonal.
    """

    def __init__(self, signatures: Features, split: Split) -> None:
        people = [signatures[photos] for photos in by_label(split.labels)]
        residuals = np.concatenate([mine - mine.mean(0) for mine in people])
        variances, axes = np.linalg.eigh(residuals.T @ residuals / (len(residuals) - len(people)))
        self._deviations = np.sqrt(variances.clip(0))
        self._owners, self._means = {}, {}
        for role in _ROLES:
            accounts = _accounts(split, role)
            self._owners[role] = split.labels[[account[0] for account in accounts]]
            self._means[role] = np.stack([signatures[account].mean(0) for account in accounts]) @ axes
        # How far a mean of known photos lies from a mean of the same person's others, in deviations.
        self._doubt = sum(len(self._owners[r]) / (split.roles == r).sum() for r in (GALLERY, QUERY)) ** 0.5

    def attack(self, captures: int, confidence: float) -> Measurement:
        rng = np.random.default_rng(captures)
        readings = np.concatenate(
            [self._readings(role, captures, rng) for role in _ROLES for _ in range(_DRAWS[role])]
        )
        accounts = _split_of({role: np.tile(self._owners[role], _DRAWS[role]) for role in _ROLES})
        known = readings[accounts.gallery]
        readings = ((readings - known.mean(0)) / (known.std(0) + 1e-9)).astype(np.float32)
        blind = replace(accounts, labels=np.where(accounts.roles == QUERY, -1, accounts.labels))
        return measure(
            best_on_validation(discriminants(readings, blind), blind), accounts, confidence=confidence
        )

    def _readings(self, role: int, captures: int, rng: np.random.Generator) -> Features:
        """Of one more account for each person: the sizes of its mean's coordinates along its own axes."""
        means = self._means[role]
        if role == GALLERY:
            means = means + self._doubt * self._deviations * rng.standard_normal(means.shape, np.float32)
        scatter = self._deviations * rng.standard_normal((captures, len(self._deviations)), np.float32)
        drift = scatter.mean(0)
        # Changing the signs of its coordinates gives another scatter that is just as likely, and changing
        # those of the mean comes to the same. So one costly set of axes serves everyone.
        signs = rng.choice(np.array([-1, 1], np.float32), means.shape)
        return np.abs((unit(means) * signs + drift) @ leading_axes(scatter - drift))
