from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats

from pyprivface import Profile
from pyprivface.errors import InputError
from pyprivface.kernels import block_dct
from pyprivface.train import NoiseLayer
from pyprivface.train.graphs import PacketReader

CROPS = np.random.default_rng(0).integers(0, 256, (8, 112, 112, 3), dtype=np.uint8)


def as_input(crops):
    return torch.tensor(crops).permute(0, 3, 1, 2).float()


def scrambled(layer):
    """As after training: unequal shares, some too small to keep, and stretched ranges."""
    torch.manual_seed(0)
    with torch.no_grad():
        layer.rho += 1.5 * torch.randn_like(layer.rho)
        layer.log_width += 0.3 * torch.randn_like(layer.rho)
    return layer


def steps_from_layer(layer, profile, crops):
    """The layer's output, in the integers of `profile`."""
    values = layer(as_input(crops)).detach().numpy()
    if profile.kept is not None:
        values = values[:, np.isin(layer.start.kept, profile.kept)]
    step, origin = profile.grid
    steps = (values - origin)[:, step > 0] / step[step > 0]
    assert np.quantile(abs(steps - steps.round()), 0.99) < 0.01
    return steps.round().astype(int)


def chance_of_same_distribution(first, second):
    """Chi-squared over each column's histogram, with the rare values pooled."""
    statistic = freedom = 0
    for a, b in zip(first.T, second.T, strict=True):
        table = np.array([np.bincount(x.astype(int) + 128, minlength=256) for x in (a, b)])
        common = table.sum(0) >= 20
        table = np.c_[table[:, common], table[:, ~common].sum(1)]
        result = stats.chi2_contingency(table[:, table.any(0)], correction=False)
        statistic, freedom = statistic + result.statistic, freedom + result.dof
    return stats.chi2.sf(statistic, freedom)


@pytest.mark.parametrize("epsilon_mean", [0.05, 1, 10])  # at 0.05 the int8 clamp is busy
def test_training_sees_the_distribution_that_the_kernel_produces(epsilon_mean):
    layer = scrambled(NoiseLayer(Profile.calibrate(CROPS, epsilon_mean=epsilon_mean, keep=60, quantile=0.2)))
    profile, crops = layer.to_profile(), CROPS[[0] * 600]
    trained_on = steps_from_layer(layer, profile, crops)
    assert chance_of_same_distribution(trained_on, profile.protect(crops)) > 1e-6
    quieter = replace(profile, epsilon_total=1.5 * profile.epsilon_total)
    assert chance_of_same_distribution(trained_on, quieter.protect(crops)) < 1e-6


def test_training_sees_the_kernel_s_distribution_in_the_dctdp_layout():
    layer = NoiseLayer(Profile.calibrate(CROPS, layout="dctdp", epsilon_mean=0.5))
    profile = layer.to_profile()
    trained_on = steps_from_layer(layer, profile, CROPS[:1])[0]
    sent = profile.protect(CROPS[:1])[0, profile.span > 0]
    # Coefficients are grouped by their noiseless value, so a wrong transform or grid shows too.
    clean = replace(profile, epsilon_total=1e9).protect(CROPS[:1])[0, profile.span > 0]
    for level in range(-2, 3):
        assert (
            chance_of_same_distribution(trained_on[clean == level, None], sent[clean == level, None]) > 1e-6
        )


def test_each_sample_has_its_own_noise():
    torch.manual_seed(0)
    layer = NoiseLayer(Profile.calibrate(CROPS, epsilon_mean=1, keep=4000))
    a, b, c, d = layer.standardize(layer(as_input(CROPS[[0, 0, 0, 0]]))).detach()
    assert (a != b).float().mean() > 0.8 and abs(np.corrcoef(a - b, c - d)[0, 1]) < 0.1


@pytest.mark.parametrize("clamp", [False, True])
def test_an_exported_graph_reads_packets_as_training_read_the_layer(clamp):
    layer = scrambled(NoiseLayer(Profile.calibrate(CROPS, epsilon_mean=4, keep=200), clamp=clamp))
    profile, crops = layer.to_profile(), CROPS[[0] * 400]
    assert len(profile.kept) < 200
    read = PacketReader(layer, profile)(torch.tensor(profile.protect(crops)))
    trained_on = layer.standardize(layer(as_input(crops))).detach()
    error = ((read.var(0) + trained_on.var(0)) / 400).sqrt()
    assert ((read.mean(0) - trained_on.mean(0)).abs() <= 6 * error + 0.02).all()
    # Not the variance, which a single output of the uniform floor can swamp.
    assert read.abs().mean().item() == pytest.approx(trained_on.abs().mean().item(), rel=0.05)


def learn(layer, loss, steps=100):
    torch.manual_seed(0)
    optimizer = torch.optim.Adam(layer.parameters(), 0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        loss(layer).backward()
        optimizer.step()
    return layer


def test_the_budget_goes_to_the_coefficients_that_the_loss_needs_and_the_rest_are_pruned():
    profile = Profile.calibrate(CROPS, epsilon_mean=5, keep=40)
    clean = torch.tensor(profile.select(block_dct(CROPS)))
    layer = learn(NoiseLayer(profile), lambda layer: (layer(as_input(CROPS)) - clean)[:, :10].square().mean())
    learned = layer.to_profile()
    assert learned.kept.tolist() == profile.kept[:10].tolist()
    assert (learned.span * learned.step_epsilon).sum() == pytest.approx(200)


def test_a_learned_range_narrows_under_heavy_noise():
    profile = Profile.calibrate(CROPS, epsilon_mean=1, keep=40)
    clean = torch.tensor(profile.select(block_dct(CROPS)))
    layer = NoiseLayer(profile, learn_budget=False, learn_range=True)
    learned = learn(layer, lambda layer: (layer(as_input(CROPS)) - clean).square().mean()).to_profile()
    assert (learned.high - learned.low < 0.5 * (profile.high - profile.low)).all()
    assert (learned.span == profile.span).all()


def test_pruning_hands_small_shares_to_the_rest():
    profile = Profile.calibrate(CROPS, epsilon_total=20, keep=4)
    pruned = NoiseLayer(replace(profile, span=[1, 2, 3, 14]), prune=2.5).to_profile()
    assert pruned.kept.tolist() == profile.kept[2:].tolist() and pruned.span.tolist() == [4, 16]


def test_the_regularisers_have_their_closed_forms_and_pull_their_own_ways():
    profile = Profile(layout="compact", kept=[0, 1], low=[0, 0], high=[10, 30], span=[2, 6], epsilon_total=8)
    layer = NoiseLayer(profile)
    assert layer.range_penalty().item() == pytest.approx((2 * 10 + 6 * 30) / 2)
    assert layer.entropy_penalty().item() == pytest.approx(-stats.entropy([2, 6]))
    assert learn(NoiseLayer(profile), NoiseLayer.range_penalty).shares()[0] > 0.9
    assert learn(NoiseLayer(profile), NoiseLayer.entropy_penalty).to_profile().span.tolist() == [4, 4]


def test_channels_last_crops_are_refused():
    with pytest.raises(InputError, match="3, 112, 112"):
        NoiseLayer(Profile.calibrate(CROPS, epsilon_mean=1))(torch.tensor(CROPS))
