"""Checks of the CUDA path that need a real GPU. bench/gpu.sh runs them."""

import importlib.util
import sys

import numpy as np

from pyprivface import Profile
from pyprivface.errors import DeviceError

CROPS = np.random.default_rng(0).integers(0, 256, (9, 112, 112, 3), np.uint8)


def require_close(found, expected, what):
    """Without noise, two captures differ only where the uniform floor struck."""
    assert np.mean(found != expected) < 0.002, what
    print("ok:", what)


def check_kernels():
    """A profile's first use compares the kernel with the CPU's, bit for bit, and raises if they differ."""
    for layout, keep in [
        ("compact", 1),
        ("compact", 2500),
        ("compact", 4097),
        ("compact", 37044),
        ("dctdp", None),
    ]:
        profile = Profile.calibrate(CROPS, layout=layout, keep=keep, epsilon_mean=2)
        first, second = profile.protect(CROPS[[0, 0]], device="cuda")
        assert keep == 1 or np.mean(first == second) < 0.5, "fresh noise for each face"
        print("ok:", profile)


def check_torch(profile, expected):
    import torch

    resident, stream = torch.from_numpy(CROPS).cuda(), torch.cuda.Stream()
    require_close(profile.protect(resident[1::2]).cpu().numpy(), expected[1::2], "a sliced torch tensor")
    late = torch.zeros_like(resident)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        late.copy_(resident)
        values = profile.protect(late)
        assert not stream.query(), "protect does not wait for the GPU"
        require_close(values.cpu().numpy(), expected, "ordered on the caller's stream")
    try:
        with torch.cuda.graph(torch.cuda.CUDAGraph()):
            profile.protect(resident)
    except DeviceError:
        print("ok: capture into a graph is refused")
    else:
        raise AssertionError("a launch was captured, and its replays would repeat the noise")


def check_cupy(profile, expected):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        require_close(profile.protect(cupy.asarray(CROPS)).get(), expected, "a CuPy array")


if __name__ == "__main__":
    check_kernels()
    if "--kernels-only" not in sys.argv:
        noiseless = Profile.calibrate(CROPS, epsilon_mean=1e6)
        check_torch(noiseless, noiseless.protect(CROPS))
        if importlib.util.find_spec("cupy"):
            check_cupy(noiseless, noiseless.protect(CROPS))
