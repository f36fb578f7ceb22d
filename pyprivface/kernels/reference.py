"""The mechanism in plain NumPy: slow and obvious, for reading and for checking the kernels against."""

from __future__ import annotations  # so that inspect.signature needs no name that only mypy imports

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from pyprivface.kernels import Layout

if TYPE_CHECKING:
    from pyprivface.profile import Profile

RGB_TO_YCBCR = np.array(
    [[0.299, 0.587, 0.114], [-0.168735892, -0.331264108, 0.5], [0.5, -0.418687589, -0.081312411]]
)


def axis_matrix(layout: str) -> NDArray[np.float64]:
    """Upsampling and DCT along one axis: (8 * blocks, 112). Row u * blocks + b is frequency u of block b."""
    blocks = Layout(layout).side
    upsample = np.maximum(0, 1 - abs(np.linspace(0, 111, 8 * blocks)[:, None] - np.arange(112)))
    dct = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    dct[0] /= np.sqrt(2)
    return np.einsum("ui,bip->ubp", dct, upsample.reshape(blocks, 8, 112)).reshape(-1, 112)


def block_dct(crops: NDArray[np.uint8], *, layout: str = "compact") -> NDArray[np.float64]:
    """(N, 112, 112, 3) -> (N, 189, H, W)."""
    matrix, blocks = axis_matrix(layout), Layout(layout).side
    planes = (crops @ RGB_TO_YCBCR.T - [128, 0, 0]).transpose(0, 3, 1, 2)
    spectrum = (matrix @ planes @ matrix.T).reshape(-1, 3, 8, blocks, 8, blocks).swapaxes(3, 4)
    return spectrum.reshape(-1, 3, 64, blocks, blocks)[:, :, 1:].reshape(-1, 189, blocks, blocks)


def protect(profile: Profile, crops: NDArray[np.uint8], words: NDArray[np.uint32]) -> NDArray[np.int8]:
    """`words` holds 32 random bits for each face and coefficient: (N, *profile.shape)."""
    span = profile.span.astype(int)
    coefficients = profile.select(block_dct(crops, layout=profile.layout))
    position = (coefficients - profile.low) / np.where(span > 0, profile.high - profile.low, 1)
    grid = np.clip(np.floor(position * span + 0.5), 0, span) - span // 2

    uniform = np.maximum(words & 0x7FFFFFFF, 1) / 2**31
    magnitude = np.floor(-np.log(uniform * (1 + np.exp(-profile.noise_rate)) / 2) / profile.noise_rate)
    noisy = np.clip(grid + np.where(words >> 31, -magnitude, magnitude), -128, 127)
    floored = np.where(words & 0xFFFF == 0, (words >> 16).astype(np.int8), noisy)
    return np.where(span > 0, floored, 0).astype(np.int8)
