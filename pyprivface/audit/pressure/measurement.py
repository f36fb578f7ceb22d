"""Turn an attacker's scores into posteriors on validation photos, and measure it on the queries."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyprivface.audit.errors import AuditError
from pyprivface.audit.pressure.metrics import (
    LOG_FLOOR,
    ORDERS,
    Floats,
    Pressure,
    Queries,
    Reliability,
    Tally,
    cache_blocks,
    check_settings,
    checked_prior,
)
from pyprivface.audit.split import Indices, Split
from pyprivface.batches import batch_count, spread_evenly
from pyprivface.errors import needs_extra
from pyprivface.kernels import thread_count

Scores = Callable[[Indices], Floats]
"""Photo numbers (n,) to (n, people): higher is likelier, on any scale. Called from several threads."""

_SHARPENINGS = (*(2 ** (step / 2) for step in range(-4, 7)), math.inf)
_VALIDATION_SCORES = 4_000_000  # enough to choose a few settings, however many people there are
_QUERY_SCORES = 2_500_000


@dataclass(frozen=True)
class Measurement:
    pressures: list[Pressure]  # one for each order
    calibration: Reliability
    temperature: float

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        pressures = [Pressure(**pressure) for pressure in stored["pressures"]]
        return cls(pressures, Reliability(**stored["calibration"]), stored["temperature"])

    def at(self, alpha: float) -> Pressure:
        return next(pressure for pressure in self.pressures if pressure.alpha == alpha)


def validation_photos(split: Split) -> Indices:
    """The validation photos, evenly thinned where there are more than needed."""
    wanted = max(_VALIDATION_SCORES // split.people, 500)
    return spread_evenly(split.validation, at_most=wanted)


def _logits(scores: Floats, temperature: float, prior: Floats) -> Floats:
    logits = scores * (1 / temperature)
    if np.ptp(prior):
        with np.errstate(divide="ignore"):
            logits += np.log(prior).astype(logits.dtype)
    return logits


def fit_temperature(scores: Floats, queries: Queries) -> float:
    """The temperature of least log loss: bisection on the slope, as the loss is convex in 1/T.

    Labels are smoothed as Platt does, so that a flawless validation set gives a finite answer.
    """
    doubt = 1 / (len(scores) + 2)
    truth = scores[np.arange(len(scores)), queries.labels]
    target = queries.mean((1 - doubt) * truth + doubt * (scores @ queries.prior.astype(truth.dtype)))
    spread = math.log(float(scores.std(1).mean()) or 1.0)
    low, high = spread - 7, spread + 7
    expected = np.empty(len(scores))
    for _ in range(13):
        middle = (low + high) / 2
        for block in cache_blocks(*scores.shape):
            q = _logits(scores[block], math.exp(middle), queries.prior)
            q -= q.max(1, keepdims=True)
            np.exp(q.clip(LOG_FLOOR / 2, 0, out=q), out=q)
            expected[block] = np.einsum("ij,ij->i", q, scores[block]) / np.einsum("ij->i", q)
        low, high = (middle, high) if queries.mean(expected) > target else (low, middle)
    return math.exp((low + high) / 2)


def validation_loss(scores: Floats, split: Split) -> float:
    """Log loss of the scores of `validation_photos`, at their best temperature."""
    queries = Queries(split.labels[validation_photos(split)], checked_prior(None, split.people))
    tally = Tally.of(scores * (1 / fit_temperature(scores, queries)), queries.labels, [1.0])
    return queries.mean(tally.log_sums[1] - tally.truth)


def best_on_validation(candidates: Iterable[Scores], split: Split) -> Scores:
    photos = validation_photos(split)
    return min(candidates, key=lambda scores: validation_loss(scores(photos), split))


def _scored(scores: Scores, photos: Indices, people: int) -> Floats:
    values = np.asarray(scores(photos))
    if values.shape != (len(photos), people) or not np.isfinite(values).all():
        raise AuditError(f"An attacker must give each photo {people} finite scores, one a person.")
    return values.astype(np.result_type(values, np.float32), copy=False)


def held_out(split: Split, prior: ArrayLike | None = None) -> Queries:
    shares = checked_prior(prior, split.people)
    return Queries(split.labels[split.query], shares, split.groups[split.query])


def tally_queries(
    scores: Scores, split: Split, temperature: float, prior: Floats, scales: Sequence[float]
) -> Tally:
    """Stream the queries through the attacker: their posteriors never exist all at once."""
    with needs_extra("export"):
        from threadpoolctl import threadpool_limits

    def tally(photos: Indices) -> Tally:
        logits = _logits(_scored(scores, photos, split.people), temperature, prior)
        return Tally.of(logits, split.labels[photos], scales)

    parts = np.array_split(split.query, batch_count(len(split.query) * split.people, _QUERY_SCORES))
    if len(parts) == 1:
        return tally(split.query)
    # Half of the work is elementwise, which only our own threads can spread over the cores.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(thread_count(), 8)) as pool:
        return Tally.join(list(pool.map(tally, parts)))


def measure(
    scores: Scores,
    split: Split,
    *,
    orders: Sequence[float] = ORDERS,
    prior: ArrayLike | None = None,
    confidence: float = 0.95,
    temperature: float | None = None,
) -> Measurement:
    """The pressure of softmax(scores / temperature + log prior) at each order.

    The temperature, unless given, is fitted on validation photos. So is, for each order, the
    further sharpening that gives the best lower bound, with the one-hot guess as a candidate.
    """
    check_settings(orders, confidence)
    queries = held_out(split, prior)
    photos = validation_photos(split)
    validation = Queries(split.labels[photos], queries.prior)
    if not (queries.weights.any() and validation.weights.any()):
        raise AuditError("The prior gives no weight to anyone with query or validation photos.")
    rehearsal = _scored(scores, photos, split.people)
    temperature = temperature or fit_temperature(rehearsal, validation)
    trial = Tally.of(
        _logits(rehearsal, temperature, queries.prior),
        validation.labels,
        [alpha * factor for alpha in orders for factor in _SHARPENINGS[:-1]],
    )
    chosen = {
        alpha: max((validation.mean(trial.hoelder_terms(alpha, s)), s) for s in _SHARPENINGS)[1]
        for alpha in orders
    }
    scales = [1.0, *orders, *(alpha * s for alpha, s in chosen.items() if s < math.inf)]
    tally = tally_queries(scores, split, temperature, queries.prior, scales)
    pressures = [queries.pressure(tally, alpha, confidence, chosen[alpha]) for alpha in orders]
    return Measurement(pressures, queries.reliability(tally), temperature)
