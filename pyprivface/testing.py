"""The kernels under a chosen key, for tests. Whoever knows the key can take the noise off again."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.kernels import as_crops, thread_count
from pyprivface.profile import Profile


def protect(profile: Profile, crops: Any, key: bytes, *, threads: int | None = None) -> NDArray[np.int8]:
    """Profile.protect on the CPU with the noise of a 32-byte key. The result is not private."""
    return _native.testing_protect(profile.mechanism, key, as_crops(crops), thread_count(threads))


def noise_words(key: bytes, face: int, count: int) -> NDArray[np.uint32]:
    """The random word of each of the first `count` coefficients of a face in a batch."""
    return _native.testing_words(key, face, count)


def count_outputs(step_epsilon: float, value: int) -> NDArray[np.int64]:
    """How many of all 2**32 random words turn the grid value into each output from -128 to 127."""
    return np.array(_native.testing_count_outputs(step_epsilon, value, thread_count()))
