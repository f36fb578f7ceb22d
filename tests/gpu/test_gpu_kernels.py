"""What only a real GPU can show. It uses no shared fixture, so that it runs beside pytest and torch alone."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from pyprivface import Profile
from pyprivface.errors import DeviceError
from pyprivface.kernels import cuda

pytestmark = pytest.mark.skipif(cuda.why_not() is not None, reason="needs a GPU")
needs_torch = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU that torch can use")

CROPS = np.random.default_rng(0).integers(0, 256, (9, 112, 112, 3), np.uint8)


@pytest.fixture(scope="module")
def noiseless():
    return Profile.calibrate(CROPS, epsilon_mean=1e6)


def assert_same(found, expected):
    """Without noise, two captures differ only where the uniform floor struck."""
    assert np.mean(cuda.to_host(found) != expected) < 0.002


@pytest.mark.parametrize(
    ("layout", "keep"),
    [("compact", 17), ("compact", 2500), ("compact", 4097), ("compact", 37044), ("dctdp", None)],
)
def test_the_kernels_pass_their_self_test_and_draw_noise_for_each_face(layout, keep):
    """A profile's first use compares the kernel with the CPU's, bit for bit, and raises if they differ."""
    profile = Profile.calibrate(CROPS, layout=layout, keep=keep, epsilon_mean=2)
    first, second = profile.protect(CROPS[[0, 0]], device="cuda")
    assert np.mean(first == second) < 0.7
    if torch.cuda.is_available():  # with no room to spare, where a sanitizer sees any overrun
        first, second = cuda.to_host(profile.protect(torch.from_numpy(CROPS[[0, 0]]).cuda()))
        assert np.mean(first == second) < 0.7


def test_channels_that_are_left_out_pass_the_self_test_and_hold_zeros():
    whole = Profile.calibrate(CROPS, layout="dctdp", epsilon_mean=4)
    sent = np.random.default_rng(0).random(189) < 0.1
    profile = replace(whole, span=whole.span * sent[:, None, None], epsilon_total=1e6)
    assert np.array_equal(profile.protect(CROPS, device="cuda").any(axis=(0, 2, 3)), sent)


def test_host_calls_from_several_threads_keep_their_crops_apart(noiseless):
    batches = [np.repeat(crop[None], 100, 0) for crop in CROPS]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda batch: noiseless.protect(batch, device="cuda"), batches))
    for values, batch in zip(found, batches, strict=True):
        assert_same(values, noiseless.protect(batch))


def test_a_host_batch_larger_than_the_staging_memory_is_whole(noiseless):
    many = np.tile(CROPS, (100, 1, 1, 1))
    assert_same(noiseless.protect(many, device="cuda"), noiseless.protect(many))


@needs_torch
def test_a_sliced_torch_tensor_is_protected(noiseless):
    assert_same(noiseless.protect(torch.from_numpy(CROPS).cuda()[1::2]), noiseless.protect(CROPS[1::2]))


@needs_torch
def test_the_launch_is_ordered_on_the_callers_stream_and_not_waited_for(noiseless):
    resident, stream = torch.from_numpy(CROPS).cuda(), torch.cuda.Stream()
    late = torch.zeros_like(resident)
    with torch.cuda.stream(stream):
        noiseless.protect(late)  # the first use waits, for the self-test
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(200_000_000)
        late.copy_(resident)
        values = noiseless.protect(late)
        assert not stream.query()
        assert_same(values, noiseless.protect(CROPS))


@needs_torch
def test_capture_into_a_graph_is_refused(noiseless):
    resident = torch.from_numpy(CROPS).cuda()
    with pytest.raises(DeviceError, match="same noise"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        noiseless.protect(resident)


def test_a_cupy_array_is_protected(noiseless):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        assert_same(noiseless.protect(cupy.asarray(CROPS)), noiseless.protect(CROPS))
