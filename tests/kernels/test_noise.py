import multiprocessing
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyprivface import Profile, kernels, testing
from pyprivface.kernels import reference

KEY = bytes(range(32))
ONE = bytes(31) + b"\x01"

# RFC 8439, appendix A.1: key, the nonce's last 64 bits, block counter, key stream.
VECTORS = [
    (bytes(32), 0, 0, "76b8e0ada0f13d90405d6ae55386bd28bdd219b8a08ded1aa836efcc8b770dc7"
                      "da41597c5157488d7724e03fb8d84a376a43b8f41518a11cc387b669b2ee6586"),
    (bytes(32), 0, 1, "9f07e7be5551387a98ba977c732d080dcb0f29a048e3656912c6533e32ee7aed"
                      "29b721769ce64e43d57133b074d839d531ed1f28510afb45ace10a1f4b794d6f"),
    (ONE, 0, 1, "3aeb5224ecf849929b9d828db1ced4dd832025e8018b8160b82284f3c949aa5a"
                "8eca00bbb4a73bdad192b5c42f73f2fd4e273644c8b36125a64addeb006c13a0"),
    (bytes(32), 2 << 56, 0, "c2c64d378cd536374ae204b9ef933fcd1a8b2288b3dfa49672ab765b54ee27c7"
                            "8a970e0e955c14f3a88e741b97c286f75f8fc299e8148362fa198a39531bed6d"),
]  # fmt: skip


def blocks(key, face, count):
    """The kernel's words, back in the order of the key stream."""
    return testing.noise_words(key, face, 16 * count).reshape(-1, 16, 16).swapaxes(1, 2).reshape(-1, 16)


@pytest.mark.parametrize(("key", "face", "counter", "stream"), VECTORS)
def test_the_words_are_rfc_8439s(target, key, face, counter, stream):
    assert blocks(key, face, 16)[counter].tobytes().hex() == stream


def test_every_lane_and_group_follows_libsodiums_stream(target):
    from nacl.bindings import crypto_aead_chacha20poly1305_ietf_encrypt as encrypt

    face = 0x0123456789
    stream = encrypt(bytes(64 * 79), None, bytes(4) + face.to_bytes(8, "little"), KEY)[:-16]  # from block 1
    assert blocks(KEY, face, 80)[1:].tobytes() == stream


def assert_matches_reference(profile, crops):
    words = [testing.noise_words(KEY, face, profile.span.size) for face in range(len(crops))]
    expected = reference.protect(profile, crops, np.reshape(words, (-1, *profile.shape)))
    off = abs(testing.protect(profile, crops, KEY).astype(int) - expected)
    # In float64, a value within rounding of a boundary can fall on its other side.
    assert off.max() <= 2 and np.count_nonzero(off) <= 2 + 0.002 * off.size


def test_the_kernel_matches_the_numpy_reference(calibrated, crops):
    assert_matches_reference(calibrated, crops[7:9])


@given(keep=st.sampled_from([1, 255, 256, 257, 37044]) | st.integers(1, 5000), epsilon=st.floats(0.01, 500))
def test_any_size_and_budget_matches_the_reference(crops, keep, epsilon):
    assert_matches_reference(Profile.calibrate(crops[:4], keep=keep, epsilon_mean=epsilon), crops[3:5])


@pytest.mark.parametrize(
    "kept",
    [[37043], [13, 14, 195, 196], range(0, 37044, 2), range(5, 37044, 1009), range(63 * 196, 65 * 196)],
    ids=["last", "across rows", "every other", "scattered", "chroma alone"],
)
def test_any_choice_of_coefficients_matches_the_reference(target, crops, kept):
    bound, span = np.full(len(kept), 100, np.float32), np.full(len(kept), 200)
    fields = {"layout": "compact", "kept": np.array(kept), "low": -bound, "high": bound, "span": span}
    assert_matches_reference(Profile(**fields, epsilon_total=2.0 * span.sum()), crops[3:5])


