"""Finding faces with YuNet, and cutting them out aligned."""

import threading
from pathlib import Path
from typing import Any, Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.capture.photo import Photo, decode, decode_reduced
from pyprivface.errors import InputError, ModelError, NoFaceError, SeveralFacesError, SmallFaceError
from pyprivface.files import StrPath

Face = Literal["only", "largest", "central"]

MIN_SCORE = 0.7  # YuNet's own 0.9 misses most close-ups
# YuNet misses large faces and is slow on large images, so the search scales the photo's longer side to each
# of these in turn, until it finds a face.
SEARCH_SIDES = (320, 128, 640, 1280)
MIN_SEARCH_SIDE = 10  # its smallest face; in a thinner strip it finds faces in its own padding
# Its landmarks also move with scale, so they come from a second look at a window of one size.
WINDOW, WINDOW_FACE = 128, 80
# A large JPEG is first decoded at about this size, and again only if that leaves the face under WINDOW_FACE.
PREVIEW_SIDE = 1000


def _resized(image: NDArray[Any], width: int, height: int) -> NDArray[Any]:
    return cv2.resize(image, (width, height))


def _scaled(image: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    height, width = image.shape[:2]
    factor = side / max(height, width)
    if factor >= 1:
        return image
    size = max(1, round(width * factor)), max(1, round(height * factor))
    if factor < 0.5:  # 16 samples for each pixel are enough, and far faster than reading all
        image = _resized(image, 2 * size[0], 2 * size[1])
    return _resized(image, *size)


class Detector:
    """Safe to share between threads: each gets its own networks."""

    def __init__(self, model: StrPath | bytes) -> None:
        self._model = model if isinstance(model, bytes) else Path(model).read_bytes()
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return Detector, (self._model,)

    def crop(self, photo: Photo, face: Face = "only", *, bgr: bool = False) -> NDArray[np.uint8]:
        """The aligned (112, 112, 3) crop of the photo's only, largest or most central face."""
        if face not in get_args(Face):
            raise InputError(f"face is {face!r}. Choose 'only', 'largest' or 'central'.")
        image, reduced = decode_reduced(photo, PREVIEW_SIDE, bgr=bgr)
        row, side = self._choose(image, face), max(image.shape)
        if reduced and row[2] < WINDOW_FACE:
            image = decode_reduced(photo, int(side * WINDOW_FACE / max(row[2], 1)) + 1)[0]
            row *= max(image.shape) / side
        return self._align(image, row)

    def crop_all(self, photo: Photo, *, bgr: bool = False) -> list[NDArray[np.uint8]]:
        """The crops of all faces that are large enough to match, from left to right."""
        image = decode(photo, bgr=bgr)
        found = np.concatenate([self._search(image, side) for side in self._sides(image)])
        found = found[list(cv2.dnn.NMSBoxes(found[:, :4].tolist(), found[:, 14].tolist(), MIN_SCORE, 0.3))]
        crops = []
        for row in found[found[:, 0].argsort()]:
            try:
                crops.append(self._align(image, row))
            except SmallFaceError:
                continue
        return crops

    def _choose(self, image: NDArray[np.uint8], face: Face) -> NDArray[np.float64]:
        found = next((faces for side in self._sides(image) if len(faces := self._search(image, side))), None)
        if found is None:
            raise NoFaceError("No face was found. Use a photo with an upright, well-lit face.")
        if face == "only" and len(found) > 1:
            raise SeveralFacesError(
                f"The photo shows {len(found)} faces. Choose one with face='largest' or 'central' (--face), "
                "or take them all with protect_all (--all)."
            )
        offsets = found[:, :2] + found[:, 2:4] / 2 - np.array(image.shape[1::-1]) / 2
        rank = np.hypot(*offsets.T) if face == "central" else -found[:, 2] * found[:, 3]
        return found[rank.argmin()]

    @staticmethod
    def _sides(image: NDArray[np.uint8]) -> list[int]:
        return list(dict.fromkeys(min(side, max(image.shape[:2])) for side in SEARCH_SIDES))

    def _search(self, image: NDArray[np.uint8], side: int) -> NDArray[np.float64]:
        """A row for each face, in the image's pixels: box (x, y, width, height), five landmarks, score."""
        small = _scaled(image, side)
        if min(small.shape[:2]) < MIN_SEARCH_SIDE:
            return np.empty((0, 15))
        found = self._detect("search", small)
        found[:, :14] *= np.tile(np.divide(image.shape[1::-1], small.shape[1::-1]), 7)
        return found

    def _align(self, image: NDArray[np.uint8], row: NDArray[np.float64]) -> NDArray[np.uint8]:
        points = row[4:14].reshape(5, 2)
        scale = max(row[2:4]) / WINDOW_FACE
        corner = row[:2] + row[2:4] / 2 - scale * WINDOW / 2
        # Sampled at twice the size and halved, against aliasing.
        to_image = np.array([[scale / 2, 0, corner[0] - scale / 4], [0, scale / 2, corner[1] - scale / 4]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        window = cv2.warpAffine(
            image, to_image, (2 * WINDOW,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        again = self._detect("window", _resized(window, WINDOW, WINDOW))[:, 4:14].reshape(-1, 5, 2)
        if len(again):
            again = again * scale + corner
            moved = np.linalg.norm(again - points, axis=2).mean(axis=1)
            if moved.min() < scale * WINDOW_FACE / 4:  # else it saw only a neighbour
                points = again[moved.argmin()]
        crop = _native.align(image, points.ravel().tolist())
        if crop is None:
            raise SmallFaceError(
                f"The face is {row[2]:.0f} pixels wide, too small to match. Use a closer or larger photo."
            )
        return crop

    def _detect(self, purpose: str, image: NDArray[np.uint8]) -> NDArray[np.float64]:
        networks = vars(self._local)  # one for each purpose, as a change of input size is slow
        try:
            if purpose not in networks:
                model, no_config = np.frombuffer(self._model, np.uint8), np.empty(0, np.uint8)
                networks[purpose] = cv2.FaceDetectorYN.create("onnx", model, no_config, (32, 32), MIN_SCORE)
            networks[purpose].setInputSize(image.shape[1::-1])
            found = networks[purpose].detect(cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1]
        except cv2.error as error:
            raise ModelError(f"OpenCV cannot run this detector. Use YuNet's ONNX file. ({error})") from None
        return np.empty((0, 15)) if found is None else found.astype(np.float64)
