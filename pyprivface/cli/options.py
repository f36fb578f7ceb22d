"""What the commands share: options, output and the handling of a batch's failures."""

import json
import os
from collections.abc import Callable, Collection
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from pyprivface.errors import InputError, PhotoError, PrivFaceError
from pyprivface.progress import track


class FaceChoice(StrEnum):
    only = "only"
    largest = "largest"
    central = "central"


ReleaseOption = Annotated[
    Path, typer.Option("--release", envvar="PYPRIVFACE_RELEASE", help="The release's folder.")
]
DigestOption = Annotated[
    str | None,
    typer.Option(
        "--release-digest", envvar="PYPRIVFACE_RELEASE_DIGEST", help="Open only the release with this digest."
    ),
]
GalleryOption = Annotated[
    str, typer.Option("--gallery", envvar="PYPRIVFACE_GALLERY", help="A SQLite file or a postgresql:// URL.")
]
KeyOption = Annotated[Path, typer.Option("--key", envvar="PYPRIVFACE_KEY", help="The key file.")]
PersonalKeyOption = Annotated[
    Path | None, typer.Option("--personal-key", help="Lock each signature with this personal key.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
FaceOption = Annotated[FaceChoice, typer.Option("--face", help="Which face to take from a photo.")]
ChallengeOption = Annotated[
    str, typer.Option("--challenge", help="Text that sealed data is bound to, against replay.")
]
DeviceOption = Annotated[str, typer.Option("--device", help="cpu, cuda or cuda:N.")]


def numbers(text: str) -> Any:
    try:
        return tuple(float(part) for part in text.split(",")) if "," in text else float(text)
    except ValueError:
        raise InputError(f"{text!r} is not one number, or three with commas between them.") from None


def show(data: Any, text: str, as_json: bool) -> None:
    """Print a command's result once: `data` for programs or `text` for people."""
    typer.echo(json.dumps(data, default=str) if as_json else text)


def shortened(path: object) -> str:
    """A data URL in place of a path would put the whole photo in a log."""
    text = str(path)
    return text[:30] + "..." if text.startswith("data:") or len(text) > 1024 else text


def describe(error: PrivFaceError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        remedy = "Check the path, its permissions and the free space."
        return f"{shortened(error.filename)}: {error.strerror}. {remedy}"
    return str(error)


def files_in(inputs: list[Path], skip: Collection[str] = ()) -> list[Path]:
    """The files among `inputs`, and those in its folders whose suffix is not in `skip`."""
    from pyprivface.people import photos_in

    files = []
    for given in inputs:
        is_folder = os.path.isdir(given)  # noqa: PTH112, as Path.is_dir raises for a name that is too long
        found = [file for file in photos_in(given) if file.suffix not in skip] if is_folder else [given]
        files += found or [given]  # an empty folder fails as one item, and stops nothing else
    if all(map(os.path.isdir, files)):
        raise InputError(f"There are no photos in {', '.join(map(str, inputs))}. Check the path.")
    return files


def each_item(paths: Collection[Path], work: Callable[[Path], dict[str, Any]], label: str) -> list[Any]:
    """{"file": path, **work(path)} for each, or {"file": path, "error": why}: a failure stops nothing."""
    from pyprivface.batches import each_photo

    def attempt(path: Path) -> dict[str, Any]:
        try:
            return {"file": str(path), **work(path)}
        except (PrivFaceError, OSError) as error:
            failure = {"file": shortened(path), "error": describe(error), "kind": type(error).__name__}
            return failure | (
                {"faces": [face.to_json() for face in error.faces]} if isinstance(error, PhotoError) else {}
            )

    return list(track(each_photo(attempt, paths), label, len(paths)))
