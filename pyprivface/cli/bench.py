"""pyprivface bench"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyprivface.cli.options import JsonOption, show
from pyprivface.errors import InputError

if TYPE_CHECKING:
    from pyprivface.bench import KernelRow, StageRow

KERNEL_LINE = "{:8}{:7}{:>6}{:>8}  {:17}{:>12}{:>12}{:>12}{:>8}{:>10}"
KERNEL_HEADER = KERNEL_LINE.format(
    "layout", "device", "batch", "threads", "", "p50 us", "p99 us", "faces/s", "x ours", "GPU us"
)
STAGE_LINE = "{:22}{:>10}{:>10}"


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _counts(text: str) -> list[int]:
    if not all(word.isdecimal() for word in _words(text)):
        raise InputError(f"{text!r} is not a list of whole numbers. Write it as 1,4,256.")
    return [int(word) for word in _words(text)]


def _load_crops(path: Path) -> Any:
    import numpy as np

    try:
        return np.load(path)
    except ValueError, EOFError:
        raise InputError(f"{path} is not an array of crops. Write one with numpy.save.") from None


def _kernel_line(row: KernelRow) -> str:
    p50, p99, gpu = ("" if us is None else f"{us:,.1f}" for us in (row.p50_us, row.p99_us, row.device_us))
    setting = row.layout, row.device, row.batch, row.threads, row.name
    return KERNEL_LINE.format(*setting, p50, p99, f"{row.faces_per_s:,.0f}", f"{row.times_ours:.2f}", gpu)


def _stage_line(row: StageRow) -> str:
    return STAGE_LINE.format(row.stage, f"{row.p50_us / 1e3:.3f}", f"{row.p99_us / 1e3:.3f}")


def bench(
    release: Annotated[
        Path | None, typer.Option(help="Also time each stage from photo to match with this release.")
    ] = None,
    photo: Annotated[Path | None, typer.Option(help="For the stages. Default: a drawn face.")] = None,
    layouts: Annotated[str, typer.Option(help="compact,dctdp. Default: both, or the release's.")] = "",
    targets: Annotated[str, typer.Option(help="Such as avx2,baseline. Default: all that run.")] = "",
    devices: Annotated[
        str, typer.Option(help="cpu,cuda:N. Default: all that run. The stages encode on the first.")
    ] = "",
    batches: Annotated[str, typer.Option(help="Faces in a call. Default: 1, and 256 for compact.")] = "",
    threads: Annotated[str, typer.Option(help="For the kernel, such as 1,4. Default: one, and all.")] = "",
    profile: Annotated[
        str | None, typer.Option(help="A name or a file. Default: the release's, or balanced.")
    ] = None,
    crops: Annotated[Path | None, typer.Option(help="An .npy file of crops. Default: drawn ones.")] = None,
    seconds: Annotated[float, typer.Option(help="To spend on each row.")] = 0.1,
    peers: Annotated[bool, typer.Option(help="Time JPEG, SciPy and PyTorch too, where installed.")] = True,
    compiled: Annotated[bool, typer.Option("--compiled", help="Add torch.compile, slow to start.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the result in this file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Time the kernel on this machine and, with --release, each stage from photo to match."""
    from pyprivface.bench import Sweep, time_kernel, time_stages
    from pyprivface.bench import plot as plotting
    from pyprivface.release import Release

    if photo and not release:
        raise InputError("A photo is timed through a release's stages. Pass --release too.")
    if plot:
        plotting.check_plot(plot)
    opened = Release.open(release) if release else None
    sweep = Sweep(
        layouts=_words(layouts) or ([opened.profile.layout] if opened else []),
        targets=_words(targets),
        devices=_words(devices),
        batches=_counts(batches),
        threads=_counts(threads),
        profile=profile or (opened.profile if opened else "balanced"),
        seconds=seconds,
        peers=peers,
        compiled=compiled,
    )
    stages = []
    if opened:
        device = sweep.devices[0] if sweep.devices else "cpu"
        stages = time_stages(opened, photo.read_bytes() if photo else None, device=device, seconds=seconds)
    kernel: list[KernelRow] = []
    for row in time_kernel(sweep, _load_crops(crops) if crops else None):
        if not as_json:
            typer.echo(_kernel_line(row) if kernel else f"{KERNEL_HEADER}\n{_kernel_line(row)}")
        kernel.append(row)
    if stages or as_json:
        data = {"kernel": [asdict(row) for row in kernel], "stages": [asdict(row) for row in stages]}
        lines = "", STAGE_LINE.format("stage", "p50 ms", "p99 ms"), *map(_stage_line, stages)
        show(data, "\n".join(lines), as_json)
    if plot:
        plotting.plot(kernel, stages, plot)