def test_one_key_gives_the_same_bits_on_every_target_and_thread_count(target, calibrated, crops):
    batch = crops[:2] if calibrated.layout == "dctdp" else np.tile(crops, (5, 1, 1, 1))[:77]
    found = testing.protect(calibrated, batch, KEY, threads=3)
    kernels.force_target(next(iter(kernels.built_targets())))
    assert np.array_equal(found, testing.protect(calibrated, batch, KEY, threads=1))


@pytest.fixture(scope="session")
def noisy(crops):
    return Profile.calibrate(crops, epsilon_mean=1)


def test_the_noise_is_two_sided_geometric(target, noisy, crops):
    batch = np.tile(crops[:1], (400, 1, 1, 1))
    clean = reference.protect(noisy, batch[:1], np.full((1, *noisy.shape), 0x7FFFFFFF, np.uint32))
    noise = np.clip(testing.protect(noisy, batch, KEY).astype(int) - clean, -20, 20)
    expected = np.diff([0, *scipy.stats.dlaplace(noisy.noise_rate).cdf(np.arange(-20, 20)), 1])
    assert scipy.stats.chisquare(np.bincount(noise.ravel() + 20), expected * noise.size).pvalue > 1e-3


def assert_unrelated(rows):
    """Two captures of one crop agree on about 6% of the values by chance."""
    for a, b in combinations(rows, 2):
        assert np.mean(a == b) < 0.15


def test_noise_is_fresh_across_faces_calls_and_threads(target, noisy, crops):
    batch = np.tile(crops[:1], (40, 1, 1, 1))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: noisy.protect(batch, threads=2), range(4)))
    assert_unrelated([*results[0], *(result[0] for result in results[1:])])


def test_no_two_channels_of_a_dctdp_face_share_noise(crops):
    profile = Profile.calibrate(crops[:2], layout="dctdp", epsilon_mean=0.1)
    first, second = profile.protect(crops[[0, 0]]).astype(np.float32).reshape(2, 189, -1)
    assert abs(np.corrcoef(first - second) - np.eye(189)).max() < 0.08


def test_seeding_other_libraries_does_not_reach_the_noise(noisy, crops):
    def capture():
        random.seed(0), np.random.seed(0), torch.manual_seed(0)  # noqa: NPY002
        return noisy.protect(crops[:1])

    assert_unrelated([capture(), capture()])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_children_draw_their_own_noise_and_can_use_threads(target, noisy, crops):
    batch = np.tile(crops[:1], (64, 1, 1, 1))
    before = noisy.protect(batch, threads=2)[0]
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    children = [
        context.Process(target=lambda: queue.put(noisy.protect(batch, threads=2)[0])) for _ in range(3)
    ]
    for child in children:
        child.start()
    assert_unrelated([before, noisy.protect(batch)[0], *(queue.get(timeout=60) for _ in children)])
    for child in children:
        child.join()


def test_other_python_threads_run_while_the_kernel_does(crops, request):
    interval = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(interval))
    profile, events = Profile.calibrate(crops[:2], layout="dctdp", epsilon_mean=1), []
    batch = np.tile(crops, (4, 1, 1, 1))
    sys.setswitchinterval(1000)  # only letting go of the GIL can now hand it over
    worker = threading.Thread(target=lambda: events.append(len(profile.protect(batch, threads=1))))
    worker.start()
    time.sleep(0)
    events.append("main")
    worker.join()
    assert events == ["main", 64]


def test_dctdp_channels_without_a_budget_are_zero_and_leave_the_others_as_they_were(target, crops):
    whole = Profile.calibrate(crops[:4], layout="dctdp", epsilon_mean=2)
    sent = np.isin(np.arange(189), [0, 7, 16, 62, 70, 188])
    span = whole.span * sent[:, None, None]
    span[16].flat[:-1] = 0  # one coefficient is enough
    span[16, -1, -1] = whole.span[16, -1, -1]
    sparse = replace(whole, span=span, epsilon_total=whole.epsilon_total * span.sum() / whole.span.sum())
    found, expected = (testing.protect(profile, crops[5:7], KEY) for profile in (sparse, whole))
    assert found[:, 0].any() and (found == expected * (span > 0)).all()
