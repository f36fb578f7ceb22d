"""Enrolment compares faces."""

import numpy as np
import pytest

from pyprivface import Signature
from pyprivface.gallery import DuplicateFaceError, OtherPersonError, enrolment


def counts(gallery):
    return {person.name: person.signatures for person in gallery.people()}


def kinds(admission):
    return {row: type(error) for row, error in admission.refused.items()}


def at_cosine(signature, cosine, towards):
    across = towards.vector - (towards.vector @ signature.vector) * signature.vector
    vector = cosine * signature.vector + np.sqrt(1 - cosine**2) * across / np.linalg.norm(across)
    return Signature(vector, signature.fingerprint)


@pytest.fixture
def apart(faces):
    """People with nothing in common, where random ones are alike by chance one time in thirteen."""
    return [Signature(axis, faces().fingerprint) for axis in np.eye(128)]


@pytest.mark.parametrize("place", range(3))
def test_an_outsider_is_refused_wherever_it_stands(gallery, faces, apart, place):
    photos = faces(2, like=apart[0])
    photos.insert(place, apart[1])
    with pytest.raises(OtherPersonError, match="--insist") as caught:
        gallery.enroll("Ada", photos)
    assert caught.value.row == place and len(gallery) == 0
    assert kinds(gallery.enroll_each(["Ada"] * 3, photos)) == {place: OtherPersonError}
    assert gallery.verify("Ada", apart[0]) and not gallery.verify("Ada", apart[1])


def test_the_enrolled_person_outweighs_any_number_of_new_photos(gallery, faces, apart):
    gallery.enroll("Ada", apart[0])
    photos = [*faces(100, like=apart[1]), faces(like=apart[0])]
    assert gallery.enroll_each(["Ada"] * 101, photos).refused.keys() == set(range(100))


@pytest.mark.parametrize(("own", "other", "kept"), [(1, 1, 0), (2, 2, 0), (3, 2, 3), (150, 50, 150)])
def test_a_new_name_goes_to_the_majority_or_to_nobody(gallery, faces, apart, own, other, kept):
    photos = faces(other, like=apart[1]) + faces(own, like=apart[0])
    assert gallery.enroll_each(["Ada"] * len(photos), photos).added == kept
    assert gallery.identify(apart[1]) is None


def test_a_hard_photo_that_would_not_verify_still_enrols(gallery, bare_release, apart):
    hard = at_cosine(apart[0], bare_release.thresholds.threshold(0.03), apart[1])
    gallery.enroll("Ada", apart[0])
    assert gallery.verify("Ada", hard) is None
    assert gallery.enroll("Ada", hard) == 1


def test_one_face_gets_one_name_and_its_hard_photos_go_with_it(gallery, bare_release, faces, apart):
    gallery.enroll("Ada", apart[0])
    with pytest.raises(DuplicateFaceError, match="enrolled as 'Ada'") as caught:
        gallery.enroll("Augusta", faces(like=apart[0]))
    assert caught.value.other == "Ada"
    hard = at_cosine(apart[0], bare_release.thresholds.threshold(0.03), apart[1])
    assert gallery.enroll_each(["Augusta"] * 2, [hard, faces(like=apart[0])]).added == 0
    gallery.forget("Ada")
    assert gallery.identify(apart[0]) is None


def test_one_call_cannot_give_a_face_several_names(gallery, faces):
    signatures = faces(1500)  # more than are searched at once
    for row in 3, 700, 1400, 1401:
        signatures[row] = faces(like=signatures[1])
    with pytest.raises(DuplicateFaceError):
        gallery.enroll_many(map(str, range(1500)), signatures)
    assert len(gallery) == 0
    refused = gallery.enroll_each(map(str, range(1500)), signatures).refused.keys()
    assert refused >= {3, 700, 1400, 1401} and 1 not in refused
    assert len(refused) <= 4 + 3  # one stranger in 1,000 is taken for someone


@pytest.mark.parametrize("alike", [0.0, 0.25])
def test_a_members_misfiled_photo_costs_neither_member_their_place(gallery, faces, apart, alike):
    """At 0.25, Bob resembles Ada enough for his photo to pass among hers."""
    bob = at_cosine(apart[0], alike, apart[1])
    photos = [*faces(3, like=apart[0]), *faces(4, like=bob)]
    assert gallery.enroll_each(["Ada"] * 4 + ["Bob"] * 3, photos).refused.keys() == {3}


def test_twins_enrol_by_insisting_and_then_add_photos_freely(gallery, faces, apart):
    twin = at_cosine(apart[0], 0.8, apart[1])
    gallery.enroll("Castor", apart[0])
    gallery.enroll("Pollux", twin, insist=True)
    gallery.enroll_many(["Castor", "Pollux"], [faces(like=apart[0]), faces(like=twin)])
    with pytest.raises(DuplicateFaceError):
        gallery.enroll("Pollux", faces(like=apart[0]))
    assert counts(gallery) == {"Castor": 2, "Pollux": 2}


@pytest.mark.parametrize(
    ("rival", "person", "error"), [("Bob", 0, DuplicateFaceError), ("Ada", 1, OtherPersonError)]
)
def test_a_writer_who_gets_in_between_is_compared_too(
    gallery, reopen, faces, apart, monkeypatch, rival, person, error
):
    screen = enrolment.Enroller._screen

    def then_another_writes(*arguments):
        monkeypatch.setattr(enrolment.Enroller, "_screen", screen)
        refused = screen(*arguments)
        with reopen() as other:
            other.enroll(rival, faces(like=apart[person]))
        return refused

    monkeypatch.setattr(enrolment.Enroller, "_screen", then_another_writes)
    with pytest.raises(error):
        gallery.enroll("Ada", apart[0])
    assert counts(gallery) == {rival: 1}
