"""What a gallery does for a busy service."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pyprivface import Gallery, PersonalKey
from pyprivface.gallery import NameTakenError
from pyprivface.gallery.sqlite import SqliteStore


def test_without_add_a_name_takes_only_the_key_that_it_has(gallery, faces):
    face, mine = faces(), PersonalKey.generate()
    gallery.enroll("Grace", faces(), add=False)
    assert gallery.enroll("Ada", mine.lock(face), add=False) == 1
    assert gallery.enroll("Ada", mine.lock(faces(like=face)), add=False) == 1
    for name in "Ada", "Grace", "Gra\u200bce":
        with pytest.raises(NameTakenError):
            gallery.enroll(name, PersonalKey.generate().lock(face), add=False)
    assert gallery.size == 3 and gallery.missing(["Ada", " Grace", "Eve"]) == {"Eve"}


def test_a_batch_holds_back_others_changes_only_from_its_own_thread_and_block(gallery, reopen, faces):
    gallery.enroll_many(["Ada", "Bob"], faces(2))
    with reopen() as other, ThreadPoolExecutor(1) as pool:
        with gallery.batch():
            other.forget("Ada")
            assert len(gallery) == 2 and pool.submit(len, gallery).result() == 1
            other.forget("Bob")
        assert len(gallery) == 0


def test_a_search_waits_for_no_commit_of_its_own_and_misses_none_after(
    tmp_path, bare_release, key, faces, monkeypatch
):
    run, seen = SqliteStore._run, []

    def slow_commit(store, sql, *values):
        if sql != "COMMIT" or store is not gallery._vault.store:
            return run(store, sql, *values)
        with monkeypatch.context() as patch:
            patch.setattr(SqliteStore, "peek", None)
            seen.append(gallery.missing(["Ada", "Bob"]))
        run(store, sql)
        other.forget("Ada")
        seen.append(gallery.missing(["Ada", "Bob"]))

    with Gallery(tmp_path / "db", bare_release, key) as gallery, Gallery(tmp_path / "db", None, key) as other:
        gallery.enroll("Ada", faces())
        monkeypatch.setattr(SqliteStore, "_run", slow_commit)
        gallery.enroll("Bob", faces())
    assert seen == [{"Bob"}, {"Ada"}]
