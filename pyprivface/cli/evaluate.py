"""pyprivface evaluate"""

from dataclasses import asdict
from itertools import zip_longest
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
    gallery_sizes: Annotated[
        str, typer.Option(help="People to enrol, as in 300,1000. Default: 10, 100, ...")
    ] = "",
    photos_each: Annotated[str, typer.Option(help="Photos to enrol each by, as in 1,3.")] = "1",
    leave_out: Annotated[
        Path | None, typer.Option(help="A file of folder names, one a line, to keep out of the galleries.")
    ] = None,
    plots: Annotated[Path | None, typer.Option(help="A folder for roc.png and open_set.png.")] = None,
    rate: RateOption = 0.001,
    as_json: JsonOption = False,
) -> None:
    """Measure pair accuracy, TAR at FAR and open-set identification, from raw photos."""
    from pyprivface.evaluate import Pairs, run
    from pyprivface.evaluate.pairs import read_names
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
    result = run.evaluate(
        pairs,
        opened,
        draws=draws,
        backbone=model,
        rate=rate,
        sizes=_counts(gallery_sizes),
        photos_each=_counts(photos_each),
        leave_out=read_names(leave_out) if leave_out else (),
    )
    written = write_plots(result, plots) if plots else []
    data = asdict(result, dict_factory=lambda items: {k: v for k, v in items if k != "curve"})
    show(data | {"plots": written}, "\n".join([*_lines(result), *(f"Wrote {p}" for p in written)]), as_json)


def _counts(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    if not all(word.isdecimal() and len(word) < 10 and word[0] != "0" for word in words):
        raise InputError(f"{text!r:.60} is not a list of whole numbers above 0. Write it as in 300,1000.")
    return [int(word) for word in words]


def _lines(result: Evaluation) -> list[str]:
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
    for found, plain in zip_longest(result.open_set, result.unprotected_open_set):
        lines.append(
            f"{found.people:,} enrolled by {found.photos}: {found.members_found:.1%} of members found "
            f"({found.members_found_in_hindsight:.1%} in hindsight), {found.strangers_let_in:.3%} of "
            f"strangers let in (stated {found.stated_rate:.3%}{', extrapolated' * found.extrapolated})"
        )
        if plain:
            lines.append(
                f"  unprotected: {plain.members_found:.1%} found ({plain.members_found_in_hindsight:.1%} in "
                f"hindsight), {plain.strangers_let_in:.3%} let in"
            )
    return lines
