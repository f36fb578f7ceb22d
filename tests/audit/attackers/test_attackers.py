import numpy as np
import pytest
from scipy import special

from pyprivface.audit import ATTACKERS, Artifact, AuditError, Evidence, Split, measure
from pyprivface.audit.attackers import attack
from pyprivface.audit.attackers.evidence import unit
from pyprivface.audit.attackers.retrieval import gallery_scores
from pyprivface.audit.pressure import Missing, highest
from pyprivface.audit.split import GALLERY

LABELS = np.repeat(np.arange(30), 16)
SPLIT = Split.deal(LABELS)


def pressure(name, *artifacts):
    return measure(ATTACKERS[name](Evidence(artifacts, SPLIT)), SPLIT).at(2)


@pytest.mark.parametrize("temperature", [0.004, 0.1])
def test_a0_is_the_log_mean_exp_of_cosines_over_uneven_galleries(temperature, features_of):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(12), np.arange(12) * 7 % 23 + 3))
    split, features = Split.deal(labels), unit(features_of(labels, 0.5, dimension=512))
    cosines = features[split.query].astype(float) @ features.T / temperature
    mine = [(labels == person) & (split.roles == GALLERY) for person in range(12)]
    expected = np.transpose([special.logsumexp(cosines[:, m], 1) - np.log(m.sum()) for m in mine])
    scores = gallery_scores(features, split, temperature)(split.query)
    assert np.allclose(special.softmax(scores, 1), special.softmax(expected, 1), atol=1e-5)


@pytest.mark.parametrize("name", ["A0", "A1", "A3"])
def test_attackers_find_what_is_there_and_nothing_in_noise(name, features_of):
    assert pressure(name, Artifact("", features_of(LABELS, 1.5))).lower_bound > 3
    assert pressure(name, Artifact("", features_of(LABELS, 0))).lower_bound == 0


def test_the_linear_probe_sees_past_a_nuisance_that_blinds_cosines(features_of):
    features = features_of(LABELS, 1.5, dimension=300)
    features[:, :4] += 60 * np.random.default_rng(1).standard_normal((len(LABELS), 4))
    artifact = Artifact("", features)
    assert pressure("A0", artifact).p_guess < 0.5 < 0.7 < pressure("A1", artifact).p_guess


@pytest.mark.parametrize("name", ["A1", "A3"])
def test_a_probe_uses_an_encoder_that_fusion_leaves_out(features_of, name):
    first, second = (Artifact("", features_of(LABELS, 0.6, seed)) for seed in (1, 2))
    evidence = Evidence([first, second], SPLIT)
    evidence.features = unit(first.features)
    assert measure(ATTACKERS[name](evidence), SPLIT).at(2).p_guess > pressure(name, first).p_guess + 0.1


def test_fusion_adds_weak_encoders_up_and_ignores_a_useless_one(features_of):
    first, second = (Artifact("", features_of(LABELS, 0.6, seed)) for seed in (1, 2))
    junk = Artifact("", features_of(LABELS, 0, 3))
    alone = pressure("A0", first).p_guess
    assert pressure("A0", first, second).p_guess > alone + 0.1
    assert pressure("A0", junk, first).p_guess > alone - 0.03


def test_an_exact_bank_beats_a_small_gallery(features_of):
    encoder = Artifact("encoder", features_of(LABELS, 0.5))
    bank = Artifact("bank", bank=features_of(np.arange(30), 1000), bank_encoder="encoder")
    assert pressure("A2", encoder, bank).p_guess > pressure("A0", encoder).p_guess + 0.1


def test_a_graph_of_true_neighbours_helps_retrieval(features_of):
    encoder = Artifact("", features_of(LABELS, 0.5, dimension=64))
    graph = Artifact("", graph=LABELS[:, None] * 16 + np.arange(16))
    a0, helped = (ATTACKERS[name](Evidence([encoder, graph], SPLIT)) for name in ("A0", "A0-Graph"))
    assert measure(helped, SPLIT).calibration.log_loss < measure(a0, SPLIT).calibration.log_loss


def test_an_attacker_with_nothing_to_attack_is_missing_not_zero(features_of):
    state = attack([Artifact("", features_of(LABELS, 1))], SPLIT, ATTACKERS, 0.03)
    assert {name for name in state if isinstance(state[name], Missing)} == {"A0-Graph", "A2", "A4"}
    assert "bank" in state["A2"].missing
    assert state["A0"].pressures[0].confidence == pytest.approx(0.99)  # three share the risk
    assert (
        highest(attack([Artifact("", graph=np.zeros((480, 1), int))], SPLIT, ATTACKERS, 0.05).values())
        is None
    )


def test_attackers_cannot_read_the_labels_of_queries():
    assert (Evidence([], SPLIT).split.labels[SPLIT.query] == -1).all()


def test_an_attacker_that_returns_nan_is_an_error():
    with pytest.raises(AuditError, match="finite"):
        measure(lambda photos: np.full((len(photos), 30), np.nan), SPLIT)
