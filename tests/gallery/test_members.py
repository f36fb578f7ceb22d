"""Pooling, and thresholds that follow the members."""

import numpy as np
import pytest

from pyprivface import Gallery, Signature


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@pytest.fixture
def population(bare_release):
    """population(n, photos): signatures by person. All people share `likeness` of one face."""
    rng = np.random.default_rng(5)
    common = rng.normal(size=128)

    def make(people, photos=1, likeness=0.0, noise=0.5):
        faces = likeness * common + rng.normal(size=(people, 1, 128))
        vectors = unit(faces + noise * rng.normal(size=(people, photos, 128)))
        return [[Signature(vector, bare_release.fingerprint) for vector in own] for own in vectors]

    return make


def enrol(gallery, people, photos=1, prefix=""):
    names = [f"{prefix}{n}" for n in range(len(people)) for _ in range(photos)]
    gallery.enroll_many(names, [photo for own in people for photo in own[:photos]], insist=True)


def share_accepted(gallery, signatures):
    return np.mean([bool(match) for match in gallery.identify(signatures)])


@pytest.mark.parametrize("size", [8, 60, 400])
def test_the_rate_holds_among_people_far_more_alike_than_the_release_expects(gallery, population, size):
    gallery.false_match_rate = 0.01
    members = population(size, 2, likeness=1)
    enrol(gallery, members)
    assert share_accepted(gallery, [own[0] for own in population(3000, likeness=1)]) <= 0.015
    assert share_accepted(gallery, [own[1] for own in members]) > 0.95


def test_pooling_finds_more_members_and_no_more_strangers(gallery, population, bare_release, key, tmp_path):
    members, strangers = population(100, 6, noise=1.4), population(3000, 3, noise=1.4)
    with Gallery(tmp_path / "single.db", bare_release, key) as single:
        enrol(single, members)
        enrol(gallery, members, 3)
        found = [share_accepted(opened, [own[3] for own in members]) for opened in (single, gallery)]
    found.append(share_accepted(gallery, [Signature.pool(own[3:]) for own in members]))
    assert found[0] + 0.2 < found[1] < found[2]
    gallery.false_match_rate = 0.01
    assert share_accepted(gallery, list(map(Signature.pool, strangers))) <= 0.015


def test_a_few_twins_or_one_forged_signature_move_the_threshold_little(gallery, population, bare_release):
    members = population(120, 2, likeness=1)
    enrol(gallery, members[:100])
    before = gallery.thresholds.threshold(size=100)
    enrol(gallery, members[100:], prefix="later ")
    enrol(gallery, [own[1:] for own in members[:4]], prefix="twin ")
    forged = Signature(unit(np.sum([own[0] for own in members], 0)), bare_release.fingerprint)
    gallery.enroll("everyone", forged, insist=True)
    assert gallery.thresholds.threshold(size=100) == pytest.approx(before, abs=0.025)


def test_nothing_of_the_forgotten_stays_in_the_thresholds(gallery, population, reopen, bare_release):
    alike = np.array([own[0] for own in population(10, likeness=1)])

    def cosine_needed(opened):
        return opened.thresholds.threshold() + 2 * opened.thresholds.offsets(alike).mean()

    enrol(gallery, population(200))
    usual = cosine_needed(gallery)
    enrol(gallery, population(40, likeness=1), prefix="alike ")
    assert cosine_needed(gallery) > usual + 0.1
    for leaving in ["alike 0"], [f"alike {n}" for n in range(40)]:
        before = gallery.thresholds
        gallery.forget(leaving)
        with reopen() as fresh:
            assert gallery.thresholds is not before
            assert cosine_needed(gallery) == cosine_needed(fresh)
    assert cosine_needed(gallery) == usual
