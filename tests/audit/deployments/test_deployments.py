import math

import numpy as np
import pytest

from pyprivface import PersonalKey, Signature
from pyprivface.audit import Deployment, Split
from pyprivface.audit.attackers.evidence import unit
from pyprivface.audit.deployments import Exposure, Trial, holdings
from pyprivface.audit.deployments.comparing import linked, recognised
from pyprivface.audit.deployments.gathering import Gathered, Simulation, attack_gathered, leading_axes, spread
from pyprivface.audit.errors import AuditError
from pyprivface.audit.pressure import highest

PEOPLE, DIMENSION = 300, 48
LABELS = np.repeat(np.arange(PEOPLE), 10)
SPLIT = Split.deal(LABELS)


def population(common=0.0, looseness=0.2):
    """`common` 2.4 gives strangers the cosines that dlib does, and 0 those of a modern backbone."""
    rng = np.random.default_rng(0)
    scatter = rng.standard_normal((len(LABELS), DIMENSION)) * np.geomspace(1.5, 0.5, DIMENSION) * looseness
    return unit(common + rng.standard_normal((PEOPLE, DIMENSION))[LABELS] + scatter)


@pytest.fixture(scope="module", params=[0, 2.4], ids=["modern", "dlib"])
def trial(request):
    return Trial(population(request.param), SPLIT)


@pytest.mark.parametrize("deployment", ["personal_key", "on_device"])
def test_no_attacker_learns_who_one_capture_is(trial, deployment):
    exposure = getattr(trial, deployment)({})
    assert exposure.figures.lower_bound == 0 and exposure.figures.estimate < 0.02
    assert max(exposure.figures.p_guess, exposure.linked) < 3 / PEOPLE


def test_the_same_attackers_break_each_weaker_lock(trial):
    bounds = {
        (lock, attacker): result.at(2).lower_bound
        for lock, state in trial.controls().items()
        for attacker, result in state.items()
    }
    assert min(bounds["no lock", "K1"], bounds["one key for all", "K3"]) > math.log(PEOPLE) - 0.1
    assert bounds["a shuffle", "K2"] > 1
    assert bounds["a shuffle", "K1"] == bounds["one key for all", "K1"] == 0


def test_the_bytes_that_stand_for_a_row_would_identify_it_in_the_clear(monkeypatch):
    class NoCipher(holdings.Aead):
        def encrypt(self, data, nonce):
            return type("Box", (), {"ciphertext": data})

    monkeypatch.setattr(holdings, "Aead", NoCipher)
    assert linked(holdings.encrypted(population()), SPLIT) > 0.9


def test_what_the_gathering_attackers_read_is_the_same_under_a_lock():
    plain, key = population()[:10], PersonalKey(bytes(32))
    locked = np.array([key.lock(Signature(row, bytes(16))).vector for row in plain])
    first, second = (np.abs(x.mean(0) @ leading_axes(x - x.mean(0))) for x in (plain, locked))
    np.testing.assert_allclose(first, second, atol=1e-4)
    assert spread(plain) == pytest.approx(spread(locked), abs=1e-4)


def test_aligning_the_scatter_succeeds_on_a_key_that_is_never_renewed():
    simulation = Simulation(population(), SPLIT)
    few, many = (simulation.attack(captures, 0.95).at(2) for captures in (10, 10_000))
    assert few.lower_bound == 0 and many.lower_bound > 3


def test_cosines_give_away_people_whose_captures_vary_by_very_different_amounts():
    looseness = np.geomspace(0.003, 0.5, PEOPLE)[LABELS, None]
    by_cosines = attack_gathered(population(looseness=looseness), SPLIT, 0.05)[0]
    assert by_cosines.captures == 5 and by_cosines.result.at(2).lower_bound > 0.5


def test_a_deployments_figure_takes_in_what_is_certified_within_a_keys_life():
    simulation = Simulation(population(), SPLIT)
    nothing, much = (simulation.attack(captures, 0.95) for captures in (2, 3000))
    bound = highest([much]).lower_bound
    in_time, overdue = (Exposure({"A0": nothing}, 0, [Gathered("K5", count, much)]) for count in (100, 101))
    assert in_time.figures.estimate == in_time.figures.lower_bound == bound > 1
    assert overdue.figures.lower_bound == 0


def test_recognition_and_linking_are_whole_on_clean_signatures_and_chance_on_noise():
    assert recognised(population(), SPLIT) == linked(population(), SPLIT) == pytest.approx(1)
    noise = population(looseness=1000)
    assert recognised(noise, SPLIT) < 0.004 and linked(noise, SPLIT) < 3 / PEOPLE


def test_an_unknown_deployment_is_refused_with_the_known_ones():
    with pytest.raises(AuditError, match="on-device, personal-key, edge, thin-client"):
        Deployment("cloud")
