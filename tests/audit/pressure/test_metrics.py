import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

from pyprivface.audit import AuditError, calibration, vrpi
from pyprivface.audit.pressure.confidence import certified_mean
from pyprivface.audit.pressure.metrics import ORDERS


def exact(joint, alpha):
    """H_alpha(U) - H_alpha(U | Z) of a joint distribution (people, outputs), from Arimoto's definition."""
    phi = np.linalg.norm(joint, alpha, axis=0).sum()
    return alpha / (alpha - 1) * np.log(phi / np.linalg.norm(joint.sum(1), alpha))


def sample(joint, count, rng):
    """True posteriors and labels of independent queries."""
    labels, outputs = np.unravel_index(rng.choice(joint.size, count, p=joint.ravel()), joint.shape)
    return (joint / joint.sum(0)).T[outputs], labels


def enumerate_all(counts):
    """Every (person, output) as often as an integer table says, so that sample means are exact."""
    labels, outputs = (np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices(counts.shape))
    return (counts / counts.sum(0)).T[outputs], labels, counts.sum(1)


def random_channel(prior, rng):
    return prior[:, None] * rng.dirichlet(np.full(200, 0.03), len(prior)) + 1e-15


@pytest.mark.parametrize("alpha", ORDERS)
def test_symmetric_channel_matches_its_closed_form(alpha):
    people, right = 20, 0.62  # 31 of 50
    posteriors, labels, _ = enumerate_all(np.ones((people, people), int) + 30 * np.eye(people, dtype=int))
    result = vrpi(posteriors, labels, alpha)
    phi = (right**alpha + (people - 1) * ((1 - right) / (people - 1)) ** alpha) ** (1 / alpha)
    assert result.estimate == pytest.approx(np.log(people) + alpha / (alpha - 1) * np.log(phi))
    assert result.p_guess == pytest.approx(right)


def test_certainty_is_log_n_and_ignorance_is_zero():
    labels = np.arange(1000) % 50
    certain, blind = vrpi(np.eye(50)[labels], labels), vrpi(np.full((1000, 50), 0.02), labels)
    assert (certain.estimate, certain.p_guess) == pytest.approx((np.log(50), 1))
    assert certain.lower_bound == pytest.approx(np.log(50) + 2 * np.log(0.05) / 1000)  # Clopper-Pearson
    assert (blind.estimate, blind.lower_bound, blind.p_guess) == pytest.approx((0, 0, 0.02))


@pytest.mark.parametrize("zipf", [0, 1])
def test_estimate_of_the_true_posterior_is_within_five_hundredths(zipf):
    rng = np.random.default_rng(0)
    prior = 1 / np.arange(1, 101) ** zipf
    joint = random_channel(prior / prior.sum(), rng)
    posteriors, labels = sample(joint, 20_000, rng)
    for alpha in ORDERS:
        result = vrpi(posteriors, labels, alpha, prior)
        assert result.estimate == pytest.approx(exact(joint, alpha), abs=0.05)
        assert exact(joint, alpha) - 0.25 < result.lower_bound


@pytest.mark.parametrize("sharpening", [0.3, 1, 1.3, 8])
def test_lower_bound_holds_at_its_confidence_however_confident_the_attacker(sharpening):
    rng = np.random.default_rng(1)
    prior = 1 / np.arange(1, 21)
    joint = random_channel(prior / prior.sum(), rng)
    results = []
    for _ in range(100):
        posteriors, labels = sample(joint, 400, rng)
        results.append(vrpi(special.softmax(sharpening * np.log(posteriors), 1), labels, prior=prior))
    truth = exact(joint, 2)
    assert sum(result.lower_bound > truth for result in results) <= 5
    assert min(result.lower_bound for result in results) > 0
    if sharpening == 8:  # where the plug-in value is no bound
        assert all(result.estimate > truth for result in results)


