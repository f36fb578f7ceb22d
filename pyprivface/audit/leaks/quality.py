"""How close rebuilt crops are to the originals. Each measure gives one value a crop."""

import numpy as np

from pyprivface.audit.leaks.channel import Crops
from pyprivface.audit.pressure.metrics import Floats
from pyprivface.errors import needs_extra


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
    with needs_extra("export"):
        from skimage.metrics import structural_similarity

    as_published = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    pairs = zip(rebuilt, crops, strict=True)
    return np.array([structural_similarity(x, y, data_range=255, **as_published) for x, y in pairs])
