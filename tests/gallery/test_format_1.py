"""A gallery and a key as version 0.1.0 wrote them, after an erasure and a rotation. Each face is an axis."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from pyprivface import Gallery, Key, Signature
from pyprivface.gallery import restore, vault

KEY = (
    "pyprivface-secret-key-v1:0000000000000000000000000000000000000000000000000000000000000000"
    "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1ffda14811"
)
NAMES = ["Ada", "Ada\u200b", "\u200b", "Bob\u2060", "Cy", "Cy"]


@pytest.fixture
def key():
    return Key.from_text(KEY)


@pytest.fixture
def axes(bare_release):
    return [Signature(axis, bare_release.fingerprint) for axis in np.eye(128)]


@pytest.fixture
def place_old(elsewhere):
    """Puts the old blobs, unchanged, in a new place."""
    path = Path(__file__).with_name("format-1-names.sqlite")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as old:
        rows = old.execute("SELECT * FROM pyprivface_gallery").fetchall()

    def place():
        location = elsewhere()
        with closing(vault.open_store(location)) as store, store.creating() as draft:
            for row in rows:
                draft.put(*row)
        return location

    return place


def test_it_opens_whole_and_stays_so_through_its_first_change(place_old, bare_release, key, axes):
    location = place_old()
    for newcomer in 10, 11:
        with Gallery(location, bare_release, key) as gallery:
            assert [match.name for match in gallery.identify(axes[:6])] == NAMES
            gallery.check()
            gallery.enroll(str(newcomer), axes[newcomer])


def test_names_that_now_look_alike_verify_apart_and_are_forgotten_together(
    place_old, bare_release, key, axes
):
    with Gallery(place_old(), bare_release, key) as gallery:
        assert gallery.verify("Ada", axes[0]) and not gallery.verify("Ada", axes[1])
        assert gallery.verify("Bob", axes[3]).name == "Bob\u2060"
        assert [gallery.forget(name) for name in ("Ada", "\u200b", "Bob")] == [2, 1, 1]
        assert [person.name for person in gallery.people()] == ["Cy"]


def test_an_old_backup_gets_the_live_gallerys_erasures(place_old, elsewhere, key):
    backup, live, restored = place_old(), place_old(), elsewhere()
    with Gallery(live, None, key) as gallery:
        gallery.forget("Cy")
    assert restore(backup, restored, key, live=live).erased == 1
    with Gallery(restored, None, key) as gallery:
        assert len(gallery) == 4 and gallery.was_erased("Cy")
