"""Read-only, emptied, mistyped and busy places lose nothing quietly, and stop no search."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest

from pyprivface import Gallery
from pyprivface.gallery import DamagedGalleryError, NoGalleryError, ReadOnlyError, exists, index, vault

HOUR = timedelta(hours=1)


@contextmanager
def another_writer(location):
    if "://" in location:
        import psycopg

        connection, statement = psycopg.connect(location), "LOCK pyprivface_gallery IN EXCLUSIVE MODE"
    else:
        connection, statement = sqlite3.connect(location), "BEGIN IMMEDIATE"
    with closing(connection):
        connection.execute(statement)
        yield


def test_a_read_only_gallery_hides_the_expired_and_goes_on(
    gallery, location, bare_release, key, faces, later, read_only, blobs, elsewhere
):
    ada, first, second = faces(3)
    gallery.enroll("Ada", ada)
    gallery.enroll("first", first, expires=HOUR)
    gallery.enroll("second", second, expires=3 * HOUR)
    before = blobs()
    with Gallery(read_only(location), bare_release, key) as reader:
        later(2 * HOUR)
        assert [bool(match) for match in reader.identify([ada, first, second])] == [True, False, True]
        later(2 * HOUR)
        assert [bool(match) for match in reader.identify([ada, first, second])] == [True, False, False]
        assert (len(reader), reader.size, reader.overdue) == (1, 1, 2) and reader.was_erased("first")
        reader.check()
        reader.copy(elsewhere())
        with pytest.raises(ReadOnlyError):
            reader.forget("Ada")
    assert blobs() == before


def test_an_emptied_gallery_is_not_made_anew(gallery, location, reopen, faces, sql):
    gallery.enroll("Ada", ada := faces())
    sql("DELETE FROM pyprivface_gallery")
    for _ in "without rows", "without bytes":
        for call in reopen, lambda: gallery.identify(ada):
            with pytest.raises(DamagedGalleryError, match="restore"):
                call()
        if "://" not in location:
            Path(location).write_bytes(b"")


def test_a_copy_that_fails_leaves_no_gallery(gallery, elsewhere, faces, monkeypatch, tmp_path):
    gallery.enroll_many(map(str, range(200)), faces(200))
    files, backup = set(tmp_path.rglob("*")), elsewhere()

    def cut_short(numbers, _):
        yield from numbers[:2]
        raise KeyboardInterrupt

    monkeypatch.setattr(vault.progress, "track", cut_short)
    with pytest.raises(KeyboardInterrupt):
        gallery.copy(backup)
    assert not exists(backup) and set(tmp_path.rglob("*")) == files


def test_forgetting_in_a_mistyped_place_is_an_error_and_leaves_nothing(location, reopen, faces):
    with reopen() as gallery, reopen() as other:
        with pytest.raises(NoGalleryError, match="Check the name"):
            gallery.forget("Ada")
        assert not exists(location)
        other.enroll("Ada", faces())  # if it was the right place after all, both go on
        assert (gallery.forget("Ada"), gallery.forget("Ada")) == (1, 0)


def test_searches_go_on_while_an_enrolment_waits_for_its_turn(gallery, location, faces, later, monkeypatch):
    ada, guest, bob = faces(3)
    gallery.enroll("Ada", ada)
    gallery.enroll("guest", guest, expires=HOUR)
    store, waiting = gallery._vault.store, threading.Event()
    begin = store._begin
    monkeypatch.setattr(store, "_begin", lambda *arguments: (waiting.set(), begin(*arguments)))
    with ThreadPoolExecutor(1) as pool:
        with another_writer(location):
            enrolment = pool.submit(gallery.enroll, "Bob", bob)
            waiting.wait()
            later(2 * HOUR)
            assert gallery.identify(ada).name == "Ada" and gallery.identify(guest) is None
            assert not enrolment.done()
        assert enrolment.result() == 1
    assert (len(gallery), gallery.overdue) == (2, 0)


def test_an_expiry_makes_no_search_wait_for_another_writer(gallery, location, faces, later):
    gallery.enroll("guest", guest := faces(), expires=HOUR)
    later(2 * HOUR)
    with another_writer(location):
        assert gallery.identify(guest) is None and gallery.overdue == 1
    gallery.check()
    later(-2 * HOUR)
    assert gallery.overdue == 0 and gallery.identify(guest) is None


def test_ctrl_c_while_hiding_the_expired_loses_nobody(gallery, faces, later, monkeypatch):
    gallery.enroll("Ada", ada := faces())
    gallery.enroll("guest", faces(), expires=HOUR)
    assert len(gallery) == 2
    later(2 * HOUR)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(index, "unusual", interrupt)
        len(gallery)
    assert gallery.verify("Ada", ada) and len(gallery) == 1
