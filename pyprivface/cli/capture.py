"""pyprivface protect, pyprivface encode"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from pyprivface.cli.options import (
    ChallengeOption,
    DeviceOption,
    DigestOption,
    FaceChoice,
    FaceOption,
    JsonOption,
    KeyOption,
    PersonalKeyOption,
    ReleaseOption,
    each_item,
    files_in,
    show,
)
from pyprivface.errors import InputError
from pyprivface.files import write_atomic

Inputs = Annotated[list[Path], typer.Argument(help="Files, or folders of them.", show_default=False)]
OutOption = Annotated[
    Path | None, typer.Option("--out", help="A folder or, for one input, a file. Default: beside each input.")
]
Sealed = tuple[list[bytes], list[Any]]  # what one file gave, and the faces seen in it
PACKET, SIGNATURE = ".packet", ".signature"


def _targets(inputs: list[Path], out: Path | None, suffix: str) -> dict[Path, Path]:
    """Each input file and its output. Below `out`, files keep their folders, so names cannot clash."""
    found = files_in(inputs, skip=(suffix, SIGNATURE))
    if out and out.suffix and not out.is_dir() and found == inputs[:1]:
        if out.exists() and out.suffix != suffix:
            raise InputError(f"{out} exists and is not a {suffix} file. Choose another --out.")
        return {found[0]: out}
    if out is None:
        return {file: file.with_name(file.name + suffix) for file in found}
    root = os.path.commonpath([os.path.abspath(p if p.is_dir() else p.parent) for p in inputs])  # noqa: PTH100
    return {file: out / (os.path.relpath(file, root) + suffix) for file in found}


def _write_each(targets: dict[Path, Path], seal: Callable[[Path], Sealed], as_json: bool) -> None:
    def write(path: Path) -> dict[str, Any]:
        (sealed, faces), target = seal(path), targets[path]
        target.parent.mkdir(parents=True, exist_ok=True)
        numbered = [target.with_suffix(f".{n}{target.suffix}") for n in range(1, len(sealed) + 1)]
        names = [str(name) for name in (numbered if len(sealed) > 1 else [target])]
        for name, data in zip(names, sealed, strict=True):
            write_atomic(name, data)
        in_order = iter(names)
        seen = [face.to_json() | {"out": None if face.problem else next(in_order)} for face in faces]
        return {"out": names, "bytes": len(sealed[0]), "faces": seen}

    rows = each_item(targets, write, "Sealing")
    show(rows, "\n".join(line for row in rows for line in _lines(row)), as_json)
    if any("error" in row for row in rows):
        raise typer.Exit(2)


def _lines(row: dict[str, Any]) -> Iterator[str]:
    yield f"{row['file']}: {row.get('error') or ', '.join(row['out'])}"
    for face in row["faces"] if "out" in row else []:
        if face["problem"]:
            yield f"  left out the face at {face['box']['x']:.0f}, {face['box']['y']:.0f}: {face['advice']}"


def protect(
    photos: Inputs,
    release: ReleaseOption,
    key: KeyOption,
    out: OutOption = None,
    face: FaceOption = FaceChoice.only,
    every: Annotated[bool, typer.Option("--all", help="A packet for each face, from left to right.")] = False,
    challenge: ChallengeOption = "",
    digest: DigestOption = None,
    as_json: JsonOption = False,
) -> None:
    """Turn photos into sealed packets. The public key is enough."""
    from pyprivface import Capture, PublicKey, Release
    from pyprivface.capture.detector import refusal

    capture, public = Capture(Release.open(release, digest=digest)), PublicKey.load(key)

    def seal(path: Path) -> Sealed:
        found = capture.detector.find_all(path) if every else [capture.detector.choose(path, face.value)]
        faces = [seen.face for seen in found]
        packets = [capture.protect_sighting(seen) for seen in found if not seen.face.problem]
        if not packets:
            raise refusal(faces)
        return [packet.seal(public, challenge.encode()) for packet in packets], faces

    _write_each(_targets(photos, out, PACKET), seal, as_json)


def encode(
    files: Inputs,
    release: ReleaseOption,
    key: KeyOption,
    out: OutOption = None,
    face: FaceOption = FaceChoice.only,
    challenge: ChallengeOption = "",
    digest: DigestOption = None,
    personal_key: PersonalKeyOption = None,
    device: DeviceOption = "cpu",
    as_json: JsonOption = False,
) -> None:
    """Turn photos or sealed packets into sealed signatures. For photos, the public key is enough."""
    from pyprivface import PersonalKey, PublicKey, Release
    from pyprivface.intake import Intake

    targets, public = _targets(files, out, SIGNATURE), PublicKey.load(key)
    intake = Intake(
        Release.open(release, digest=digest),
        key,
        face=face.value,
        challenge=challenge.encode(),
        own_photos=True,
        personal_key=PersonalKey.load(personal_key) if personal_key else None,
        device=device,
        files=len(targets),
    )

    def seal(path: Path) -> Sealed:
        signature, faces = intake.read(path)
        return [signature.seal(public, challenge.encode())], faces

    _write_each(targets, seal, as_json)


def register(app: typer.Typer) -> None:
    app.command()(protect)
    app.command()(encode)
