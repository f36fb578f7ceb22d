"""vRPI (Joshi and Wang, 2026) and reliability, from an attacker's posteriors over N people.

    Phi  = E_z ||P(U = . | z)||_alpha
    vRPI = H_alpha(prior) + alpha / (alpha - 1) log Phi        nats; 0: nothing learned

Each posterior is reduced at once to a few logarithms, so queries can be streamed.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.audit.errors import AuditError
from pyprivface.audit.pressure.confidence import certified_mean
from pyprivface.audit.split import Indices

Floats = NDArray[np.floating]

ORDERS = (1.5, 2.0, 5.0, 10.0)
LOG_FLOOR = -80.0  # below this, float32 exponentials turn subnormal and a hundred times slower
_CACHE_VALUES = 100_000
_RELIABILITY_BINS = 10


@dataclass(frozen=True)
class Pressure:
    """What one attacker achieved at one order. Neither number is an upper bound."""

    alpha: float
    estimate: float  # nats: the plug-in value, right if the posteriors are
    lower_bound: float  # nats: holds at `confidence` for any posteriors
    p_guess: float  # how often the first guess was right
    confidence: float


@dataclass(frozen=True)
class Reliability:
    """Whether the attacker's confidence can be believed, and with it the estimate."""

    ece: float
    log_loss: float
    reliability: list[tuple[float, float, float]]  # per bin: confidence, accuracy, share of queries


def cache_blocks(rows: int, width: int) -> list[slice]:
    """Runs of rows small enough that several passes over one stay in the L2 cache."""
    step = max(_CACHE_VALUES // width, 1)
    return [slice(start, start + step) for start in range(0, rows, step)]


@dataclass(frozen=True)
class Tally:
    """Per query, with z = its logits less their maximum: all that the metrics need."""

    truth: Floats  # z of the true person
    hit: Floats  # 1 for a right first guess; a tie of k shares it
    log_sums: dict[float, Floats]  # for each scale c, log sum exp(c z)

    @classmethod
    def of(cls, logits: Floats, labels: Indices, scales: Iterable[float]) -> Self:
        ascending = sorted(set(scales))
        truth, hit = np.empty((2, len(labels)))
        sums = np.empty((len(ascending), len(labels)))
        for block in cache_blocks(*logits.shape):
            z = logits[block] - logits[block].max(1, keepdims=True)
            truth[block] = z[np.arange(len(z)), labels[block]]
            tops = z == 0
            ties = 1 if np.count_nonzero(tops) == len(z) else tops.sum(1)
            hit[block] = (truth[block] == 0) / ties
            lowest, powers = float(z.min()), np.empty_like(z)
            for row, scale in zip(sums, ascending, strict=True):
                if lowest * scale < LOG_FLOOR:  # raises the norm, so the bound stays valid
                    np.clip(z, LOG_FLOOR / scale, 0, out=z)
                np.exp(np.multiply(z, scale, out=powers), out=powers)
                row[block] = np.einsum("ij->i", powers)
        return cls(truth, hit, dict(zip(ascending, np.log(sums), strict=True)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.truth for part in parts]),
            np.concatenate([part.hit for part in parts]),
            {c: np.concatenate([part.log_sums[c] for part in parts]) for c in parts[0].log_sums},
        )

    def hoelder_terms(self, alpha: float, sharpening: float) -> Floats:
        """(q(U) / ||q||_alpha)^(alpha - 1) for q = softmax(sharpening z); infinity is one-hot."""
        if sharpening == math.inf:
            return self.hit
        log_norm = self.log_sums[alpha * sharpening] / alpha
        return np.exp((alpha - 1) * (sharpening * self.truth - log_norm))


