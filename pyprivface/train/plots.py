"""Pictures of profiles: where the budget went, and what the noise leaves of a face."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pyprivface.files import StrPath, write_atomic
from pyprivface.kernels import block_dct
from pyprivface.profile import Profile

CHANNELS = {"Y 0,1": 0, "Y 1,0": 7, "Y 1,1": 8, "Y 2,0": 15, "Y 3,0": 23, "Cr 1,0": 133}


def _on_grid(profile: Profile, values: np.ndarray, fill: float) -> np.ndarray:
    """Values of `profile.shape` to (189,H,W), with `fill` wherever nothing is sent."""
    grid = np.full(profile.layout.shape, fill)
    grid.flat[slice(None) if profile.kept is None else profile.kept] = np.where(profile.span, values, fill)
    return grid


def _panels(labels: list[str], titles: list[str], size: float) -> tuple[Figure, Any]:
    figure = Figure(figsize=(size * len(titles), 0.8 * size * len(labels) + 0.4), layout="constrained")
    rows = figure.subplots(len(labels), len(titles), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for axes, title in zip(rows[0], titles, strict=True):
        axes.set_title(title, fontsize=10)
    for row, label in zip(rows, labels, strict=True):
        row[0].set_ylabel(label, parse_math=False)
    return figure, rows


def _save(figure: Figure, path: StrPath) -> None:
    figure.savefig(image := io.BytesIO(), format="png", dpi=90, bbox_inches="tight")
    write_atomic(path, image.getvalue())


def plot_budget(profiles: Mapping[str, Profile], path: StrPath) -> None:
    """A row for each profile: its epsilon summed by position, and by frequency in each plane."""
    titles = ["Epsilon by position", *(f"{plane} by frequency (DC top left)" for plane in ("Y", "Cb", "Cr"))]
    figure, rows = _panels(list(profiles), titles, 2.8)
    for row, profile in zip(rows, profiles.values(), strict=True):
        epsilons = _on_grid(profile, profile.span * profile.step_epsilon, 0.0)
        planes = np.insert(epsilons.sum((1, 2)).reshape(3, 63), 0, 0, axis=1).reshape(3, 8, 8)
        for axes, values in zip(row, [epsilons.sum(0), *planes], strict=True):
            figure.colorbar(
                axes.imshow(np.ma.masked_equal(values, 0), vmin=0, vmax=values.max() or 1), ax=axes
            )
    _save(figure, path)


def plot_channels(crop: np.ndarray, profiles: Mapping[str, Profile], path: StrPath) -> None:
    """Some channels of a (112,112,3) crop, clean and as each profile sends them. It shows the face."""
    layout = next(iter(profiles.values())).layout
    clean = block_dct(crop[None], layout=layout)[0]
    sent = [_on_grid(p, p.dequantize(p.protect(crop[None]))[0], np.nan) for p in profiles.values()]
    figure, rows = _panels(["no noise", *profiles], list(CHANNELS), 1.9)
    for row, grid in zip(rows, [clean, *sent], strict=True):
        for axes, channel in zip(row, CHANNELS.values(), strict=True):
            reach = np.quantile(abs(np.nan_to_num(grid[channel])), 0.99) or 1
            axes.imshow(grid[channel], cmap="coolwarm", vmin=-reach, vmax=reach)
    _save(figure, path)
