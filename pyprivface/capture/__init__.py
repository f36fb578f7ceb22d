"""From a photo to a packet: decode, find, align, judge, level, protect."""

from __future__ import annotations  # so that inspect.signature needs no name that only mypy imports

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyprivface.capture.detector import Choice, Detector, Sighting
from pyprivface.capture.face import Face, FacePacket
from pyprivface.capture.follower import Follower, Guidance
from pyprivface.capture.frame import Frame
from pyprivface.capture.photo import Photo

if TYPE_CHECKING:
    from pyprivface.release import Release

__all__ = ["Capture", "Choice", "Detector", "Face", "FacePacket", "Follower", "Frame", "Guidance", "Photo"]


class Capture:
    """A photo is a path, encoded bytes, an open file, a PIL image, an RGB uint8 array or a Frame.

    For OpenCV's arrays, pass bgr=True.
    """

    def __init__(self, release: Release) -> None:
        self.profile = release.profile
        self.detector = Detector(release.read("detector.onnx"))

    def protect(self, photo: Photo, face: Choice = "only", *, bgr: bool = False) -> FacePacket:
        """The packet of the photo's only, largest or most central face. A poor one raises PoorPhotoError."""
        return self.protect_sighting(self.detector.choose(photo, face, bgr=bgr))

    def protect_all(self, photo: Photo, *, bgr: bool = False) -> list[FacePacket]:
        """A packet for each face that is good enough to match, from left to right."""
        found = self.detector.find_all(photo, bgr=bgr)
        return [self.protect_sighting(seen) for seen in found if not seen.face.problem]

    def faces(self, photo: Photo, *, bgr: bool = False) -> list[Face]:
        """Every face from left to right, each with the reason if it would be refused."""
        return [seen.face for seen in self.detector.find_all(photo, bgr=bgr)]

    def crop(self, photo: Photo, face: Choice = "only", *, bgr: bool = False) -> NDArray[np.uint8]:
        """The aligned and levelled (112, 112, 3) crop. It is not protected."""
        return self.detector.crop(photo, face, bgr=bgr)

    def follow(self, face: Choice = "only") -> Follower:
        """For one video: it follows the face from frame to frame, at a fraction of a photo's cost."""
        return Follower(self.detector, self.protect_sighting, face)

    def protect_sighting(self, seen: Sighting) -> FacePacket:
        return FacePacket(self.profile.protect(seen.crop[None])[0], self.profile.fingerprint, seen.face)
