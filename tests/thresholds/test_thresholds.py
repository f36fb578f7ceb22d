import json

import numpy as np
import pytest
from scipy import stats

from pyprivface.errors import FormatError, InputError
from pyprivface.evaluate import open_set
from pyprivface.thresholds import Thresholds, cohort, fit_to_members
from pyprivface.thresholds.damage import Spoiled


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def on_sphere(people, photos, seed=0):
    """Two strangers' cosine is then 2 * Beta(63.5, 63.5) - 1."""
    rng = np.random.default_rng(seed)
    labels = np.arange(people).repeat(photos)
    return unit(rng.normal(size=(people, 128))[labels] + 0.6 * rng.normal(size=(len(labels), 128))), labels


def true_rate(score):
    return stats.beta.sf((score + 1) / 2, 63.5, 63.5)


def crowded(people, photos, seed):
    """Twelve kinds of face, of which some are far more alike than others."""
    kinds = np.random.default_rng(99).normal(size=(12, 64)) * np.linspace(0.3, 1.8, 12)[:, None]
    rng = np.random.default_rng(seed)
    labels = np.arange(people).repeat(photos)
    centres = kinds[rng.integers(12, size=people)] + rng.normal(size=(people, 64))
    return unit(centres[labels] + 0.65 * rng.normal(size=(len(labels), 64))), labels


@pytest.mark.parametrize("people", [2, 5, 40, 250])
def test_the_true_rate_is_never_above_the_stated_one(people):
    for seed in range(5):
        thresholds = Thresholds.fit(*on_sphere(people, 4, seed))
        for size in 1, 10, 1000, 10**6:
            assert size * true_rate(thresholds.threshold(1e-3, size)) <= 1e-3


def test_a_measured_rate_is_close_and_a_lower_one_is_called_extrapolated():
    thresholds = Thresholds.fit(*on_sphere(250, 4))
    assert 0.4e-2 < true_rate(thresholds.threshold(1e-2)) <= 1e-2
    assert not thresholds.extrapolated(1e-2, 1) and thresholds.extrapolated(1e-2, 100)


def test_forty_people_are_enough_to_match_members():
    result = open_set([(faces := on_sphere(300, 2, 1))[0]], faces[1], Thresholds.fit(*on_sphere(40, 10)), 100)
    assert result.members_found > 0.99 and result.extrapolated


def test_threshold_and_chance_are_inverse_and_follow_the_size():
    thresholds = Thresholds.fit(*on_sphere(40, 4))
    sizes = 10 ** np.arange(8)
    levels = [thresholds.threshold(1e-3, size) for size in sizes]
    assert (np.diff(levels) > 0).all() and levels[-1] < 1
    assert list(map(thresholds.false_match_chance, levels, sizes, strict=True)) == pytest.approx([1e-3] * 8)
    assert thresholds.false_match_chance(-1.0, 5) == 1 and thresholds.false_match_chance(1.0) > 0


def test_a_person_with_many_photos_weighs_no_more_than_the_rest():
    vectors, labels = on_sphere(60, 2)
    rows = np.r_[np.arange(120), np.tile([0, 1], 200)]
    plain, skewed = Thresholds.fit(vectors, labels), Thresholds.fit(vectors[rows], labels[rows])
    assert skewed.threshold(1e-4) == pytest.approx(plain.threshold(1e-4), abs=2e-3)


@pytest.fixture(scope="module")
def normalised():
    return Thresholds.fit(*crowded(1000, 2, 0))


def test_normalisation_finds_more_members_and_keeps_the_rate(normalised, monkeypatch):
    monkeypatch.setattr(cohort, "MIN_PEOPLE", 10**9)
    plain = Thresholds.fit(*crowded(1000, 2, 0))
    vectors, labels = crowded(2000, 2, 1)
    before, after = (open_set([vectors], labels, thresholds, 100) for thresholds in (plain, normalised))
    assert after.members_found > before.members_found + 0.05
    assert after.strangers_let_in <= 2e-3


def test_an_unfamiliar_face_gains_nothing(normalised):
    assert (normalised.offsets(unit(np.random.default_rng(0).normal(size=(100, 64)))) >= 0).all()


