"""pyprivface evaluate"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pyprivface.cli.export import BgrOption, MeanOption, SizeOption, StdOption
from pyprivface.cli.gallery import RateOption
from pyprivface.cli.options import JsonOption, ReleaseOption, numbers, show
from pyprivface.errors import InputError, needs_extra

if TYPE_CHECKING:
    from pyprivface.evaluate.run import Evaluation


def evaluate(
    source: Annotated[Path, typer.Argument(help="A pairs file in LFW's format, or a folder of people.")],
    release: ReleaseOption,
    photos: Annotated[
        Path | None, typer.Option(help="The pairs' photos; by default beside the file.")
    ] = None,
    draws: Annotated[int, typer.Option(help="How often to draw the noise afresh.")] = 1,
    backbone: Annotated[str | None, typer.Option(help="Also measure this backbone unprotected.")] = None,
    bgr: BgrOption = False,
    mean: MeanOption = "0",
    std: StdOption = "1",
    size: SizeOption = 112,
    plots: Annotated[Path | None, typer.Option(help="A folder for roc.png and open_set.png.")] = None,
    rate: RateOption = 0.001,
    as_json: JsonOption = False,
) -> None:
    """Measure pair accuracy, TAR at FAR and open-set identification, from raw photos."""
    from pyprivface.evaluate import Pairs, run
    from pyprivface.release import Release

    opened = Release.open(release)
    if source.is_dir() and photos:
        raise InputError("--photos goes with a pairs file. A folder of people needs none.")
    pairs = Pairs.from_folder(source) if source.is_dir() else Pairs.read(source, photos or source.parent)
    model = None
    with needs_extra("export"):  # before the long part
        if backbone:
            from pyprivface.models.backbone import load_backbone
            from pyprivface.models.images import Pixels

            model = load_backbone(backbone, Pixels(bgr=bgr, mean=numbers(mean), std=numbers(std), size=size))
        if plots:
            from pyprivface.evaluate.plots import write_plots

            plots.mkdir(parents=True, exist_ok=True)
    result = run.evaluate(pairs, opened, draws=draws, backbone=model, rate=rate)
    written = write_plots(result, plots) if plots else []
    data = asdict(result, dict_factory=lambda items: {k: v for k, v in items if k != "curve"})
    show(data | {"plots": written}, "\n".join([*_lines(result), *(f"Wrote {p}" for p in written)]), as_json)


def _lines(result: "Evaluation") -> list[str]:
    lines = [
        f"{result.pairs:,} pairs of {result.photos:,} photos; "
        f"{len(result.unusable)} unusable, counted as errors",
        *(f"  {path}: {reason}" for path, reason in result.unusable[:5]),
        f"epsilon_total {result.epsilon_total:,.0f}, epsilon_mean {result.epsilon_mean:.3g}, "
        f"sealed packet {result.sealed_packet_bytes:,} bytes",
    ]
    for label, figures in ("Protected", result.protected), ("Unprotected", result.unprotected):
        if figures:
            each = figures.accuracy_of_each_draw
            spread = f" ({min(each):.2%} to {max(each):.2%} in {len(each)} draws)" if len(each) > 1 else ""
            lines.append(f"{label}: accuracy {figures.accuracy:.2%}{spread}")
            lines += [f"  TAR {tar:.2%} at FAR {far:g}" for far, tar in figures.tar_at_far.items()]
    for found in result.open_set:
        lines.append(
            f"{found.people:,} enrolled: {found.strangers_let_in:.3%} of strangers let in (stated "
            f"{found.stated_rate:.3%}{', extrapolated' * found.extrapolated}), "
            f"{found.members_found:.1%} of members found ("
            f"{found.members_found_in_hindsight:.1%} in hindsight)"
        )
    return lines
