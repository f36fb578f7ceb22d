"""How close rebuilt crops are to the originals. Each measure gives one value a crop."""

from __future__ import annotations

import cv2
import numpy as np

from pyprivface.audit.leaks.channel import Crops
from pyprivface.audit.metrics import Floats


def as_pixels(images: Floats) -> Crops:
    return np.rint(images).clip(0, 255).astype(np.uint8)


def psnr(rebuilt: Crops, crops: Crops, *, match_colour: bool = False) -> Floats:
    """In dB, at most 100. With `match_colour` the mean colour, which no packet holds, is given free."""
    error = (rebuilt.astype(np.float32) - crops).reshape(len(crops), -1, 3)
    if match_colour:
        error -= error.mean(1, keepdims=True)
    return -10 * np.log10(np.maximum(np.square(error).mean((1, 2), dtype=float) / 255**2, 1e-10))


def ssim(rebuilt: Crops, crops: Crops) -> Floats:
    """Wang et al. (2004): an 11x11 Gaussian window of deviation 1.5, averaged over the channels."""

    def local(image: Floats) -> Floats:
        return np.asarray(cv2.GaussianBlur(image, (11, 11), 1.5)[5:-5, 5:-5], np.float32)

    def one(x: Floats, y: Floats) -> float:
        mx, my = local(x), local(y)
        product, squares = mx * my, mx * mx + my * my
        luminance = (2 * product + 2.55**2) / (squares + 2.55**2)
        structure = (2 * (local(x * y) - product) + 7.65**2) / (local(x * x + y * y) - squares + 7.65**2)
        return float((luminance * structure).mean())

    return np.array([one(x.astype("f"), y.astype("f")) for x, y in zip(rebuilt, crops, strict=True)])