def test_no_mean_is_one_persons_even_if_they_are_unlike_all_others():
    rng = np.random.default_rng(0)
    vectors = unit(np.r_[np.eye(256)[:20], np.c_[np.zeros((400, 20)), rng.normal(size=(400, 236))]])
    means = Thresholds.fit(vectors, np.arange(420)).cohort.means
    assert len(means) > 5 and means[:, :20].max() <= 1 / 8
    assert not len(Thresholds.fit(*on_sphere(40, 10)).cohort.means)


def test_bytes_round_trip(normalised):
    for thresholds, vectors in (
        (normalised, crowded(5, 1, 2)[0]),
        (Thresholds.fit(*on_sphere(9, 2)), on_sphere(5, 1)[0]),
    ):
        again = Thresholds.from_bytes(thresholds.to_bytes())
        assert again.threshold(1e-3, 500) == thresholds.threshold(1e-3, 500)
        assert (again.offsets(vectors) == thresholds.offsets(vectors)).all()


def test_version_1_keeps_its_meaning():
    fields = {"format": "pyprivface thresholds", "version": 1, "scores": [0, 0.8], "rates": [1, 1e-8]}
    fields |= {"measured_rate": 1e-3, "means": [[0.9, 0]], "floor": 0.5, "weight": 0.25}
    thresholds = Thresholds.from_bytes(json.dumps(fields).encode())
    assert thresholds.threshold(1e-3, 10) == pytest.approx(0.4)
    assert thresholds.offsets(np.eye(2, dtype=np.float32)) == pytest.approx([0.1, 0])
    for change in (
        {"rates": [1, 0]},
        {"scores": [0.8, 0]},
        {"floor": float("nan")},
        {"means": [1]},
        {"version": 3},
    ):
        with pytest.raises(FormatError):
            Thresholds.from_bytes(json.dumps(fields | change).encode())


def test_bad_input_is_refused():
    vectors, labels = on_sphere(4, 2)
    for arguments in (
        (vectors, labels[1:]),
        (vectors, 0 * labels),
        (2 * vectors, labels),
        (np.nan * vectors, labels),
    ):
        with pytest.raises(InputError):
            Thresholds.fit(*arguments)


def test_twenty_people_keep_the_rate_in_a_crowded_population():
    others = crowded(3000, 1, 99)[0]
    cosines = (others @ others.T)[np.triu_indices(len(others), 1)]
    rates = [np.mean(cosines >= Thresholds.fit(*crowded(20, 4, seed)).threshold()) for seed in range(20)]
    assert max(rates) <= 1e-3


@pytest.mark.parametrize("size", [20, 300])
def test_members_stand_in_for_a_small_calibration(size):
    vectors, labels = crowded(4000, 2, 1)
    result = open_set([vectors], labels, Thresholds.fit(*crowded(20, 4, 0)), size, draws=4)
    assert result.strangers_let_in <= 1.3e-3
    assert result.members_found > (0.7 if size == 300 else 0.05)


def test_spoiled_strangers_are_discounted_and_faceless_signatures_refused():
    rng, (vectors, labels) = np.random.default_rng(3), on_sphere(200, 2)
    fog, void = unit(rng.normal(size=(2, 128)))

    def foggy(clear, depth):
        return unit(clear + depth * fog)

    groups = [rng.choice(200, 12, replace=False) * 2 for _ in range(24)]
    spoiled = [Spoiled(0, rows, foggy(vectors[rows], 0.06 * n)) for n, rows in enumerate(groups)]
    faceless = [unit(void + 0.03 * rng.normal(size=(12, 128)))]
    thresholds = Thresholds.from_bytes(Thresholds.fit(vectors, labels, spoiled, faceless).to_bytes())

    strangers = on_sphere(500, 1, seed=1)[0]
    assert not thresholds.refused(strangers).any() and np.mean(thresholds.offsets(strangers) > 0) < 0.2
    for depth in 0.6, 1:
        seen = foggy(strangers, depth)
        cosines, offsets, pairs = seen @ seen.T, thresholds.offsets(seen), np.triu_indices(500, 1)
        assert np.mean(cosines[pairs] >= thresholds.threshold()) > 0.1
        assert np.mean((cosines - offsets - offsets[:, None])[pairs] >= thresholds.threshold()) < 3e-3
    assert thresholds.refused(unit(void + 0.03 * rng.normal(size=(50, 128)))).all()
    assert thresholds.refused(foggy(strangers, 4)).mean() > 0.5


