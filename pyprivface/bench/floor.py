"""The least time that any kernel could take on this machine."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyprivface import kernels
from pyprivface.profile import Profile
from pyprivface.timing import time_call

CROP_BYTES = 112 * 112 * 3
CACHED_WORDS = 1 << 16
UNCACHED_BYTES = 1 << 26


@dataclass(frozen=True)
class Floor:
    """Bytes a microsecond on one core: of our ChaCha20 into the cache, and of a copy through memory."""

    chacha: float
    memory: float

    @classmethod
    def measure(cls, seconds: float) -> Self:
        source, target = np.ones((2, UNCACHED_BYTES), np.uint8)
        drawing = time_call(kernels.random_words, [CACHED_WORDS], seconds)
        copying = time_call(lambda given: np.copyto(target, given), [source], seconds)
        return cls(4 * CACHED_WORDS / drawing.fastest_us, 2 * UNCACHED_BYTES / copying.fastest_us)

    def microseconds(self, profile: Profile) -> float:
        """For one face: the longer of drawing a word for each value, and moving the crop and the values."""
        values = drawn = profile.span.size
        if profile.layout.upsampled:  # a channel without a budget draws nothing
            drawn = int(profile.span.any(axis=(1, 2)).sum()) * profile.span[0].size
        return max(4 * drawn / self.chacha, (CROP_BYTES + values) / self.memory)
