"""pyprivface train"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pyprivface import progress
from pyprivface.cli.options import JsonOption, show


def train(
    recipe: Annotated[Path, typer.Argument(help="A TOML file.")],
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: runs/NAME.")] = None,
    data: Annotated[
        Path | None, typer.Option(help="Where the recipe's paths start. Default: its folder.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", help="Change a value, as in optimizer.steps=10. KEY= removes one."),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="Encrypts crops, names and checkpoint. Default: your own key.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Learn a profile and an encoder. The same command goes on with a run that was stopped."""
    from pyprivface import Key
    from pyprivface import train as training

    loaded = training.Recipe.load(recipe, root=data, changes=changes or ())
    secret = Key.load(key) if key else None
    trained = training.train(loaded, out or Path("runs", loaded.name), key=secret, report=progress.note)
    if trained is None:  # not rank 0
        return
    command = ["pyprivface", "export", "--profile", str(trained.profile)]
    command += ["--faces", "FOLDER", "--out", "RELEASE", *loaded.export_options(trained.backbone)]
    lines = [f"Wrote {path}" for path in (trained.profile, trained.backbone, *trained.plots) if path]
    if spent := trained.card.get("dp_sgd"):
        lines.append(
            f"DP-SGD: epsilon {spent['epsilon']:.3f}, delta {spent['delta']:g}, for each {spent['unit']}."
        )
    show(asdict(trained), "\n".join([*lines, f"Next: {shlex.join(command)}"]), as_json)