@pytest.mark.parametrize("size", [500, 1000, 1600])
def test_many_members_make_up_for_the_cohort_that_twenty_people_lack(normalised, size):
    vectors, labels = crowded(5000, 2, 1)
    few, many = (
        open_set([vectors], labels, thresholds, size, draws=3)
        for thresholds in (Thresholds.fit(*crowded(20, 4, 0)), normalised)
    )
    assert few.members_found > many.members_found - 0.08
    assert few.strangers_let_in <= 1.3e-3


def test_thresholds_that_hold_members_are_never_saved():
    fitted = fit_to_members(Thresholds.fit(*crowded(20, 4, 0)), *crowded(200, 1, 1))
    with pytest.raises(InputError, match="members' signatures"):
        fitted.to_bytes()


def heavy_tailed(people, seed):
    """Faces differ in how many features they show, which bends strangers' curve more than any encoder has."""
    rng = np.random.default_rng(seed)
    return unit(rng.normal(size=(people, 256)) * rng.lognormal(sigma=0.8, size=(people, 256)))


@pytest.mark.parametrize(
    ("draw", "most"), [(heavy_tailed, 2e-3), (lambda people, seed: on_sphere(people, 1, seed)[0], 1e-3)]
)
def test_the_extrapolation_follows_the_bend_of_each_encoder(draw, most):
    others = draw(5000, 99)
    cosines = (others @ others.T)[np.triu_indices(len(others), 1)]
    fits = [Thresholds.fit(draw(250, seed), np.arange(250)) for seed in range(10)]
    rate = np.mean([np.mean(cosines >= fit.threshold(1e-3, 250)) for fit in fits]) * 250
    assert 0.1e-3 < rate <= most


def test_a_few_people_under_two_names_leave_a_large_calibration_as_it_was():
    vectors, labels = on_sphere(600, 2)
    renamed = labels.copy()
    renamed[1:24:2] = 600 + np.arange(12)
    clean, doubled = (Thresholds.fit(vectors, each).threshold(1e-3, 100) for each in (labels, renamed))
    assert doubled == pytest.approx(clean, abs=0.005)


def test_the_rate_holds_where_scattered_kinds_take_over_from_tight_ones():
    others = crowded(6000, 1, 99)[0]
    pairs, rates = np.triu_indices(len(others), 1), []
    for seed in range(1, 5):
        thresholds = Thresholds.fit(*crowded(1000, 2, seed))
        offsets = thresholds.offsets(others)
        scores = (others @ others.T - offsets - offsets[:, None])[pairs]
        rates.append(1000 * np.mean(scores >= thresholds.threshold(1e-3, 1000)))
    assert np.mean(rates) <= 1.2e-3


def test_members_as_their_own_cohort_take_an_empty_batch():
    fitted = fit_to_members(Thresholds.fit(*crowded(20, 4, 0)), *crowded(200, 1, 1))
    assert fitted.has_cohort and fitted.offsets(np.zeros((0, 64), np.float32)).shape == (0,)


def of_one_kind(people, seed, likeness):
    """They share a little of one face, and more with the others of their sixtieth."""
    rng, shared = np.random.default_rng(seed), np.random.default_rng(7).normal(size=(61, 128))
    kind = shared[60] + 1.5 * shared[rng.integers(60, size=people)]
    return unit(rng.normal(size=(people, 128)) + likeness * kind)


@pytest.mark.parametrize("likeness", [0.2, 0.25, 0.3])
def test_the_rate_holds_for_a_few_dozen_members_who_are_only_a_little_alike(likeness):
    release, others = Thresholds.fit(of_one_kind(250, 0, 0), np.arange(250)), of_one_kind(2000, 99, likeness)
    cosines = (others @ others.T)[np.triu_indices(len(others), 1)]
    fits = [fit_to_members(release, of_one_kind(40, seed, likeness), np.arange(40)) for seed in range(1, 21)]
    assert 40 * np.mean(cosines >= release.threshold(0.01, 40)) > 0.013
    assert 40 * np.mean([np.mean(cosines >= fit.threshold(0.01, 40)) for fit in fits]) <= 0.013
