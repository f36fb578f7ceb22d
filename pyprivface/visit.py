"""From a video to one signature of its best frames. csrc/capture/visit.h chooses them."""

import numpy as np

from pyprivface import _native
from pyprivface.capture import Capture, Choice, Guidance, Photo
from pyprivface.encoder import Encoder
from pyprivface.errors import InputError, PoorSignatureError
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.signature import Signature


class Visit:
    """Show it one video's frames until it is `ready`, and take its `signature`. Then it starts afresh."""

    def __init__(
        self, capture: Capture, encoder: Encoder, face: Choice = "only", *, frames: int = _native.USUAL_FRAMES
    ) -> None:
        if not isinstance(frames, int | np.integer) or not 1 <= frames <= _native.MAX_FRAMES:
            raise InputError(f"A visit pools 1 to {_native.MAX_FRAMES} frames, not {frames!r:.40}.")
        self._profile, self._encoder = capture.profile, encoder
        self._follower, self._best = capture.follow(face), _native.Visit(frames)
        self._last: Guidance | None = None
        thresholds = encoder.release.thresholds
        refusals, strangers = thresholds.damage.refusals.ravel().tolist(), thresholds.locked_tail
        self._rules = _native.SignatureRules(
            encoder.release.dimension, refusals, strangers.scores.tolist(), strangers.rates.tolist()
        )

    def see(self, frame: Photo, seconds: float | None = None, *, bgr: bool = False) -> Guidance:
        """As `Follower.see`."""
        self._last = self._follower.see(frame, seconds, bgr=bgr)
        self._best.offer(self._last.native, self._last.seconds)
        return self._last

    @property
    def ready(self) -> bool:
        """Whether it has had a fair choice of good frames of the person now in view."""
        return self._best.ready()

    def signature(self) -> Signature:
        """Of the best frames so far, pooled. Without any, this raises the last frame's problem."""
        crops = self._best.crops()
        if not len(crops):
            if self._last and self._last.problem:
                raise self._last.error()
            raise InputError("This visit holds no frame. Call `see` until it is `ready`.")
        self._best.clear()
        packets = [Packet(values, self._profile.fingerprint) for values in self._profile.protect(crops)]
        signatures = self._encoder.encode(packets)
        chosen = self._rules.frames_to_pool(np.asarray(signatures))
        if not chosen:
            raise PoorSignatureError(_native.SAYS_TOO_LITTLE_ADVICE)
        return Signature.pool(signatures[index] for index in chosen)