@dataclass(frozen=True)
class Queries:
    """Who each query shows, weighted so that people follow the prior however many they have."""

    labels: Indices
    prior: NDArray[np.float64]
    groups: Indices | None = None  # queries of one group may depend on each other

    @property
    def weights(self) -> NDArray[np.float64]:
        """These sum to less than 1 if someone has no query: the bound counts that one as safe."""
        return self.prior[self.labels] / np.bincount(self.labels)[self.labels]

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weights))

    def nats(self, phi: float, alpha: float) -> float:
        log_prior = np.log(self.prior[self.prior > 0])
        log_norm = float(np.logaddexp.reduce(alpha * log_prior)) / alpha
        return max(alpha / (alpha - 1) * (math.log(phi) - log_norm), 0.0) if phi > 0 else 0.0

    def lower_bound(self, terms: Floats, alpha: float, confidence: float) -> float:
        weights = self.weights
        independent = weights if self.groups is None else np.bincount(self.groups, weights)
        phi = certified_mean(float(weights @ terms), independent.astype(float), confidence)
        return self.nats(phi, alpha)

    def pressure(self, tally: Tally, alpha: float, confidence: float, sharpening: float = 1.0) -> Pressure:
        estimate = self.nats(self.mean(np.exp(tally.log_sums[alpha] / alpha - tally.log_sums[1])), alpha)
        bound = self.lower_bound(tally.hoelder_terms(alpha, sharpening), alpha, confidence)
        return Pressure(alpha, estimate, bound, self.mean(tally.hit), confidence)

    def reliability(self, tally: Tally) -> Reliability:
        weights = self.weights / self.weights.sum()
        stated = np.exp(-tally.log_sums[1])
        bins = np.minimum(stated * _RELIABILITY_BINS, _RELIABILITY_BINS - 1).astype(int)
        share, said, right = (np.bincount(bins, weights * v) for v in (1, stated, tally.hit))
        return Reliability(
            ece=float(np.abs(said - right).sum()),
            log_loss=self.mean(tally.log_sums[1] - np.maximum(tally.truth, LOG_FLOOR)),
            reliability=[
                (float(said[i] / share[i]), float(right[i] / share[i]), float(share[i]))
                for i in np.flatnonzero(share)
            ],
        )


def checked_prior(prior: ArrayLike | None, people: int) -> NDArray[np.float64]:
    shares = np.ones(people) if prior is None else np.asarray(prior, float)
    if shares.shape != (people,) or not (shares.min() >= 0 and 0 < shares.sum() < math.inf):
        raise AuditError(f"The prior must be {people} non-negative weights, one for each person.")
    return shares / float(shares.sum())


def check_settings(orders: Iterable[float], confidence: float) -> None:
    if not all(1 < alpha < math.inf for alpha in orders):
        raise AuditError("The order alpha must be finite and above 1. The usual one is 2.")
    if not 0 < confidence < 1:
        raise AuditError(f"The confidence must lie between 0 and 1, like 0.95, not {confidence}.")


def _read(
    posteriors: ArrayLike,
    labels: ArrayLike,
    prior: ArrayLike | None,
    groups: ArrayLike | None,
    scales: tuple[float, ...],
) -> tuple[Queries, Tally]:
    q, who = np.asarray(posteriors), np.asarray(labels)
    if q.ndim != 2 or not q.size or who.shape != q.shape[:1]:
        raise AuditError(
            f"Give posteriors as (queries, people) and one label a query, not {q.shape} and {who.shape}."
        )
    if who.dtype.kind not in "iu" or who.min() < 0 or who.max() >= q.shape[1]:
        raise AuditError(f"Labels must be integers from 0 to {q.shape[1] - 1}: the true column.")
    if not (q.min() >= 0 and np.abs(q.sum(1, dtype=float) - 1).max() < 0.01):
        raise AuditError("Each posterior must be non-negative and sum to 1. Apply a softmax first.")
    if groups is not None and np.shape(groups) != who.shape:
        raise AuditError("Give one group for each query, or none.")
    numbered = None if groups is None else np.unique(groups, return_inverse=True)[1]
    queries = Queries(who.astype(np.intp), checked_prior(prior, q.shape[1]), numbered)
    if not queries.weights.any():
        raise AuditError("The prior gives no weight to anyone who has a query.")
    with np.errstate(divide="ignore"):
        parts = [Tally.of(np.log(q[b], dtype=float), who[b], scales) for b in cache_blocks(*q.shape)]
    return queries, Tally.join(parts)


def vrpi(
    posteriors: ArrayLike,
    labels: ArrayLike,
    alpha: float = 2,
    prior: ArrayLike | None = None,
    confidence: float = 0.95,
    *,
    groups: ArrayLike | None = None,
) -> Pressure:
    """The pressure shown by `posteriors` (queries, people), which must include the prior.

    `labels` are the true columns. The lower bound assumes independent queries that the attacker
    was not tuned on; give near-duplicate frames the same value in `groups`.
    """
    check_settings([alpha], confidence)
    queries, tally = _read(posteriors, labels, prior, groups, (1.0, alpha))
    return queries.pressure(tally, alpha, confidence)


def calibration(posteriors: ArrayLike, labels: ArrayLike, prior: ArrayLike | None = None) -> Reliability:
    """Expected calibration error, log loss and the points of a reliability plot."""
    queries, tally = _read(posteriors, labels, prior, None, (1.0,))
    return queries.reliability(tally)


def overlap(singles: Iterable[float], joint: float) -> float:
    """How much of the releases' separate vRPI is the same information. Only a diagnostic."""
    return sum(singles) - joint