def test_overconfidence_on_pure_noise_certifies_nothing():
    rng = np.random.default_rng(2)
    result = vrpi(special.softmax(50 * rng.standard_normal((5000, 100)), 1), rng.integers(0, 100, 5000))
    assert result.estimate > 4.4
    assert result.lower_bound == 0


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from(ORDERS))
def test_a_second_release_never_lowers_pressure_and_phi_bounds_guessing(seed, people, alpha):
    counts = np.random.default_rng(seed).integers(1, 4, (people, 3, 3)) ** 2
    results = []
    for table in (counts.sum(2), counts.reshape(people, -1)):
        posteriors, labels, prior = enumerate_all(table)
        result = vrpi(posteriors, labels, alpha, prior)
        assert result.estimate == pytest.approx(exact(table / table.sum(), alpha), abs=1e-9)
        phi = np.exp(result.estimate * (alpha - 1) / alpha) * np.linalg.norm(prior / prior.sum(), alpha)
        assert result.p_guess <= phi + 1e-9
        assert result.lower_bound <= result.estimate + 1e-9
        results.append(result.estimate)
    assert results[0] <= results[1] + 1e-9


def test_a_person_with_many_photos_weighs_no_more():
    labels = np.array([0] * 98 + [1, 1])
    assert vrpi(np.tile([0.9, 0.1], (100, 1)), labels).p_guess == pytest.approx(0.5)


def test_copies_of_a_query_add_no_confidence_when_grouped():
    labels = np.arange(40) % 10
    once = vrpi(np.eye(10)[labels], labels)
    copies = np.tile(labels, 25)
    assert vrpi(np.eye(10)[copies], copies).lower_bound > once.lower_bound + 0.1
    grouped = vrpi(np.eye(10)[copies], copies, groups=np.tile(np.arange(40), 25))
    assert grouped.lower_bound == pytest.approx(once.lower_bound)


def test_people_without_a_query_are_not_certified():
    labels = np.arange(5000) % 5
    assert vrpi(np.eye(10)[labels], labels).lower_bound < np.log(10) + 2 * np.log(0.5)


def test_high_orders_of_tiny_probabilities_do_not_underflow():
    people = 100_000
    posteriors = np.full((4, people), 1 / (people + 1), np.float32)
    posteriors[:, 0] *= 2
    expected = np.log(people) + 1000 / 999 * np.log(2 / (people + 1))
    assert vrpi(posteriors, np.zeros(4, int), 1000).estimate == pytest.approx(expected)


def test_calibration_matches_a_worked_example():
    posteriors = [[0.95, 0.05]] * 4 + [[0.35, 0.65]] * 4
    result = calibration(posteriors, [0, 0, 0, 1, 1, 1, 1, 0])
    assert result.ece == pytest.approx(0.5 * 0.2 + 0.5 * 0.1)
    assert result.log_loss == pytest.approx(-np.log([0.95] * 3 + [0.05] + [0.65] * 3 + [0.35]).mean())
    assert np.allclose(result.reliability, [(0.65, 0.75, 0.5), (0.95, 0.75, 0.5)])


@pytest.mark.parametrize(("mean", "count"), [(0.02, 5000), (0.5, 100), (0.9, 30), (0.7, 100_000)])
def test_certified_mean_of_equal_weights_is_the_relative_entropy_bound(mean, count):
    def excess(m):
        return count * stats.entropy([mean, 1 - mean], [m, 1 - m]) + np.log(0.05)

    expected = optimize.brentq(excess, 1e-9, mean)
    bound = certified_mean(mean, np.full(count, 1 / count), 0.95)
    assert expected - 0.01 * (mean - expected) <= bound <= expected + 1e-9


def test_certified_mean_is_not_fooled_by_one_heavy_coin():
    weights = np.r_[0.5, np.full(1000, 0.0005)]
    # The heavy term comes up 1 in one trial of 19, so its mean may be as low as that.
    assert 0.49 < certified_mean(1.0, weights, 0.95) <= 0.5 + 0.5 / 19


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"posteriors": [[2.0, 1.0]]}, "sum to 1"),
        ({"posteriors": [[np.nan, 1.0]]}, "sum to 1"),
        ({"posteriors": [[1.5, -0.5]]}, "non-negative"),
        ({"posteriors": [0.5, 0.5]}, "queries, people"),
        ({"labels": [2]}, "from 0 to 1"),
        ({"labels": ["Ada"]}, "integers"),
        ({"alpha": 1}, "above 1"),
        ({"confidence": 95}, "between 0 and 1"),
        ({"prior": [1, 1, 1]}, "2 non-negative"),
        ({"prior": [0, 1]}, "no weight"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(AuditError, match=message):
        vrpi(**{"posteriors": [[0.5, 0.5]], "labels": [0]} | change)
