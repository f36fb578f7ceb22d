"""Finding faces and cutting them out. csrc/capture decides; this decodes the photo and runs the network."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.capture.face import Box, Face, Pose
from pyprivface.capture.network import fastest_network
from pyprivface.capture.photo import Photo, open_photo
from pyprivface.errors import InputError, NoFaceError, PoorPhotoError, SeveralFacesError, SmallFaceError
from pyprivface.files import StrPath

Choice = Literal["only", "largest", "central"]

PREVIEW_SIDE = 900  # a large JPEG is first decoded at about this size, and again if the search needs more
_ERRORS = {"no_face": NoFaceError, "small": SmallFaceError}


class Sighting(NamedTuple):
    face: Face
    crop: NDArray[np.uint8]  # (112, 112, 3), aligned and levelled

    @classmethod
    def of(cls, seen: _native.Sighting) -> Self:
        crop, box, points, pose, quality, problem, advice = seen
        landmarks = tuple((point.real, point.imag) for point in points)
        return cls(Face(Box(*box), landmarks, Pose(*pose), quality, problem or None, advice or None), crop)


class Detector:
    """Safe to share between threads and processes."""

    def __init__(self, model: StrPath | bytes) -> None:
        self._model = model if isinstance(model, bytes) else Path(model).read_bytes()
        self.network = fastest_network(self._model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self._model,)

    def crop(self, photo: Photo, face: Choice = "only", *, bgr: bool = False) -> NDArray[np.uint8]:
        """The crop of the photo's only, largest or most central face."""
        return self.choose(photo, face, bgr=bgr).crop

    def choose(self, photo: Photo, face: Choice = "only", *, bgr: bool = False) -> Sighting:
        """That face, if it is good enough to match."""
        found = self._search(photo, native_choice(face), bgr, specks=False)
        if len(found) > 1:
            raise SeveralFacesError(
                f"The photo shows {len(found)} faces. Choose one with face='largest' or 'central' (--face).",
                [seen.face for seen in found],
            )
        if not found or found[0].face.problem:
            raise refusal([seen.face for seen in found])
        return found[0]

    def find_all(self, photo: Photo, *, bgr: bool = False) -> list[Sighting]:
        """Every face from left to right, those that are refused too."""
        return self._search(photo, _native.Choice.all, bgr, specks=True)

    def _search(self, photo: Photo, choice: _native.Choice, bgr: bool, *, specks: bool) -> list[Sighting]:
        coarsest = 2 if choice == _native.Choice.all else 8  # a search for all goes on to half the size
        with open_photo(photo, bgr=bgr, side=PREVIEW_SIDE, coarsest=coarsest) as pixels:
            search = _native.Search(pixels.width, pixels.height, choice)
            while not search.done():
                pixels.require(search.allowed_reduction())
                search.see(self.network(search.render(pixels.frame, pixels.reduction)))
            found = search.faces() if specks else _native.without_specks(search.faces())
            photo_as_held = pixels.frame, pixels.reduction, pixels.width, pixels.height
            return [Sighting.of(detection.sight(*photo_as_held)) for detection in found]


def native_choice(face: Choice) -> _native.Choice:
    if face not in get_args(Choice):
        raise InputError(f"face is {face!r:.60}. Choose 'only', 'largest' or 'central'.")
    return getattr(_native.Choice, "all" if face == "only" else face)


def refusal(faces: list[Face]) -> PoorPhotoError:
    """The error for a photo with these faces, none of them usable."""
    if not faces:
        return NoFaceError(_native.NO_FACE_ADVICE)
    largest = max(faces, key=lambda face: face.box.width)
    return _ERRORS.get(largest.problem or "", PoorPhotoError)(largest.advice or "", faces)
