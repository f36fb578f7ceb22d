"""What a gallery promises, on every store."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from pyprivface import Gallery, Key, Signature
from pyprivface.errors import InputError
from pyprivface.gallery import (
    DamagedGalleryError,
    GalleryError,
    Person,
    StoreError,
    UnknownPersonError,
    WrongEncoderError,
    WrongKeyError,
    vault,
)
from pyprivface.gallery.rows import Rows

HOUR = timedelta(hours=1)


def names(count, prefix="person"):
    return [f"{prefix} {i}" for i in range(count)]


def test_members_match_and_strangers_do_not_after_reopening(gallery, reopen, faces):
    assert gallery.identify(faces()) is None
    people = faces(150)
    assert gallery.enroll_many(names(150), people) == 150
    with reopen() as again:
        probes = [faces(like=person) for person in people]
        assert [match.name for match in again.identify(probes)] == names(150)
        assert again.identify(faces(20)) == [None] * 20
        assert again.identify(probes[7]).score == pytest.approx(probes[7].vector @ people[7].vector, abs=1e-6)
        assert again.identify([]) == []


def test_candidates_are_distinct_people_by_the_mean_of_their_signatures(gallery, faces):
    signatures, owners = faces(200), [f"person {i % 30}" for i in range(200)]
    gallery.enroll_many(owners, signatures, insist=True)
    probe = faces(like=Signature.pool(signatures[10::30]))
    means = np.array([np.mean(signatures[i::30], axis=0) for i in range(30)])
    lengths = np.linalg.norm(means, axis=1) ** (1 - gallery.thresholds.pool_power)
    ranked = [owners[i] for i in np.argsort(-means @ probe.vector / lengths)]
    found = gallery.candidates(probe, 8)
    assert [match.name for match in found] == ranked[:8]
    assert [match.accepted for match in found] == [True] + [False] * 7
    assert [m.false_match_chance for m in found] == sorted(m.false_match_chance for m in found)
    assert len(gallery.candidates(probe, 1000)) == 30


def test_a_search_grows_stricter_with_size_and_verify_does_not(gallery, bare_release, faces):
    ada, other = faces(2)
    gallery.enroll("Ada", ada)
    cosine = bare_release.thresholds.threshold(1e-3, 10)
    across = other.vector - (other.vector @ ada.vector) * ada.vector
    vector = cosine * ada.vector + np.sqrt(1 - cosine**2) * across / np.linalg.norm(across)
    probe = Signature(vector, ada.fingerprint)
    assert gallery.identify(probe).false_match_chance == pytest.approx(1e-4, rel=0.01)
    gallery.enroll_many(names(99), faces(99))
    assert gallery.identify(probe) is None
    assert gallery.verify("Ada", probe).false_match_chance == pytest.approx(1e-4, rel=0.01)
    assert gallery.verify("Ada", probe, false_match_rate=1e-5) is None
    assert gallery.verify("person 0", ada) is None
    with pytest.raises(UnknownPersonError, match="Eve"):
        gallery.verify("Eve", ada)


def test_repeats_add_nothing(gallery, faces, blobs):
    first, second, third = faces(3, like=faces())
    assert gallery.enroll("Ada", [first, first, second]) == 2
    assert gallery.enroll_many(["Ada"], [third], sources=[b"photo"]) == 1
    before = blobs()
    assert gallery.enroll("Ada", second) == 0
    assert gallery.enroll_many(["Ada"], [faces(like=third)], sources=[b"photo"]) == 0
    assert blobs() == before
    assert gallery.has_source("Ada", b"photo") and not gallery.has_source("Bob", b"photo")
    assert gallery.people() == [Person("Ada", 3, None)]


def test_names_are_text_with_one_spelling(gallery, faces):
    odd = ["Jos\u00e9", "李雷", "x'); DROP TABLE pyprivface_gallery; --", "a%s?", "🙂" * 1000]
    gallery.enroll_many(odd, faces(5))
    assert [person.name for person in gallery.people()] == sorted(odd)
    assert gallery.forget(" Jose\u0301 ") == 1
    assert "Jos\u00e9" not in gallery


@pytest.mark.parametrize("name", ["", "  ", "a\0b", "a\nb", "\x1b[2J", "\udcff", "x" * 1001, None, 7])
def test_one_bad_name_enrols_nobody(gallery, faces, name):
    with pytest.raises(InputError, match="A name is"):
        gallery.enroll_many(["Ada", name], faces(2))
    assert len(gallery) == 0


def test_misuse_is_a_clear_error(gallery, location, reopen, key, faces):
    ada = faces()
    short = Signature(np.eye(4)[0], ada.fingerprint)
    for call in (
        lambda: gallery.enroll("Ada", ada.vector),
        lambda: gallery.identify("me.jpg"),
        lambda: gallery.identify(short),
        lambda: gallery.enroll_many(["Ada", "Bob"], [ada]),
        lambda: gallery.enroll("Ada", ada, expires=-HOUR),
        lambda: gallery.enroll("Ada", ada, expires=30),
        lambda: gallery.candidates(ada, 0),
        lambda: reopen(false_match_rate=1000),
        lambda: reopen(false_match_rate=float("nan")),
        lambda: Gallery(location, "release", key),
    ):
        with pytest.raises(InputError):
            call()
    with Gallery(location, None, key) as plain, pytest.raises(GalleryError, match="need the release"):
        plain.identify(ada)
    with pytest.raises(GalleryError, match="closed"):
        len(plain)


def test_another_encoder_is_refused_with_the_way_forward(gallery, location, make_release, key, faces):
    other = make_release(b"\x08\x08")
    with pytest.raises(WrongEncoderError, match="enrol the photos again"):
        gallery.enroll("Ada", Signature(faces().vector, other.fingerprint))
    with pytest.raises(WrongEncoderError, match="enrol the photos again"):
        Gallery(location, other, key)


def test_a_missing_gallery_is_not_made_on_request(reopen):
    for _ in range(2):
        with pytest.raises(GalleryError, match="There is no gallery"):
            reopen(create=False)


def test_the_store_sees_no_name_vector_or_key(gallery, key, faces, blobs):
    ada = faces()
    gallery.enroll("Ada Lovelace", ada)
    stored = b"".join(blobs().values())
    for secret in b"Lovelace", ada.vector[:2].tobytes(), key.storage_secret, key.sealing_secret:
        assert secret not in stored


def test_a_wrong_key_changes_nothing(gallery, reopen, faces, blobs):
    gallery.enroll("Ada", faces())
    before = blobs()
    with pytest.raises(WrongKeyError):
        reopen(Key.generate())
    with pytest.raises(GalleryError, match="needs a Key"):
        reopen(None)
    assert blobs() == before


def test_forget_reaches_every_chunk_and_every_reader(gallery, reopen, faces, blobs, key):
    ada = faces(3, like=faces())
    for batch, signature in enumerate(ada):
        gallery.enroll_many(["Ada", *names(63, batch)], [signature, *faces(63)])
    with reopen() as reader:
        assert reader.identify(ada[0]).name == "Ada"
        assert (gallery.forget("Ada"), gallery.forget("Ada")) == (3, 0)
        assert reader.identify(ada) == [None] * 3
        assert len(reader) == 189
    plain = b"".join(vault.Cipher(key).decrypt(*item) for item in blobs().items())
    assert b"Ada" not in plain and not any(signature.vector.tobytes() in plain for signature in ada)


def test_expiry_belongs_to_the_person(gallery, reopen, faces, later):
    ada, bob, cy = faces(3)
    gallery.enroll("Ada", ada, expires=HOUR)
    gallery.enroll("Ada", faces(like=ada))
    gallery.enroll_many(["Bob", "Cy"], [bob, cy], expires=HOUR)
    deadline = datetime.now(UTC).replace(microsecond=0) + 3 * HOUR
    gallery.enroll("Bob", bob, expires=deadline)
    gallery.expire("Cy", None)
    with pytest.raises(UnknownPersonError):
        gallery.expire("Eve", HOUR)
    assert gallery.identify(ada).name == "Ada"
    later(2 * HOUR)
    assert gallery.identify(ada) is None
    later(-2 * HOUR)  # she was erased, not hidden
    with reopen() as again:
        assert again.people() == [Person("Bob", 1, deadline), Person("Cy", 1, None)]


def test_following_a_change_reads_only_that_change(gallery, reopen, faces, monkeypatch):
    gallery.enroll_many(names(2560), faces(2560))
    assert len(gallery) == 2560
    with reopen() as reader:
        read, rows = Rows.from_bytes, []
        monkeypatch.setattr(Rows, "from_bytes", lambda *args: rows.append(read(*args)) or rows[-1])
        gallery.enroll("Ada", ada := faces())
        assert reader.identify(ada).name == gallery.identify(ada).name == "Ada"
    assert [len(chunk) for chunk in rows] == [1, 1]


def test_random_changes_agree_with_a_dictionary_and_leave_few_chunks(gallery, faces, blobs):
    rng, model = np.random.default_rng(0), {}
    for _ in range(120):
        chosen = [f"person {i}" for i in rng.integers(150, size=rng.choice([1, 1, 1, 5, 30]))]
        if rng.random() < 0.25:
            assert gallery.forget(chosen) == sum(len(model.pop(name, [])) for name in chosen)
        else:
            gallery.enroll_many(chosen, signatures := faces(len(chosen)), insist=True)
            for name, signature in zip(chosen, signatures, strict=True):
                model.setdefault(name, []).append(signature)
        for name in list(model)[::7]:  # after every change, since templates are renewed only in part
            pooled = Signature(Signature.pool(model[name]).vector, model[name][0].fingerprint)
            found, compared = gallery.identify(pooled), gallery.verify(name, pooled)
            assert found.name == name and found.score == pytest.approx(compared.score, abs=1e-5)
    assert gallery.people() == [Person(name, len(model[name]), None) for name in sorted(model)]
    assert {match.name for match in gallery.candidates(faces(), 1000)} == model.keys()
    assert len(blobs()) <= 2 * gallery.size / 64 + 8 + 8  # small chunks, and pages of erasures
    gallery.check()


def test_threads_and_processes_write_at_once(location, reopen, faces, small_chunks):
    work = {worker: faces(15) for worker in "abcdef"}

    def run(gallery, worker):
        for name, signature in zip(names(15, worker), work[worker], strict=True):
            gallery.enroll(name, signature)
            assert gallery.identify(signature).name == name
        gallery.forget(f"{worker} 3")

    fork = multiprocessing.get_context("fork").Process
    children = [fork(target=lambda w=worker: run(reopen(), w)) for worker in "ab"]  # they race to create it
    for child in children:
        child.start()
    with reopen() as gallery:
        children.append(fork(target=run, args=(gallery, "c")))  # this one inherits an open gallery
        children[-1].start()
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(run, [gallery] * 3, "def"))
        for child in children:
            child.join()
        assert [child.exitcode for child in children] == [0] * 3
        expected = {name for worker in work for name in names(15, worker) if not name.endswith(" 3")}
        assert {person.name for person in gallery.people()} == expected


@pytest.mark.parametrize("harm", ["flip", "drop", "swap", "header"])
def test_tampering_is_found(gallery, reopen, faces, sql, blobs, harm, tmp_path):
    gallery.enroll_many(names(128), faces(128))
    _, (one, data), (_, other) = sorted(blobs().items())
    if harm in ("drop", "header"):
        sql("DELETE FROM pyprivface_gallery WHERE id = ?", one if harm == "drop" else 0)
    else:
        changed = other if harm == "swap" else data[:99] + bytes([data[99] ^ 1]) + data[100:]
        sql("UPDATE pyprivface_gallery SET data = ? WHERE id = ?", changed, one)
    for call in reopen, gallery.check, lambda: gallery.copy(tmp_path / "backup.db"):
        with pytest.raises(DamagedGalleryError, match="restore"):
            call()


def test_an_old_chunk_put_back_brings_nobody_back(gallery, reopen, faces, sql, blobs):
    gallery.enroll("Ada", faces())
    _, chunk = sorted(blobs().items())
    gallery.forget("Ada")
    sql("INSERT INTO pyprivface_gallery VALUES (?, ?)", *chunk)
    with reopen() as again:
        assert len(again) == 0
        with pytest.raises(DamagedGalleryError, match="does not belong"):
            again.check()


def test_a_newer_format_asks_for_an_upgrade(gallery, reopen, sql, blobs):
    sql("UPDATE pyprivface_gallery SET data = ?", b"PPFG\x03" + blobs()[0][5:])
    with pytest.raises(GalleryError, match=r"format 3\. Upgrade"):
        reopen()


def test_rotation_keeps_the_public_key_and_shuts_out_the_old_secret(
    gallery, reopen, key, faces, blobs, tmp_path
):
    gallery.enroll_many(names(100), people := faces(100))
    key.save(tmp_path / "old.key")
    with reopen() as other:
        before = blobs()
        new = gallery.rotate(tmp_path / "new.key")
        with pytest.raises(WrongKeyError, match="rotat"):
            other.enroll("Ada", faces())
    assert new == Key.load(tmp_path / "new.key") and new.public == key.public
    assert not set(before.values()) & set(blobs().values())
    for name in "old.key", "new.key":
        with pytest.raises(GalleryError, match="Name a new file"):
            gallery.rotate(tmp_path / name)
    gallery.enroll("Ada", faces())
    with reopen(new) as again:
        assert again.identify(people[99]).name == "person 99" and "Ada" in again


def test_a_copy_holds_the_same_ciphertext_and_replaces_nothing(
    gallery, location, key, faces, blobs, sql, tmp_path
):
    gallery.enroll_many(names(100), faces(100))
    before = blobs()
    gallery.copy(backup := tmp_path / "backup.db")
    for taken in backup, location:
        with pytest.raises(GalleryError, match="holds a gallery already"):
            gallery.copy(taken)
    sql("DROP TABLE pyprivface_gallery")
    with Gallery(backup, None, key) as saved:
        saved.copy(location)
    assert blobs() == before


@pytest.mark.parametrize("moment", ["idle", "writing", "committing"])
def test_a_lost_connection_loses_nothing_and_heals(gallery, location, faces, sql, monkeypatch, moment):
    gallery.enroll_many(["Ada", "Bob"], (people := faces(3))[:2])

    def cut(*_):
        if "://" not in location:
            return gallery._vault.store._connection.close()
        sql(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        )

    if moment == "idle":
        cut()
        if "://" not in location:
            gallery._replica._reader.store._connection.close()
    else:
        write = vault.Vault.write_header
        steps = (cut, write) if moment == "writing" else (write, cut)
        with monkeypatch.context() as patch, pytest.raises(StoreError, match="try again"):
            patch.setattr(vault.Vault, "write_header", lambda *args: [step(*args) for step in steps])
            gallery.forget("Ada")
    assert gallery.enroll("Cy", people[2]) == 1
    assert [match.name for match in gallery.identify(people)] == ["Ada", "Bob", "Cy"]
    gallery.check()


def test_ctrl_c_during_a_change_undoes_it(gallery, faces, monkeypatch):
    gallery.enroll("Ada", ada := faces())

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vault.Vault, "write_header", interrupt)
        gallery.enroll_many(names(200), faces(200))
    assert gallery.identify(ada).name == "Ada" and len(gallery) == 1
    gallery.check()
