"""The curves of an evaluation, as PNG files."""

import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pyprivface.evaluate.run import Evaluation
from pyprivface.files import write_atomic


def write_plots(evaluation: Evaluation, folder: Path) -> list[Path]:
    pairs = _axes("1:1", "False accept rate", "True accept rate")
    for label, figures in ("protected", evaluation.protected), ("unprotected", evaluation.unprotected):
        if figures:
            pairs.step(*figures.curve, where="post", label=f"{label}: accuracy {figures.accuracy:.2%}")

    searches = _axes("1:N, with a dot at the release's threshold", "Strangers let in", "Members found")
    for result in evaluation.open_set:
        (line,) = searches.step(
            *result.curve, where="post", label=f"{result.people:,} people by {result.photos}"
        )
        searches.plot(
            max(result.strangers_let_in, 1e-4),
            result.members_found,
            "o",
            color=line.get_color(),
            clip_on=False,
        )
        searches.axvline(result.stated_rate, color="grey", linestyle=":")

    paths = [folder / "roc.png", folder / "open_set.png"]
    for axes, path in zip((pairs, searches), paths, strict=True):
        axes.legend(loc="lower right")
        image = io.BytesIO()
        axes.figure.savefig(image, format="png", dpi=120)
        write_atomic(path, image.getvalue())
    return paths


def _axes(title: str, x: str, y: str) -> Any:
    axes = Figure(figsize=(6, 4), layout="constrained").subplots()
    axes.set(title=title, xlabel=x, ylabel=y, xscale="log", xlim=(1e-4, 1), ylim=(0, 1.01))
    axes.grid(alpha=0.3)
    return axes
