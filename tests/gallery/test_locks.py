"""Galleries of signatures under personal keys."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from pyprivface import Gallery, PersonalKey, Signature
from pyprivface.errors import InputError
from pyprivface.gallery import OtherPersonError, PersonalKeyError, restore
from pyprivface.gallery.rows import KEY, Rows


@pytest.fixture
def ada(gallery, faces):
    """Her face, and the key of her phone, under which she has enrolled three photos."""
    face, phone = faces(), PersonalKey.generate()
    gallery.enroll_many([f"plain {n}" for n in range(70)], faces(70))
    assert gallery.enroll("Ada", [phone.lock(faces(like=face)) for _ in range(3)]) == 3
    return face, phone


def test_the_owner_is_verified_and_found_by_her_key(ada, faces, key, reopen):
    face, phone = ada
    visit = Signature.unseal(phone.lock(faces(like=face)).seal(key.public, b"n"), key, b"n")
    with reopen() as gallery:
        assert gallery.verify("Ada", visit).name == "Ada" and gallery.verify("plain 1", visit) is None
        assert [match and match.name for match in gallery.identify([faces(), visit])] == [None, "Ada"]
        assert gallery.person("Ada").keys == (phone.id.hex(),)


def test_locked_and_plain_scores_agree(gallery, faces):
    face, phone = faces(), PersonalKey.generate()
    photos, visit = [faces(like=face) for _ in range(3)], Signature.pool([faces(like=face) for _ in range(4)])
    gallery.enroll("plain", photos)
    gallery.enroll("locked", list(map(phone.lock, photos)))
    locked, plain = gallery.verify("locked", phone.lock(visit)), gallery.verify("plain", visit)
    assert locked.score == pytest.approx(plain.score, abs=1e-5)


def test_neither_her_photo_nor_the_opened_gallery_gets_in(ada, gallery, faces, bare_release):
    face, phone = ada
    with gallery._replica.current() as index:
        rows = Rows.join([chunk.rows for chunk in index.chunks.values()])
    stolen = Signature(rows.vectors[rows.locked()][0], bare_release.fingerprint)
    thief = PersonalKey.generate()
    for attempt in face, thief.lock(face), stolen, replace(stolen, key_id=phone.id), thief.lock(stolen):
        assert gallery.verify("Ada", attempt) is None and gallery.identify(attempt) is None
        assert "Ada" not in [match.name for match in gallery.candidates(attempt, 100)]


def test_a_thief_of_the_key_gets_in_no_more_often_than_stated(ada, gallery, faces):
    gallery.false_match_rate = 0.02
    attempts = gallery.identify([ada[1].lock(stranger) for stranger in faces(1500)])
    assert 3 <= sum(map(bool, attempts)) <= 0.02 * 1500 + 10


def test_what_breaks_a_rule_of_keys_is_refused_and_changes_nothing(ada, gallery, faces):
    (face, phone), shared, before = ada, PersonalKey.generate(), gallery.people()
    for names, signatures, reason in (
        (["Bob"], [phone.lock(faces())], "another name"),
        (["Bob", "Eve"], [shared.lock(faces()), shared.lock(faces())], "another name"),
        (["Ada"], [face], "has a personal key"),
        (["Bob", "Bob"], [face, shared.lock(face)], "has a personal key"),
        (["Bob"], [replace(face, key_id=shared.id)], "did not sign"),
    ):
        with pytest.raises(PersonalKeyError, match=reason):
            gallery.enroll_many(names, signatures, insist=True)
    with pytest.raises(OtherPersonError):
        gallery.enroll("Ada", phone.lock(faces()))
    assert gallery.people() == before


def test_a_lost_device_is_revoked_alone_and_no_backup_brings_it_back(
    ada, gallery, faces, key, location, elsewhere, bare_release
):
    (face, phone), laptop = ada, PersonalKey.generate()
    gallery.enroll("Ada", laptop.lock(faces(like=face)))
    assert gallery.verify("Ada", phone.lock(face)) and gallery.verify("Ada", laptop.lock(face))
    gallery.copy(backup := elsewhere())
    assert gallery.revoke(phone.id.hex()) == 3 and gallery.revoke(phone.id) == 0
    restore(backup, restored := elsewhere(), key, live=location)
    with Gallery(restored, bare_release, key) as again:
        for opened in gallery, again:
            assert opened.identify(phone.lock(face)) is None and opened.verify("Ada", laptop.lock(face))
    assert gallery.revoke(laptop.id) == 1 and "Ada" not in gallery
    with pytest.raises(InputError, match="hex digits"):
        gallery.revoke("Ada")


def test_a_renewal_needs_the_face_and_swaps_the_keys(ada, gallery, faces):
    (face, old), new = ada, PersonalKey.generate()
    assert gallery.renew("Ada", old.lock(faces()), new.lock(face)) is None
    with pytest.raises(PersonalKeyError, match="new personal key"):
        gallery.renew("Ada", old.lock(face), old.lock(faces(like=face)))
    assert gallery.person("Ada").keys == (old.id.hex(),)
    assert gallery.renew("Ada", old.lock(face), [new.lock(faces(like=face)) for _ in range(2)]).name == "Ada"
    assert gallery.person("Ada").keys == (new.id.hex(),) and gallery.person("Ada").signatures == 2
    assert gallery.verify("Ada", old.lock(face)) is None and gallery.verify("Ada", new.lock(face))


def test_taking_a_key_erases_the_plain_signatures(gallery, faces):
    face, phone = faces(), PersonalKey.generate()
    gallery.enroll("Ada", [face, faces(like=face)])
    assert gallery.identify(face).name == "Ada"
    gallery.enroll("Ada", phone.lock(face))
    assert gallery.size == 1 and gallery.candidates(face) == [] and gallery.verify("Ada", phone.lock(face))


def test_a_key_outlasts_a_release(ada, make_release, bare_release, location, key):
    later = make_release(b"\x08\x01", succeeds=[{"fingerprint": bare_release.fingerprint.hex()}])
    with Gallery(location, later, key) as gallery:
        assert gallery.verify("Ada", ada[1].lock(Signature(np.asarray(ada[0]), later.fingerprint)))


def test_the_commands_sign_in_with_a_personal_key(cli, release, face_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"RELEASE": release.path, "GALLERY": "people.db", "KEY": "keys/matcher"}.items():
        monkeypatch.setenv(f"PYPRIVFACE_{name}", str(value))
    shutil.copy(face_folder / "s5/1.png", "me.png")
    cli("keygen")
    phone, laptop = (
        cli("keygen", "--personal", "--key", name, "--json").json["id"] for name in ("phone", "laptop")
    )
    on_the_phone = "--key", "keys/matcher.pub", "--personal-key", "phone"
    assert cli("encode", "me.png", "--out", "first.signature", *on_the_phone).code == 0
    assert cli("enroll", "Ada", "first.signature").code == 0
    assert cli("enroll", "Ada", "me.png", "--personal-key", "laptop").code == 0
    assert cli("gallery", "list", "--json").json[0]["keys"] == sorted([phone, laptop])

    cli("encode", "me.png", "--out", "visit.signature", "--challenge", "n1", *on_the_phone)
    signing_in = "verify", "Ada", "visit.signature", "--challenge", "n1", "--false-match-rate", 0.05
    assert cli(*signing_in).code == 0 and cli("verify", "Ada", "me.png").code == 1
    assert cli("gallery", "revoke", phone).code == 0 and cli(*signing_in).code == 1
    assert cli("identify", "me.png", "--personal-key", "laptop", "--false-match-rate", 0.05).code == 0
    assert cli("enroll", face_folder, "--personal-key", "phone").code == 2


def test_keys_that_begin_alike_are_told_apart():
    keys = [bytes(8) + bytes([n]) * 24 for n in (1, 2, 1, 0)]
    rows = Rows(list("abcd"), *np.zeros((2, 4), np.int64), np.eye(4, dtype=np.float32), np.array(keys, KEY))
    assert rows.under(keys[0]).tolist() == [True, False, True, False]
    assert rows[1:].under(keys[0]).tolist() == [False, True, False]
