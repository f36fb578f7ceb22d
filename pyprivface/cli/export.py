"""pyprivface export"""

from pathlib import Path
from typing import Annotated, Any

import typer

from pyprivface.cli.options import JsonOption, show
from pyprivface.errors import InputError

MODEL = "a hub id (OWNER/NAME or OWNER/NAME:FILE) or a file"


def _numbers(text: str) -> Any:
    try:
        return tuple(float(part) for part in text.split(",")) if "," in text else float(text)
    except ValueError:
        raise InputError(f"{text!r} is not one number, or three with commas between them.") from None


def export(
    faces: Annotated[
        Path, typer.Option(help="Labelled photos, FOLDER/NAME/photo.jpg, for thresholds and audit.")
    ],
    out: Annotated[Path, typer.Option("--out", "--release", help="The new release's folder.")],
    profile: Annotated[str, typer.Option(help="strict, balanced, accurate or a file.")] = "balanced",
    backbone: Annotated[str | None, typer.Option(help=f"ONNX or dlib .dat: {MODEL}. Default: SFace.")] = None,
    detector: Annotated[str | None, typer.Option(help=f"YuNet: {MODEL}. Default: from the hub.")] = None,
    samples: Annotated[
        bool, typer.Option("--samples", help="Default to the demo's models, offline.")
    ] = False,
    bgr: Annotated[bool, typer.Option("--bgr", help="The backbone takes BGR.")] = False,
    mean: Annotated[
        str, typer.Option(help="The backbone takes (pixel - mean) / std; one number or three.")
    ] = "0",
    std: Annotated[str, typer.Option(help="Pixels run from 0 to 255.")] = "1",
    size: Annotated[
        int, typer.Option(help="The backbone's input size, if its graph leaves that open.")
    ] = 112,
    mirror: Annotated[bool, typer.Option(help="Average over the mirrored crop.")] = True,
    precision: Annotated[str, typer.Option(help="fp32, fp16 or int8.")] = "fp32",
    client_only: Annotated[bool, typer.Option("--client-only", help="Leave the encoder out.")] = False,
    ledger: Annotated[
        Path | None, typer.Option(envvar="PYPRIVFACE_LEDGER", help="The ledger to record in.")
    ] = None,
    key: Annotated[Path | None, typer.Option(help="The key that encrypts the ledger.")] = None,
    max_vrpi: Annotated[
        float | None, typer.Option(help="Write no release above this pressure, in nats.")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option(help="Also write pictures of rebuilt faces to this file.")
    ] = None,
    deep: Annotated[
        bool, typer.Option("--deep", help="Also run the attacks that train with PyTorch.")
    ] = False,
    trained_on: Annotated[
        Path | None, typer.Option(help="The training folder, for the membership test.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Join a profile and a backbone into an audited release."""
    from pyprivface import samples as kit
    from pyprivface.export import Pixels, export_release, hub
    from pyprivface.keys import Key
    from pyprivface.people import list_photos

    exported = export_release(
        out,
        faces=faces,
        profile=profile,
        backbone=backbone or (kit.backbone() if samples else hub.BACKBONE),
        detector=detector or (kit.detector() if samples else hub.DETECTOR),
        pixels=Pixels(bgr=bgr, mean=_numbers(mean), std=_numbers(std), size=size),
        mirror=mirror,
        precision=precision,
        client_only=client_only,
        ledger=ledger,
        key=Key.load(key) if key else None,
        max_vrpi=max_vrpi,
        pictures=pictures,
        deep=deep,
        trained_on=trained_on and {name for name, _ in list_photos(trained_on)},
    )
    for path, reason in exported.skipped:
        typer.echo(f"Skipped {path}: {reason}", err=True)
    used = exported.release.manifest["calibration"]
    show(
        {"release": out, "calibration": used, "audit": exported.audit, "skipped": exported.skipped},
        f"Wrote {out} from {used['photos']} photos of {used['people']} people (equal error rate "
        f"{used['equal_error_rate']:.1%}).\n{exported.audit['verdict']}\nReport: {out / 'audit.html'}",
        as_json,
    )


def register(app: typer.Typer) -> None:
    app.command()(export)
