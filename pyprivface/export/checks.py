"""What an encoder must pass before it is released."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError, ModelError

Encode = Callable[[NDArray[np.int8]], NDArray[np.float32]]

# How far a written graph may stray from its source, as a share of the distance between two faces.
TOLERANCE = {"fp32": 0.002, "fp16": 0.05, "int8": 0.5}
MAX_EQUAL_ERROR = 0.25


def require_pairs(labels: NDArray[np.int64]) -> None:
    if np.count_nonzero(np.bincount(labels) > 1) < 2:
        raise InputError(
            "Export needs at least two people with two usable photos each. Thresholds and audit are only as "
            "good as the folder: give it hundreds of people, with four photos or more each."
        )


def require_faithful(written: Encode, source: Encode, values: NDArray[np.int8], precision: str) -> None:
    """`values` holds seven faces, run as one batch and, the last of them, alone."""
    expected = source(values)
    spread = np.linalg.norm(expected - np.roll(expected, 1, axis=0), axis=1).mean()
    for rows in (slice(-1, None), slice(None)):
        error = np.linalg.norm(written(values[rows]) - expected[rows], axis=1).max()
        if not error <= TOLERANCE[precision] * spread + 1e-5:
            raise ModelError(
                f"The {precision} graph differs from its source by {error:.2g}, where two faces differ by "
                f"{spread:.2g}. Export at a higher precision, or check that the backbone is deterministic."
            )


def require_distinct(vectors: NDArray[np.float32], labels: NDArray[np.int64]) -> float:
    """-> the equal error rate on a sample of pairs."""
    order = np.argsort(labels, kind="stable")
    others = np.random.default_rng(0).integers(len(order), size=(20, len(order)))
    pairs = [(order[:-gap], order[gap:]) for gap in (1, 2, 3)] + [(order, row) for row in others]
    scores = np.concatenate([np.einsum("nd,nd->n", vectors[a], vectors[b])[a != b] for a, b in pairs])
    same = np.concatenate([(labels[a] == labels[b])[a != b] for a, b in pairs])
    genuine, impostor = np.sort(scores[same]), np.sort(scores[~same])
    missed = np.searchsorted(genuine, genuine) / len(genuine)
    let_in = 1 - np.searchsorted(impostor, genuine) / len(impostor)
    equal_error = float(np.maximum(missed, let_in).min())
    if not equal_error <= MAX_EQUAL_ERROR:
        raise ModelError(
            f"This encoder cannot tell your people apart: its equal error rate is {equal_error:.0%}, and "
            f"{MAX_EQUAL_ERROR:.0%} is the most allowed. Check the backbone's input (--bgr, --mean, --std), "
            "the profile's budget, and that each subfolder holds one person."
        )
    return equal_error
