"""What the commands share: options, output and the handling of a batch's failures."""

import json
from collections.abc import Callable, Iterable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from pyprivface.errors import InputError, PrivFaceError

T = TypeVar("T")


class FaceChoice(StrEnum):
    only = "only"
    largest = "largest"
    central = "central"


ReleaseOption = Annotated[
    Path, typer.Option("--release", envvar="PYPRIVFACE_RELEASE", help="The release's folder.")
]
GalleryOption = Annotated[
    str, typer.Option("--gallery", envvar="PYPRIVFACE_GALLERY", help="A SQLite file or a postgresql:// URL.")
]
KeyOption = Annotated[Path, typer.Option("--key", envvar="PYPRIVFACE_KEY", help="The key file.")]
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


def describe(error: PrivFaceError | OSError) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path, its permissions and the free space."
    return str(error)


def each_item(paths: Iterable[Path], work: Callable[[Path], dict[str, T]]) -> Iterator[dict[str, Any]]:
    """{"file": path, **work(path)} for each, or {"file": path, "error": why}: a failure stops nothing."""
    for path in paths:
        try:
            yield {"file": str(path), **work(path)}
        except (PrivFaceError, OSError) as error:
            yield {"file": str(path), "error": describe(error), "kind": type(error).__name__}
