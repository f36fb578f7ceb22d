"""A picture of the benchmark's rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyprivface.bench.kernel import KernelRow
from pyprivface.bench.stages import StageRow
from pyprivface.errors import InputError, needs_extra


def check_plot(path: Path) -> None:
    """Fail before anything is measured."""
    with needs_extra("export"):
        from matplotlib.backend_bases import FigureCanvasBase
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"{path} names no picture format. End it in .png, .svg or .pdf.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist. Create it, or plot to another.")


def _draw_kernel(axes: Any, rows: Sequence[KernelRow]) -> None:
    threads = min(row.threads for row in rows)
    for name in dict.fromkeys(row.name for row in rows):
        line = [row for row in rows if (row.name, row.threads) == (name, threads)]
        style = "o-" if name.startswith("ours") else "s--"
        axes.loglog([row.batch for row in line], [row.p50_us / row.batch for row in line], style, label=name)
    title = f"{rows[0].layout}, {rows[0].device}, {threads} thread(s)"
    axes.set(title=title, xlabel="faces in a batch", ylabel="microseconds a face")
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def _draw_stages(axes: Any, rows: Sequence[StageRow]) -> None:
    axes.barh([row.stage for row in rows], [row.p50_us / 1e3 for row in rows])
    axes.invert_yaxis()
    axes.set(title="from photo to match", xlabel="milliseconds")


def plot(kernel: Sequence[KernelRow], stages: Sequence[StageRow], path: Path) -> None:
    """A panel for each layout and device, and one for the stages."""
    from matplotlib.figure import Figure

    settings = list(dict.fromkeys((row.layout, row.device) for row in kernel))
    count = len(settings) + bool(stages)
    figure = Figure((5.5 * count, 4.5), layout="constrained")
    panels = figure.subplots(1, count, squeeze=False)[0]
    for setting, axes in zip(settings, panels, strict=False):
        _draw_kernel(axes, [row for row in kernel if (row.layout, row.device) == setting])
    if stages:
        _draw_stages(panels[-1], stages)
    figure.savefig(path, dpi=100)
