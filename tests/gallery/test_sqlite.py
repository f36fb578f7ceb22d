"""What only a file has: raw bytes, a journal, a disk that fills, and neighbours."""

import multiprocessing
import os
import resource
import shutil
import signal
import sqlite3
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from pyprivface import Gallery, Key, Signature
from pyprivface.gallery import DamagedGalleryError, GalleryError, Person, StoreError, replica, restore, vault


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "gallery #1 é?" / "people.db")


def raw(location):
    return b"".join(path.read_bytes() for path in Path(location).parent.iterdir())


def traces(blobs, data):
    """How many 24-byte samples of these blobs' ciphertext lie in `data`."""
    return sum(blob[at : at + 24] in data for blob in blobs for at in range(24, len(blob) - 24, 2000))


@pytest.mark.parametrize("how", ["forget", "expire", "rotate"])
def test_no_file_keeps_a_byte_of_what_was_erased(
    gallery, location, key, faces, blobs, how, tmp_path, monkeypatch
):
    ada, ever = faces(), set()
    gallery.enroll("Ada Lovelace", ada, expires=timedelta(hours=1))
    for step in range(40):  # her row moves from chunk to chunk
        ever |= {data for n, data in blobs().items() if b"Lovelace" in vault.Cipher(key).decrypt(n, data)}
        gallery.enroll_many([f"{step}.{i}" for i in range(step % 9)], faces(9)[: step % 9])
    assert len(ever) > 2 and traces(ever, raw(location)) > 0
    assert b"Lovelace" not in raw(location) and ada.vector[:2].tobytes() not in raw(location)
    with Gallery(location, None, key):  # an open reader keeps nothing alive
        if how == "forget":
            gallery.forget("Ada Lovelace")
        elif how == "rotate":
            gallery.rotate(tmp_path / "new.key")
        else:
            monkeypatch.setattr(replica, "now", lambda: 2**62)
            gallery.identify(faces())
        assert traces(ever, raw(location)) == 0


def test_a_killed_write_leaves_no_ciphertext_for_an_erasure_to_miss(location, bare_release, key, faces):
    with Gallery(location, bare_release, key) as gallery:
        gallery.enroll_many(["crowd"] * 9000, faces(9000), insist=True)
        gallery.forget("crowd")  # pages that could be used again
        gallery.enroll("Ada", faces())

    def die_before_the_commit():
        vault.Vault.write_header = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
        Gallery(location, bare_release, key).enroll_many(["Ada"] * 9000, faces(9000), insist=True)

    child = multiprocessing.get_context("fork").Process(target=die_before_the_commit)
    child.start()
    child.join()
    prefix = b"PPFG\2\0\0\0" + vault.Cipher(key).id
    assert raw(location).count(prefix) > 5
    with Gallery(location, None, key) as gallery:
        assert gallery.forget("Ada") == 1
    assert raw(location).count(prefix) == 3  # the header, and the marks of the crowd and of Ada


