import numpy as np
import pytest
from scipy import special

from pyprivface.audit import ATTACKERS, Artifact, AuditError, Evidence, Split, measure, measurement
from pyprivface.audit.attackers.retrieval import gallery_scores
from pyprivface.audit.evidence import unit
from pyprivface.audit.membership import membership
from pyprivface.audit.pressure import attack, highest, risk_of_entry
from pyprivface.audit.split import GALLERY, WITH_EXPOSURE

LABELS = np.repeat(np.arange(30), 16)
SPLIT = Split.deal(LABELS)


def pressure(name, *artifacts):
    return measure(ATTACKERS[name](Evidence(artifacts, SPLIT)), SPLIT).at(2)


def test_split_gives_everyone_each_role_and_keeps_tracks_whole():
    labels = np.repeat(np.arange(20), 18)
    split = Split.deal(labels, np.arange(360) // 3, shares=WITH_EXPOSURE)
    assert (np.ptp(split.roles.reshape(-1, 3), axis=1) == 0).all()
    assert all(set(split.roles[labels == person]) == {0, 1, 2, 3} for person in range(20))


def test_split_of_two_photos_each_still_has_validation():
    split = Split.deal(np.repeat(np.arange(50), 2))
    assert (len(split.gallery), len(split.validation), len(split.query)) == (50, 5, 45)


@pytest.mark.parametrize("temperature", [0.004, 0.1])
def test_a0_is_the_log_mean_exp_of_cosines_over_uneven_galleries(temperature, features_of):
    labels = np.random.default_rng(0).permutation(np.repeat(np.arange(12), np.arange(12) * 7 % 23 + 3))
    split, features = Split.deal(labels), unit(features_of(labels, 0.5, dimension=512))
    cosines = features[split.query].astype(float) @ features.T / temperature
    mine = [(labels == person) & (split.roles == GALLERY) for person in range(12)]
    expected = np.transpose([special.logsumexp(cosines[:, m], 1) - np.log(m.sum()) for m in mine])
    scores = gallery_scores(features, split, temperature)(split.query)
    assert np.allclose(special.softmax(scores, 1), special.softmax(expected, 1), atol=1e-5)


@pytest.mark.parametrize("scale", [0.001, 1000])
@pytest.mark.parametrize("zipf", [0, 1])
def test_fitted_temperature_recovers_a_gaussian_channel_at_any_scale(scale, zipf, monkeypatch):
    monkeypatch.setattr(measurement, "_QUERY_SCORES", 50_000)  # several parts, on several threads
    rng = np.random.default_rng(0)
    labels, prior = np.arange(30_000) % 20, 1 / np.arange(1, 21) ** zipf
    prior /= prior.sum()
    signal = (rng.standard_normal((30_000, 20)) + 2 * np.eye(20)[labels]).astype(np.float32)
    norms = np.linalg.norm(special.softmax(2 * signal + np.log(prior), 1), axis=1)  # Bayes' posterior
    truth = 2 * np.log(np.average(norms, weights=prior[labels]) / np.linalg.norm(prior))
    result = measure(lambda photos: scale * signal[photos], Split.deal(labels), prior=prior)
    assert result.temperature == pytest.approx(scale / 2, rel=0.05)
    assert result.at(2).estimate == pytest.approx(truth, abs=0.05)
    assert truth - 0.15 < result.at(2).lower_bound < truth
    assert result.calibration.ece < 0.02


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
    assert {name for name in state if "missing" in state[name]} == {"A0-Graph", "A2", "A4"}
    assert "bank" in state["A2"]["missing"]
    assert state["A0"]["pressures"][0]["confidence"] == pytest.approx(0.99)  # three share the risk
    assert highest([attack([Artifact("", graph=np.zeros((480, 1), int))], SPLIT, ATTACKERS, 0.05)]) is None


def test_the_risks_of_all_entries_sum_to_five_percent():
    assert 0.0499 < sum(map(risk_of_entry, range(1, 10_000))) < 0.05


def test_attackers_cannot_read_the_labels_of_queries():
    assert (Evidence([], SPLIT).split.labels[SPLIT.query] == -1).all()


def test_an_attacker_that_returns_nan_is_an_error():
    with pytest.raises(AuditError, match="finite"):
        measure(lambda photos: np.full((len(photos), 30), np.nan), SPLIT)


def test_membership_sees_only_a_real_difference(features_of):
    members = np.arange(30) % 2 == 0
    memorised = np.where(members[LABELS, None], features_of(LABELS, 1.2), features_of(LABELS, 0.5))
    found = membership(Artifact("", memorised), SPLIT, members)
    assert found["p_value"] < 0.001 and found["auc"] > 0.9
    assert membership(Artifact("", features_of(LABELS, 0.7)), SPLIT, members)["p_value"] > 0.05
    assert "missing" in membership(Artifact("", memorised), SPLIT, np.arange(30) < 2)
