import numpy as np
import pytest
from scipy import special

from pyprivface.audit import Split, measure
from pyprivface.audit.pressure import highest, measurement, risk_of_entry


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


def test_the_risks_of_all_entries_sum_to_five_percent():
    assert 0.0499 < sum(map(risk_of_entry, range(1, 10_000))) < 0.05


def test_no_reported_estimate_lies_below_its_certified_bound():
    labels = np.repeat(np.arange(20), 20)
    timid = measure(lambda photos: np.eye(20)[labels[photos]], Split.deal(labels), temperature=1.0)
    assert timid.at(2).estimate < 1 < timid.at(2).lower_bound
    assert highest([timid]).estimate == highest([timid]).lower_bound == timid.at(2).lower_bound