@contextmanager
def room_for(size):
    """Writes beyond this length of file fail, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_loses_nothing_acknowledged(gallery, location, faces, tmp_path):
    people, acknowledged = faces(1000), 0
    with room_for(200_000), pytest.raises(StoreError, match="free space"):
        while gallery.enroll_many(
            map(str, range(acknowledged, acknowledged + 10)), people[acknowledged:][:10]
        ):
            acknowledged += 10
    with room_for(1000):
        for call in (
            lambda: gallery.rotate(tmp_path / "new.key"),
            lambda: gallery.copy(tmp_path / "backup.db"),
            lambda: gallery.forget("0"),
        ):
            with pytest.raises(StoreError):
                call()
    assert len(gallery) == acknowledged > 100
    assert [match.name for match in gallery.identify(people[:acknowledged])] == [
        *map(str, range(acknowledged))
    ]
    gallery.check()
    gallery.copy(tmp_path / "backup.db")
    assert gallery.enroll("Ada", people[-1]) == 1


def test_other_files_are_left_alone(tmp_path, bare_release, key):
    with closing(sqlite3.connect(tmp_path / "app.db")) as connection:
        connection.execute("CREATE TABLE orders (id)")
    key.save(tmp_path / "matcher.key")
    for name in "app.db", "matcher.key":
        before = (tmp_path / name).read_bytes()
        with pytest.raises(GalleryError):
            Gallery(tmp_path / name, bare_release, key)
        assert (tmp_path / name).read_bytes() == before
    for place in tmp_path, tmp_path / "app.db" / "below", "", "mysql://host/name":
        with pytest.raises(GalleryError):
            Gallery(place, bare_release, key)


def test_a_cut_file_is_reported(gallery, location, key, faces):
    gallery.enroll_many(["Ada"] * 500, faces(500), insist=True)
    os.truncate(location, 100_000)
    with pytest.raises(DamagedGalleryError):
        Gallery(location, None, key)


def test_a_matcher_follows_a_file_that_is_moved_into_place(gallery, location, key, faces, tmp_path):
    gallery.enroll("Ada", faces())
    gallery.copy(tmp_path / "backup.db")
    gallery.enroll("Bob", faces())
    assert len(gallery) == 2
    restore(tmp_path / "backup.db", tmp_path / "restored.db", key, live=location)
    (tmp_path / "restored.db").replace(location)
    assert gallery.people() == [Person("Ada", 1, None)]
    Path(location).unlink()
    with pytest.raises(StoreError):
        gallery.enroll("Cy", faces())


def test_a_gallery_of_format_1_opens(tmp_path, bare_release):
    """The file holds no face: Ada's signatures are the first two axes, and José's is the third."""
    path = shutil.copy(Path(__file__).with_name("format-1.sqlite"), tmp_path)
    axes = [Signature(axis, bare_release.fingerprint) for axis in np.eye(128)[:3]]
    with Gallery(path, bare_release, Key(bytes(32), bytes(range(32)))) as gallery:
        assert [match.name for match in gallery.identify(axes)] == ["Ada", "Ada", "José"]
        assert [p.expires and p.expires.year for p in gallery.people()] == [None, 2999]
        assert gallery.enroll("Ada", axes[0]) == 0


def test_any_damaged_byte_of_the_files_structure_is_a_gallery_error_or_harmless(
    gallery, location, key, faces
):
    gallery.enroll_many(["Ada", "Bob"], faces(2))
    gallery.close()
    sound, found = Path(location).read_bytes(), 0
    for at in (at for at, byte in enumerate(sound) if at < 120 or (byte and at % 16384 > 16384 - 260)):
        Path(location).write_bytes(sound[:at] + bytes([sound[at] ^ 0x81]) + sound[at + 1 :])
        try:
            with Gallery(location, None, key) as damaged:
                damaged.check()
                assert [person.name for person in damaged.people()] == ["Ada", "Bob"]
        except GalleryError:
            found += 1
    assert found > 200


def test_a_journal_that_a_moved_file_left_is_not_played_into_the_next(
    gallery, location, key, faces, tmp_path
):
    gallery.enroll("Ada", faces())
    gallery.copy(tmp_path / "backup.db")
    gallery.enroll_many(map(str, range(300)), faces(300))
    with closing(sqlite3.connect(location)) as connection:
        connection.executescript("PRAGMA synchronous=OFF; BEGIN; DELETE FROM pyprivface_gallery")
        journal = Path(f"{location}-journal").read_bytes()
    Path(location).rename(tmp_path / "aside.db")
    Path(f"{location}-journal").write_bytes(journal)
    restore(tmp_path / "backup.db", location, key)
    with Gallery(location, None, key) as restored:
        restored.check()
        assert len(restored) == 1


def test_a_backup_needs_no_hard_links(gallery, key, faces, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    gallery.enroll("Ada", faces())
    gallery.copy(tmp_path / "backup.db")
    with Gallery(tmp_path / "backup.db", None, key) as backup:
        assert "Ada" in backup
