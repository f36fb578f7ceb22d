"""Every expected failure derives from PrivFaceError, and its message gives the cause and the remedy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class PrivFaceError(Exception):
    """The base of all expected failures."""


class InputError(PrivFaceError, ValueError):
    """An argument is of the wrong kind, shape or size."""


class FormatError(PrivFaceError):
    """Stored or received data is missing, damaged, or of another format."""


class MismatchError(PrivFaceError):
    """A packet or signature was made by another profile or encoder."""


class SealError(PrivFaceError):
    """Sealed bytes do not open with this key and challenge."""


class EntropyError(PrivFaceError):
    """The operating system gave no randomness."""


class DeviceError(PrivFaceError):
    """An instruction set or GPU was asked for and cannot be used."""


class MissingExtraError(PrivFaceError, ImportError):
    """An optional dependency is not installed."""


class ModelError(PrivFaceError):
    """A detector or backbone cannot be found, read or used."""


class UnsupportedOperatorError(ModelError):
    """An ONNX graph uses something that has no differentiable counterpart here."""


class PhotoError(PrivFaceError):
    """One photo cannot be used. A batch reports it and goes on.

    `faces` holds what was seen, as `pyprivface.capture.Face`s.
    """

    def __init__(self, message: str, faces: Sequence[Any] = ()) -> None:
        super().__init__(message)
        self.faces = list(faces)


class UnreadablePhotoError(PhotoError):
    """A photo is missing, damaged, too large, or not RGB uint8."""


class SeveralFacesError(PhotoError):
    """There are several faces, and the caller chose none."""


class PoorPhotoError(PhotoError):
    """The face is too dark, burnt out, grainy, blurred, shaken, coarse, covered or turned away to match."""

    @property
    def problem(self) -> str:
        """The cause, as a word for programs: the largest face's `problem`."""
        return max(self.faces, key=lambda face: face.box.width).problem if self.faces else "no_face"


class NoFaceError(PoorPhotoError):
    """No face was found."""


class SmallFaceError(PoorPhotoError):
    """The face has too few pixels to match."""


class PoorSignatureError(PhotoError):
    """A signature says too little about anyone, as that of a black or badly spoiled crop does."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into an error that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, which is not installed. Install pyprivface with its '{extra}' extra: "
            f"pip install '.[{extra}]' in its folder."
        ) from error
