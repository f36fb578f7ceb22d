"""Other ways to do the kernel's job, as far as their libraries are installed.

They draw fresh float noise for each face from generators that are not cryptographic, which is cheaper.
"""

from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.kernels.reference import RGB_TO_YCBCR
from pyprivface.profile import Profile

Peer = Callable[[Any], object]  # of a batch of crops


def scipy_numpy(profile: Profile, threads: int) -> Peer:
    import scipy.fft

    colour, scale = RGB_TO_YCBCR.astype(np.float32), profile.grid[0] / profile.noise_rate
    places = np.arange(3 * 112 * 112).reshape(3, 14, 8, 14, 8).transpose(0, 2, 4, 1, 3).reshape(3, 64, -1)
    kept, rng = places[:, 1:].ravel()[profile.kept], np.random.default_rng()

    def run(crops: NDArray[np.uint8]) -> NDArray[np.float64]:
        planes = colour @ crops.reshape(len(crops), -1, 3).astype(np.float32).transpose(0, 2, 1)
        blocks = planes.reshape(-1, 3, 14, 8, 14, 8)
        x = scipy.fft.dctn(blocks, axes=(3, 5), norm="ortho", overwrite_x=True, workers=threads)
        x = x.reshape(len(crops), -1)[:, kept]
        return x.clip(profile.low, profile.high) + rng.laplace(size=x.shape) * scale

    return run


def jpeg() -> Peer:
    """No protection at all: what it costs merely to compress the crop."""
    import cv2

    return lambda crops: [cv2.imencode(".jpg", crop) for crop in crops]


def installed_peers(
    profile: Profile, device: str, threads: int, *, compiled: bool
) -> Iterator[tuple[str, Peer]]:
    """Each with its name. Time one before asking for the next: PyTorch's threads are set meanwhile."""
    if device == "cpu" and profile.layout.selects:
        yield "JPEG", jpeg()
        if find_spec("scipy"):
            yield "SciPy + NumPy", scipy_numpy(profile, threads)
    if find_spec("torch") and (profile.layout.upsampled or compiled):
        yield from _in_torch(profile, device, threads, compiled)


def _in_torch(profile: Profile, device: str, threads: int, compiled: bool) -> Iterator[tuple[str, Peer]]:
    import torch

    from pyprivface.bench import torch_peers

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        if profile.layout.upsampled:
            yield "eager PyTorch", torch_peers.eager(profile, device)
            yield "lean PyTorch", torch_peers.eager(profile, device, lean=True)
        if compiled:
            yield "compiled PyTorch", torch_peers.compiled(profile, device)
    finally:
        torch.set_num_threads(before)
