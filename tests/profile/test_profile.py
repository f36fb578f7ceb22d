import struct
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyprivface import PrivFaceError, Profile
from pyprivface.kernels import block_dct
from pyprivface.profile import budget


def test_dctdp_at_the_papers_budget(crops):
    profile = Profile.calibrate(crops, layout="dctdp", epsilon_mean=0.5)
    assert (profile.epsilon_total, profile.epsilon_mean, profile.delta) == (1_185_408, 0.5, 0)
    assert np.count_nonzero(profile.span == 0) == 116_820
    values = profile.protect(crops[:1])
    assert values.shape == (1, 189, 112, 112) and values.dtype == np.int8
    assert not values[0, profile.span == 0].any()


def test_ranges_are_the_extremes_however_the_crops_arrive(crops):
    profile = Profile.calibrate(crops, epsilon_total=1000, keep=100)
    coefficients = profile.select(block_dct(crops))
    assert np.array_equal(profile.low, coefficients.min(0)) and np.array_equal(
        profile.high, coefficients.max(0)
    )
    for form in (list(crops), (crops[at : at + 5] for at in range(0, 16, 5)), torch.from_numpy(crops)):
        assert Profile.calibrate(form, epsilon_total=1000, keep=100).fingerprint == profile.fingerprint


def test_a_quantile_range_clips_about_that_share_at_each_end():
    crops = np.random.default_rng(0).integers(0, 256, (300, 112, 112, 3), np.uint8)
    profile = Profile.calibrate(crops, epsilon_mean=1, quantile=0.05)
    assert np.mean(profile.select(block_dct(crops)) > profile.high) == pytest.approx(0.05, abs=0.003)


def test_the_noise_scale_is_range_over_epsilon(crops):
    profile = Profile.calibrate(crops, epsilon_mean=0.8)
    noisy = profile.dequantize(profile.protect(crops))
    error = (noisy - profile.select(block_dct(crops))) / (profile.high - profile.low)
    assert abs(error).mean() == pytest.approx(1 / 0.8, rel=0.03) and abs(error.mean()) < 0.05


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=300), st.floats(0.01, 1e4))
def test_spans_follow_the_shares_to_within_a_step(shares, mean):
    spans, shares = budget.spans(shares, mean * len(shares)), np.array(shares)
    assert 1 <= spans.max() <= 224 and mean * len(shares) / spans.sum() >= 1 / 256
    assert abs(spans - shares / shares.max() * spans.max()).max() <= 1


def test_a_torch_tensor_gives_a_torch_tensor(calibrated, crops):
    assert calibrated.protect(torch.from_numpy(crops[:1])).dtype == torch.int8


def test_a_saved_profile_loads_whole(calibrated, tmp_path):
    replace(calibrated, stem=b"graph", card={"data": "é"}).save(tmp_path / "mine")
    loaded = Profile.load(tmp_path / "mine")
    assert (loaded.fingerprint, loaded.stem, loaded.card) == (calibrated.fingerprint, b"graph", {"data": "é"})


@given(st.data())
def test_a_damaged_profile_is_refused(crops, data):
    whole = bytearray(Profile.calibrate(crops[:2], epsilon_mean=1, keep=4).to_bytes())
    at = data.draw(st.integers(0, len(whole) - 1))
    with pytest.raises(PrivFaceError):
        Profile.from_bytes(bytes(whole[:at]))
    whole[at] ^= data.draw(st.integers(1, 255))
    with pytest.raises(PrivFaceError):
        Profile.from_bytes(bytes(whole))


def test_a_later_format_asks_for_an_upgrade(calibrated):
    with pytest.raises(PrivFaceError, match="upgrade"):
        Profile.from_bytes(b"PFPROFIL" + struct.pack("<I", 2) + calibrated.to_bytes()[12:])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "exactly one"),
        ({"epsilon_total": 1, "epsilon_mean": 1}, "exactly one"),
        *[({"epsilon_mean": bad}, "1/128") for bad in (0, -1, float("nan"), float("inf"))],
        ({"epsilon_mean": 1, "keep": 0}, "keep"),
        ({"epsilon_mean": 1, "quantile": 2}, "quantile"),
    ],
)
def test_senseless_settings_are_refused(crops, options, cause):
    with pytest.raises(PrivFaceError, match=cause):
        Profile.calibrate(crops, **options)


def test_crops_without_variety_are_refused(crops):
    for few, cause in ((crops[:1], "at least two"), (crops[[0, 0]], "all alike")):
        with pytest.raises(PrivFaceError, match=cause):
            Profile.calibrate(few, epsilon_mean=1)


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(PrivFaceError, match="balanced"):
        Profile.load("balnced")


def test_the_default_profile_fits_its_limits():
    profile = Profile.load("balanced")
    assert (
        profile.epsilon_total <= 30_000 and profile.span.size + 76 <= 4000 and len(profile.to_bytes()) <= 4e6
    )
