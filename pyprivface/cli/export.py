"""pyprivface export"""

from pathlib import Path
from typing import Annotated

import typer

from pyprivface.cli.audit import (
    DeepOption,
    DeploymentOption,
    LedgerKeyOption,
    LedgerOption,
    MaxVrpiOption,
    PicturesOption,
    TrainedOnOption,
    audit_options,
)
from pyprivface.cli.options import JsonOption, numbers, show

MODEL = "a hub id (OWNER/NAME or OWNER/NAME:FILE) or a file"
FEW_PEOPLE = "With under 100 people the thresholds err on the strict side. More people miss fewer members."
BgrOption = Annotated[bool, typer.Option("--bgr", help="The backbone takes BGR.")]
MeanOption = Annotated[
    str, typer.Option(help="The backbone takes (pixel - mean) / std; one number or three.")
]
StdOption = Annotated[str, typer.Option(help="Pixels run from 0 to 255.")]
SizeOption = Annotated[int, typer.Option(help="The backbone's input size, if its graph leaves that open.")]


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
    bgr: BgrOption = False,
    mean: MeanOption = "0",
    std: StdOption = "1",
    size: SizeOption = 112,
    mirror: Annotated[bool, typer.Option(help="Average over the mirrored crop.")] = True,
    precision: Annotated[str, typer.Option(help="fp32, fp16 or int8.")] = "fp32",
    client_only: Annotated[bool, typer.Option("--client-only", help="Leave the encoder out.")] = False,
    succeeds: Annotated[
        list[Path] | None, typer.Option(help="An earlier release, whose gallery and clients this one takes.")
    ] = None,
    ledger: LedgerOption = None,
    key: LedgerKeyOption = None,
    max_vrpi: MaxVrpiOption = None,
    deployment: DeploymentOption = None,
    pictures: PicturesOption = None,
    deep: DeepOption = False,
    trained_on: TrainedOnOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join a profile and a backbone into an audited release."""
    from pyprivface import samples as kit
    from pyprivface.export import Pixels, export_release
    from pyprivface.models import hub

    exported = export_release(
        out,
        faces=faces,
        profile=profile,
        backbone=backbone or (kit.backbone() if samples else hub.BACKBONE),
        detector=detector or (kit.detector() if samples else hub.DETECTOR),
        pixels=Pixels(bgr=bgr, mean=numbers(mean), std=numbers(std), size=size),
        mirror=mirror,
        precision=precision,
        client_only=client_only,
        succeeds=succeeds or (),
        pictures=pictures,
        deployment=deployment,
        **audit_options(ledger, key, max_vrpi, deep, trained_on),
    )
    for path, reason in exported.skipped:
        typer.echo(f"Skipped {path}: {reason}", err=True)
    used = exported.release.manifest["calibration"]
    lines = [
        f"Wrote {out} from {used['photos']} photos of {used['people']} people (equal error rate "
        f"{used['equal_error_rate']:.1%}).",
        f"Size: {exported.size_bytes / 1e6:.1f} MB. Latency: {exported.encode_ms:.1f} ms to encode a face in "
        f"{precision} on this machine.",
        *[FEW_PEOPLE] * (used["people"] < 100 and not client_only),
        *exported.takeover,
        exported.audit["verdict"],
        f"Digest, for clients to pin with --release-digest: {exported.release.digest}",
        f"Report: {out / 'audit.html'}",
    ]
    data = {"release": out, "calibration": used, "audit": exported.audit, "skipped": exported.skipped}
    data |= {"size_bytes": exported.size_bytes, "encode_ms": exported.encode_ms}
    show(data | {"digest": exported.release.digest}, "\n".join(lines), as_json)
