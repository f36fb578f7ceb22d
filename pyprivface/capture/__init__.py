"""From a photo to a packet: decode, detect, align, protect."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyprivface.capture.detector import Detector, Face
from pyprivface.capture.photo import Photo
from pyprivface.sealing.packet import Packet

if TYPE_CHECKING:
    from pyprivface.release import Release

__all__ = ["Capture", "Detector", "Face", "Photo"]


class Capture:
    """A photo is a path, encoded bytes, a PIL image or an RGB uint8 array; for OpenCV's, pass bgr=True."""

    def __init__(self, release: "Release") -> None:
        self.profile = release.profile
        self.detector = Detector(release.read("detector.onnx"))

    def protect(self, photo: Photo, face: Face = "only", *, bgr: bool = False) -> Packet:
        """The packet of the photo's only, largest or most central face."""
        return self._packet(self.crop(photo, face, bgr=bgr))

    def protect_all(self, photo: Photo, *, bgr: bool = False) -> list[Packet]:
        """A packet for each face that is large enough to match, from left to right."""
        return [self._packet(crop) for crop in self.detector.crop_all(photo, bgr=bgr)]

    def crop(self, photo: Photo, face: Face = "only", *, bgr: bool = False) -> NDArray[np.uint8]:
        """The aligned (112, 112, 3) crop. It is not protected."""
        return self.detector.crop(photo, face, bgr=bgr)

    def _packet(self, crop: NDArray[np.uint8]) -> Packet:
        return Packet(self.profile.protect(crop[None])[0], self.profile.fingerprint)
