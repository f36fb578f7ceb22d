"""The guarantee, for the sampler as built. Every target gives the same bits (test_noise.py)."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import scipy.stats

from pyprivface import Profile, testing
from pyprivface.kernels import block_dct
from pyprivface.profile import SHIPPED

counts = cache(testing.count_outputs)
FLOOR = 256  # words that give each output whatever the input


def worst_loss(step_epsilon, low, high):
    return abs(np.log(counts(step_epsilon, low) / counts(step_epsilon, high))).max()


@pytest.mark.parametrize("step_epsilon", [1 / 256, 0.05, 0.125, 1.0, 6.0])
def test_one_grid_step_changes_no_outputs_odds_by_more_than_its_epsilon(step_epsilon):
    # From one end of the widest grid, the outputs show the noise up to 240 steps out.
    assert 0.75 * step_epsilon < worst_loss(step_epsilon, -112, -111) <= step_epsilon


def test_the_exact_probabilities_are_two_sided_geometric_over_a_uniform_floor():
    found = counts(0.125, -111)
    noise = scipy.stats.dlaplace(0.125 - 2**-11, loc=-111)
    expected = np.diff([0, *noise.cdf(np.arange(-128, 127)), 1]) * (2**32 - 2**16) + FLOOR
    assert found.sum() == 2**32
    np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2)


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.profile")))
def test_a_shipped_profile_spends_no_more_than_it_states(name):
    profile = Profile.load(name)
    # The noise does not depend on the grid value, so one step's worst loss adds up over every span.
    step = worst_loss(profile.step_epsilon, 0, 1)
    assert 0.99 * profile.epsilon_total < step * profile.span.sum() <= profile.epsilon_total
    assert profile.delta == 0 and counts(profile.step_epsilon, 0).min() >= FLOOR


def test_the_ends_of_a_range_are_within_the_coefficients_epsilon(crops):
    profile = Profile.calibrate(crops, epsilon_mean=0.5)
    span = int(profile.span.max())
    assert 0.49 < worst_loss(profile.step_epsilon, -(span // 2), span - span // 2) <= profile.epsilon_mean


def measured_epsilon(mechanism, pair):
    """A lower bound on epsilon that holds but for a chance of about 1e-9, from the test 'output > 0'."""
    outputs = [
        np.concatenate([mechanism(crop[None].repeat(100, 0)).ravel() for _ in range(4)]) for crop in pair
    ]
    bounds = []
    for cut in range(-6, 7):
        rare, common = sorted(np.count_nonzero(output > cut) for output in outputs)
        n = len(outputs[0])
        bounds.append(
            scipy.stats.beta.ppf(1e-11, max(common, 1), n - common + 1)
            / scipy.stats.beta.isf(1e-11, rare + 1, n - rare)
        )
    return np.log(max(bounds))


@pytest.fixture
def probe():
    """One channel at epsilon 1 a coefficient, and two crops far outside its range at either end."""
    edge = np.broadcast_to(np.where(np.arange(112) % 8 < 4, 255, 0).astype(np.uint8)[:, None], (112, 112, 3))
    ones = np.ones(196)
    profile = Profile(
        layout="compact",
        kept=np.arange(196),
        low=-100 * ones,
        high=100 * ones,
        span=4 * ones,
        epsilon_total=196,
    )
    return profile, (edge, 255 - edge)


def test_an_empirical_attack_comes_close_to_epsilon_and_no_further(target, probe):
    profile, pair = probe
    assert 0.85 < measured_epsilon(profile.protect, pair) <= profile.epsilon_mean


def test_the_attack_catches_half_the_noise(probe):
    profile, pair = probe
    assert measured_epsilon(replace(profile, epsilon_total=2 * 196).protect, pair) > 1.5


def test_the_attack_catches_a_mechanism_without_clipping(probe):
    profile, pair = probe
    noise = scipy.stats.dlaplace(profile.noise_rate)

    def unclipped(crops):
        grid = np.rint(profile.select(block_dct(crops)) / profile.grid[0])
        return grid + noise.rvs(grid.shape, random_state=int(crops[0, 0, 0, 0]))

    assert measured_epsilon(unclipped, pair) > 1.5
