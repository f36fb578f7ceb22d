"""The fused kernels, and the choice of instruction set and threads."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface._native import active_target, built_targets, force_target, random_words
from pyprivface.errors import InputError
from pyprivface.kernels.layout import Layout
from pyprivface.kernels.threads import thread_count

__all__ = [
    "Layout",
    "active_target",
    "block_dct",
    "built_targets",
    "force_target",
    "random_words",
    "thread_count",
]

CROP_SHAPE = (112, 112, 3)

if forced := os.environ.get("PYPRIVFACE_TARGET"):
    force_target(forced)


def as_crops(crops: Any) -> NDArray[np.uint8]:
    try:
        array = np.asarray(crops)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Crops must form one uint8 array of shape (N, 112, 112, 3): {error}") from None
    if array.dtype != np.uint8 or array.shape[1:] != CROP_SHAPE:
        raise InputError(
            f"Crops must be RGB uint8 of shape (N, 112, 112, 3), not {array.dtype} of shape {array.shape}. "
            "Capture.crop makes a crop from a photo, and crop[None] makes a batch of one."
        )
    return array


def block_dct(crops: Any, *, layout: str = "compact", threads: int | None = None) -> NDArray[np.float32]:
    """(N, 112, 112, 3) uint8 -> (N, 189, H, W) DCT coefficients. There is no noise: this protects nothing."""
    return _native.block_dct(as_crops(crops), Layout(layout).native, thread_count(threads))
