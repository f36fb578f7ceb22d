"""Whoever was forgotten, or has expired, stays so: through batches, backups and older copies."""

import hashlib
import shutil
from datetime import timedelta

import pytest

from pyprivface import Gallery, Key
from pyprivface.gallery import (
    DamagedGalleryError,
    ErasedPersonError,
    ForeignBackupError,
    PlaceTakenError,
    Restored,
    RolledBackError,
    WrongKeyError,
    restore,
    vault,
)

HOUR = timedelta(hours=1)


def expiries(gallery):
    return {person.name: person.expires for person in gallery.people()}


def listed(location, key):
    with Gallery(location, None, key) as gallery:
        gallery.check()
        return expiries(gallery)


@pytest.fixture
def put_back(sql):
    def put(old):
        sql("DELETE FROM pyprivface_gallery")
        for row in old.items():
            sql("INSERT INTO pyprivface_gallery VALUES (?, ?)", *row)

    return put


def test_a_batch_brings_back_nobody_even_after_a_rotation(gallery, reopen, faces, later, tmp_path):
    ada, guest, bob = faces(3)
    gallery.enroll_many(["Ada"], [ada], sources=[b"photo"])
    gallery.enroll("guest", guest, expires=HOUR)
    gallery.forget("Ada")
    later(2 * HOUR)
    with reopen(gallery.rotate(tmp_path / "new.key")) as again:
        names, signatures = ["Ada", "guest", "renamed", "renamed", "Bob"], [ada, guest, ada, ada, bob]
        admission = again.enroll_each(names, signatures, sources=[b"1", b"2", b"photo", b"3", b"4"])
        assert [type(admission.refused[row]) for row in range(4)] == [ErasedPersonError] * 4
        assert expiries(again) == {"Bob": None}
        assert again.enroll("Ada", ada) == 1
        assert again.enroll_each(["Ada"], [faces(like=ada)], sources=[b"photo"]).added == 1


def test_many_erasures_are_all_remembered_in_few_blobs(gallery, faces, blobs):
    names = [f"person {i}" for i in range(70)]
    gallery.enroll_many(names, faces(70))
    for name in names:
        gallery.forget(name)
    assert all(map(gallery.was_erased, names)) and not gallery.was_erased("person 70")
    assert len(blobs()) == 1 + (70).bit_count()


def test_even_the_key_finds_no_name_face_or_photo_in_the_marks(gallery, key, faces, blobs):
    gallery.enroll_many(["Ada Lovelace"], [ada := faces()], sources=[b"photo"])
    gallery.forget("Ada Lovelace")
    plain = b"".join(vault.Cipher(key).decrypt(*blob) for blob in blobs().items())
    digests = [hashlib.sha256(data).digest()[:8] for data in (b"Ada Lovelace", b"photo")]
    assert not any(trace in plain for trace in [b"Lovelace", ada.vector[:2].tobytes(), *digests])


def test_a_batchs_expiry_is_only_for_the_people_it_adds(gallery, faces):
    ada, bob, guest = faces(3)
    gallery.enroll("Ada", ada)
    gallery.enroll("Bob", bob, expires=100 * HOUR)
    before = expiries(gallery)
    gallery.enroll_each(["Ada", "Ada", "Bob", "guest"], [ada, faces(like=ada), bob, guest], expires=HOUR)
    after = expiries(gallery)
    assert after.pop("guest") and after == before


def test_a_restore_applies_what_the_live_gallery_erased(gallery, location, elsewhere, key, faces, later):
    names = ["kept", "forgotten", "expired", "name taken over", "came back", "now a guest", "now a member"]
    people = dict(zip(names, faces(7), strict=True))
    gallery.enroll("kept", people["kept"])
    gallery.forget("kept")  # before the backup, and undone
    gallery.enroll_many(people, people.values())
    gallery.expire("now a member", HOUR)
    gallery.copy(backup := elsewhere())
    gallery.forget(["forgotten", "name taken over", "came back"])
    gallery.enroll_many(["name taken over", "came back"], [faces(), people["came back"]])
    gallery.expire("expired", HOUR)
    gallery.expire("now a guest", 9 * HOUR)
    gallery.expire("now a member", None)
    later(2 * HOUR)
    restored = elsewhere()
    assert restore(backup, restored, key, live=location) == Restored(4, 4, erased=3)
    live = expiries(gallery)
    assert listed(restored, key) == {n: live[n] for n in ("kept", "came back", "now a guest", "now a member")}
    with Gallery(restored, None, key) as again:
        assert again.was_erased("forgotten") and again.was_erased("expired")
    with pytest.raises(PlaceTakenError, match="--live"):
        restore(backup, location, key)


