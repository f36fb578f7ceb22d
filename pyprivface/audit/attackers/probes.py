"""Attackers that train a classifier on the frozen features of the gallery: A1 and A3."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pyprivface.audit.attackers.evidence import Evidence, Features
from pyprivface.audit.pressure.measurement import Scores, best_on_validation
from pyprivface.audit.pressure.metrics import LOG_FLOOR
from pyprivface.audit.split import Split

_SHRINKAGES = (0.1, 0.3, 1.0, 3.0, 30.0)
_HIDDEN = 512
_BATCH = 128
_EPOCHS, _MIN_STEPS, _MAX_STEPS = 20, 120, 2000


def _best(train: Callable[[Features, Split], Iterable[Scores]], evidence: Evidence) -> Scores:
    candidates = (scores for x in evidence.components for scores in train(x, evidence.split))
    return best_on_validation(candidates, evidence.split)


def linear_probe(evidence: Evidence) -> Scores:
    """A1: linear discriminant analysis, its shrinkage chosen on validation."""
    return _best(discriminants, evidence)


def mlp_probe(evidence: Evidence) -> Scores:
    """A3: one hidden ReLU layer, trained by Adam on noised inputs; validation picks the checkpoint."""
    return _best(_checkpoints, evidence)


def discriminants(x: Features, split: Split) -> Iterator[Scores]:
    """Linear classifiers of the gallery's rows, for validation to choose from."""
    labels = split.labels[split.gallery]
    means = np.zeros((split.people, x.shape[1]), np.float32)
    np.add.at(means, labels, x[split.gallery])
    means /= np.bincount(labels)[:, None]
    residuals = x[split.gallery] - means[labels]
    within = residuals.T @ residuals / len(labels)
    sphere = np.eye(len(within), dtype=np.float32) * (within.diagonal().mean() + np.float32(1e-6))

    def classifier(shrinkage: float, equal_lengths: bool) -> Scores:
        weights = np.linalg.solve(within + shrinkage * sphere, means.T)
        squares = np.einsum("ij,ji->i", means, weights)
        if equal_lengths:  # a mean of few photos is too long, which the usual bias punishes
            weights, squares = weights / np.sqrt(squares + 1e-12), squares * 0
        return lambda photos: x[photos] @ weights - squares / 2

    return (classifier(s, equal) for s in _SHRINKAGES for equal in (False, True))


def _checkpoints(x: Features, split: Split) -> Iterator[Scores]:
    x = np.hstack([x, np.full((len(x), 1), 0.1, np.float32)])  # the bias
    rng = np.random.default_rng(0)
    layers = [
        rng.standard_normal((x.shape[1], _HIDDEN), np.float32),
        np.zeros((_HIDDEN, split.people), np.float32),
    ]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    chance = 1 / np.bincount(split.labels[split.gallery])[split.labels[split.gallery]]
    steps = int(np.clip(_EPOCHS * len(chance) // _BATCH, _MIN_STEPS, _MAX_STEPS))
    batches = rng.choice(split.gallery, (steps, _BATCH), p=chance / chance.sum())

    def checkpoint() -> Scores:
        first, second = (layer.copy() for layer in layers)
        return lambda photos: np.maximum(x[photos] @ first, 0) @ second

    for step, batch in enumerate(batches, 1):
        inputs = x[batch] + rng.standard_normal((_BATCH, x.shape[1]), np.float32) * x.shape[1] ** -0.5
        hidden = np.maximum(inputs @ layers[0], 0)
        error = hidden @ layers[1]
        error = np.exp((error - error.max(1, keepdims=True)).clip(LOG_FLOOR / 4, 0))
        error /= error.sum(1, keepdims=True)
        error[np.arange(_BATCH), split.labels[batch]] -= 1
        gradients = inputs.T @ (error @ layers[1].T * (hidden > 0)), hidden.T @ error
        rate = (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * (1 - step / (steps + 1))
        for layer, (mean, square), gradient, size in zip(
            layers, moments, gradients, (0.02, 0.004), strict=True
        ):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            layer -= rate * size * mean / (np.sqrt(square) + 1e-8)
        if step in (steps // 4, steps // 2, steps):
            yield checkpoint()
