"""Following a face through a video. csrc/capture/follower.h decides; this runs the network."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real

from pyprivface import _native
from pyprivface.capture.detector import Choice, Detector, Sighting, native_choice, refusal
from pyprivface.capture.face import Face, FacePacket
from pyprivface.capture.photo import Photo, open_photo
from pyprivface.errors import InputError, PhotoError, SeveralFacesError


@dataclass(frozen=True)
class Guidance:
    """What one frame shows, and what the person should change. It stays on the device."""

    face: Face | None  # the widest, if there are several
    faces: int
    problem: str | None  # the face's, 'no_face' or 'several_faces'; None if the frame can be matched
    advice: str | None
    track: int  # the same for as long as one face stays in view; 0 unless there is one face
    seconds: float
    native: _native.Guidance = field(repr=False, compare=False)

    def error(self) -> PhotoError:
        """What `Capture.protect` raises for a photo with this problem."""
        faces = [self.face] if self.face else []
        return SeveralFacesError(self.advice or "", faces) if self.faces > 1 else refusal(faces)


class Follower:
    """For one video. `Capture.follow` makes it."""

    def __init__(self, detector: Detector, protect: Callable[[Sighting], FacePacket], face: Choice) -> None:
        self._network, self._protect = detector.network, protect
        self._follower = _native.Follower(native_choice(face))
        self._lock = threading.Lock()

    def see(self, frame: Photo, seconds: float | None = None, *, bgr: bool = False) -> Guidance:
        """`seconds` is the frame's time on any steady clock. By default it is now."""
        if seconds is not None and not (isinstance(seconds, Real) and math.isfinite(seconds)):
            raise InputError(f"A frame's time is a number of seconds, not {seconds!r:.40}.")
        with self._lock, open_photo(frame, bgr=bgr) as pixels:
            seconds = time.monotonic() if seconds is None else float(seconds)
            self._follower.start(pixels.width, pixels.height, seconds)
            while not self._follower.done():
                self._follower.see(self._network(self._follower.render(pixels.frame)))
            found = self._follower.finish(pixels.frame)
        seen, (problem, advice) = found.sighting(), found.problem()
        face = Sighting.of(seen).face if seen else None
        return Guidance(face, found.faces, problem or None, advice or None, found.track, seconds, found)

    def protect(self, guidance: Guidance) -> FacePacket:
        """The packet of that frame's face. If it has a problem, this raises what `Capture.protect` would."""
        seen = guidance.native.sighting()
        if guidance.problem or not seen:
            raise guidance.error()
        return self._protect(Sighting.of(seen))
