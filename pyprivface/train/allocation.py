"""Where a run starts: the coefficients, their ranges and their first shares of the budget."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyprivface._native import MAX_SPAN, MIN_RANGE
from pyprivface.kernels import Layout
from pyprivface.profile import Profile, budget
from pyprivface.profile.ranges import Statistics
from pyprivface.train.errors import RecipeError, TrainingError
from pyprivface.train.noise import BlockDct
from pyprivface.train.recipe import Budget

# A gradient overstates what large errors cost, since embeddings saturate.
TEMPER = 0.8
# Of dctdp's 2.4 million coefficients. They describe only 37,632 pixel values, mostly by two slopes each.
MAX_CANDIDATES = 120_000


def importance(backbone: Callable[[Tensor], Tensor], batches: Iterable[Tensor]) -> Tensor:
    """(3,64,14,14): how far the unit embedding moves, squared, for one unit of each compact coefficient."""
    dct, total, count = BlockDct(), torch.zeros(1), 0
    for crops in batches:
        embeddings = functional.normalize(backbone(crops.requires_grad_()).float())
        # A random direction for each face measures the whole Jacobian, on average.
        (gradient,) = torch.autograd.grad(embeddings, crops, torch.randn_like(embeddings))
        # A coefficient's gradient is the pixels' under the transpose of the inverse transform.
        metric = torch.linalg.inv(dct.colour.T @ dct.colour)
        gradient = torch.einsum("pc,nchw->nphw", metric, gradient.cpu())
        total, count = total + dct.with_dc(gradient + 128).square().sum(0), count + len(crops)
    return (total + total.flip(3)) / (2 * count)  # encoders also see the mirrored crop


def _distortion(epsilon: np.ndarray) -> np.ndarray:
    """The share of a Laplace-distributed coefficient's variance that the mechanism loses; a fitted curve."""
    return 1 / (1 + (epsilon / 4.1) ** 1.25)


def _best_radius(epsilon: np.ndarray) -> np.ndarray:
    """The half range at which it loses least, in standard deviations; a fitted curve."""
    return np.clip(0.55 * epsilon**0.42, 0.5, 4)


def _by_importance(worth: np.ndarray, epsilon_total: float) -> np.ndarray:
    """Spans that give each grid step to the coefficient whose weighted distortion it lowers most."""
    step = max(
        min(epsilon_total / len(worth) / 2, budget.COARSEST_STEP), epsilon_total / len(worth) / MAX_SPAN
    )
    gains = np.minimum.accumulate(-np.diff(_distortion(step * np.arange(MAX_SPAN + 1))))
    best = np.argsort(-np.outer(worth**TEMPER, gains), axis=None, kind="stable")[
        : round(epsilon_total / step)
    ]
    return np.bincount(best // MAX_SPAN, minlength=len(worth))


def _on_head() -> np.ndarray:
    """For each compact coefficient, whether its block shows an aligned head. A decoder draws shading from
    the others, and a backbone little."""
    rows, columns = np.mgrid[:14, :14]
    blocks = np.hypot((columns - 6.5) / 7, (rows - 7) / 8) <= 0.94
    return np.resize(blocks, Layout.COMPACT.size)


def inherited_profile(source: str, settings: Budget) -> Profile:
    """Another profile's coefficients, ranges and shares, at this budget."""
    other = Profile.load(source)
    if other.layout != settings.layout:
        raise RecipeError(f'budget.profile: {source} has another layout. Set layout = "{other.layout}".')
    total = settings.epsilon_total or (settings.epsilon_mean or 0) * other.span.size
    span = np.rint(other.span * (total / other.epsilon_total))  # so a step costs what it did
    if not 1 <= span.max() <= MAX_SPAN:
        raise RecipeError(
            f"budget.profile: {source} has an epsilon_total of {other.epsilon_total:,.0f}, too far from this "
            "one. Name a closer profile, or none."
        )
    stretch = _best_radius(span * other.step_epsilon) / _best_radius(other.span * other.step_epsilon)
    growth = (other.high - other.low) / 2 * (stretch - 1)
    low, high = other.low - growth, other.high + growth
    return replace(
        other, low=low, high=high, span=span.astype(np.uint8), epsilon_total=total, stem=None, card={}
    )


def starting_profile(batches: Iterable[np.ndarray], settings: Budget, weights: Tensor | None) -> Profile:
    """From one pass over (N,112,112,3) crops. `weights`, if given, come from `importance`."""
    layout = Layout(settings.layout)
    statistics = Statistics(batches, layout)
    worth, kept = statistics.variance, None
    if layout.selects:
        worth = worth if weights is None else worth * weights[:, 1:].flatten().numpy()
        allowed = np.flatnonzero(_on_head() | (settings.region == "crop"))
        kept = np.sort(allowed[np.argsort(-worth[allowed], kind="stable")[: settings.keep or 2500]])
    sent = slice(None) if kept is None else kept
    low, high = (
        ends[sent] for ends in statistics.ranges(settings.quantile if settings.range == "quantile" else None)
    )
    varies = high - low > 4 * MIN_RANGE
    if not varies.any():
        raise TrainingError("These photos are all alike, so no coefficient has a range. Use different faces.")
    total = settings.epsilon_total or (settings.epsilon_mean or 0) * len(low)
    span = budget.spans(varies, total)
    if settings.start == "importance":
        worth = worth[sent]
        candidates = np.sort(np.argsort(-worth, kind="stable")[:MAX_CANDIDATES])
        span = np.zeros(len(worth), np.intp)
        span[candidates] = _by_importance(worth[candidates], total)
        span *= varies
    if settings.range == "learned":
        radius = np.sqrt(statistics.variance[sent]) * _best_radius(span * (total / span.sum()))
        radius = radius.clip(min=2 * MIN_RANGE) * varies
        low, high = statistics.mean[sent] - radius, statistics.mean[sent] + radius
    if kept is not None:
        kept, low, high, span = kept[span > 0], low[span > 0], high[span > 0], span[span > 0]
    return Profile(layout=layout, kept=kept, low=low, high=high, span=span, epsilon_total=total)
