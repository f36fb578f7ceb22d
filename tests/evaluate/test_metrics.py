import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from pyprivface.errors import InputError
from pyprivface.evaluate import pair_accuracy, roc, tar_at_far

SAME = np.arange(20_000) % 2 == 0
SCORES = np.random.default_rng(0).normal(size=20_000) + 2 * SAME


def test_two_normals_give_the_closed_form():
    assert pair_accuracy(SCORES, SAME) == pytest.approx(stats.norm.cdf(1), abs=0.006)
    assert tar_at_far(SCORES, SAME, 0.1) == pytest.approx(stats.norm.sf(stats.norm.isf(0.1) - 2), abs=0.015)


def test_roc_agrees_with_scikit_learn_when_scores_tie():
    scores = SCORES.round(1)
    np.testing.assert_allclose(roc(scores, SAME), roc_curve(SAME, scores, drop_intermediate=False)[:2])


def test_each_fold_is_judged_by_the_threshold_of_the_others():
    assert pair_accuracy([1, 0, 11, 10], [True, False, True, False], [0, 0, 1, 1]) == 0.5


def test_an_unusable_pair_of_either_kind_counts_against_the_score():
    scores = SAME[:100].astype(float)
    assert pair_accuracy(scores, SAME[:100]) == 1
    scores[:10] = np.nan
    assert pair_accuracy(scores, SAME[:100]) == pytest.approx(0.9)
    assert tar_at_far(scores, SAME[:100], 0.5) == pytest.approx(0.9)
    assert pair_accuracy(np.full(100, np.nan), SAME[:100]) == 0


def test_pairs_of_one_kind_are_refused():
    with pytest.raises(InputError):
        pair_accuracy([0.1, 0.2], [True, True])