def test_a_damaged_gallery_still_gives_its_erasures(gallery, location, elsewhere, key, faces, sql, blobs):
    gallery.enroll_many(["Ada", "Bob"], faces(2))
    gallery.copy(backup := elsewhere())
    gallery.forget("Ada")
    sql("DELETE FROM pyprivface_gallery WHERE id = ?", max(blobs().items(), key=lambda blob: len(blob[1]))[0])
    restore(backup, restored := elsewhere(), key, live=location)
    assert listed(restored, key) == {"Bob": None}
    sql("DELETE FROM pyprivface_gallery WHERE id = 0")
    with pytest.raises(DamagedGalleryError, match="--no-live"):
        restore(backup, elsewhere(), key, live=location)


def test_a_backup_from_before_a_rotation_is_restored_under_the_new_key(
    gallery, location, elsewhere, key, faces, tmp_path
):
    gallery.enroll_many(["Ada", "Bob"], faces(2))
    gallery.copy(backup := elsewhere())
    Key.generate().save(tmp_path / "new.key")
    new = gallery.rotate(tmp_path / "new.key")
    gallery.forget("Ada")
    with pytest.raises(WrongKeyError, match="--backup-key"):
        restore(backup, elsewhere(), key, live=location)
    restore(backup, restored := elsewhere(), new, live=location, backup_key=key)
    assert listed(restored, new) == {"Bob": None}


def test_another_gallerys_erasures_are_not_applied(gallery, location, elsewhere, bare_release, key, faces):
    gallery.enroll("Ada", faces())
    with Gallery(other := elsewhere(), bare_release, key) as unrelated:
        unrelated.enroll("Ada", faces())
    with pytest.raises(ForeignBackupError):
        restore(other, place := elsewhere(), key, live=location)
    assert restore(other, place, key).people == 1


@pytest.mark.parametrize("locked", [False, True])
def test_a_restore_only_reads_the_backup(
    gallery, location, elsewhere, key, faces, blobs, later, read_only, locked
):
    gallery.enroll("Ada", faces())
    gallery.enroll("guest", faces(), expires=HOUR)
    before = blobs()
    later(2 * HOUR)
    restore(read_only(location) if locked else location, restored := elsewhere(), key)
    assert blobs() == before and listed(restored, key) == {"Ada": None}


@pytest.mark.parametrize("seen_by", ["writing", "reading"])
def test_a_matcher_refuses_a_state_older_than_it_has_seen(gallery, reopen, faces, blobs, put_back, seen_by):
    gallery.enroll("Ada", ada := faces())
    assert len(gallery) == 1
    old = blobs()
    if seen_by == "writing":
        gallery.forget("Ada")
    else:
        with reopen() as other:
            other.forget("Ada")
        assert len(gallery) == 0
    new = blobs()
    put_back(old)
    for call in lambda: gallery.identify(ada), gallery.check, lambda: gallery.enroll("Bob", faces()):
        with pytest.raises(RolledBackError, match="older"):
            call()
    put_back(new)
    assert gallery.identify(ada) is None


def test_an_older_state_does_not_become_newer_by_being_changed(gallery, reopen, faces, blobs, put_back):
    gallery.enroll("Ada", ada := faces())
    old = blobs()
    gallery.forget("Ada")
    put_back(old)
    with reopen() as unaware:
        for name in "Bob", "Cy", "Di":
            unaware.enroll(name, faces())
            with pytest.raises(RolledBackError):
                gallery.identify(ada)


@pytest.mark.parametrize("how", [shutil.copy, shutil.move])
def test_an_older_file_is_refused_however_it_arrives(bare_release, key, faces, tmp_path, how):
    with Gallery(tmp_path / "live.db", bare_release, key) as gallery:
        gallery.enroll("Ada", ada := faces())
        gallery.copy(tmp_path / "backup.db")
        gallery.forget("Ada")
        assert gallery.identify(ada) is None
        how(tmp_path / "backup.db", tmp_path / "live.db")
        for call in lambda: gallery.identify(ada), gallery.check:
            with pytest.raises(RolledBackError):
                call()
