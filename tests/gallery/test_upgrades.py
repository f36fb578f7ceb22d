"""A new release keeps the members: at once if it succeeds the old one, or else as they come by."""

from datetime import timedelta

import numpy as np
import pytest

from pyprivface import Gallery, Signature
from pyprivface.gallery import Migration, WrongEncoderError


def test_a_successor_takes_the_gallery_and_the_signatures_of_its_predecessor(
    gallery, location, bare_release, make_release, key, faces
):
    ada, bob = faces(2)
    gallery.enroll("Ada", ada)
    with pytest.raises(WrongEncoderError, match="--succeeds"):
        Gallery(location, make_release(b"\x08\x08"), key)
    newer = make_release(b"\x08\x08", succeeds=[{"fingerprint": bare_release.fingerprint.hex()}])
    with Gallery(location, newer, key) as upgraded:
        assert upgraded.identify(Signature(ada.vector, newer.fingerprint)).name == "Ada"
        upgraded.enroll("Ada", faces(like=ada))
        assert gallery.size == 2  # the old matcher goes on, until a signature comes that it cannot judge
        upgraded.enroll("Bob", Signature(bob.vector, newer.fingerprint))
        assert upgraded.identify(bob).name == "Bob"
    with pytest.raises(WrongEncoderError):
        gallery.identify(ada)
    newest = make_release(b"\x08\x09", succeeds=[{"fingerprint": newer.fingerprint.hex()}])
    with pytest.raises(WrongEncoderError, match=bare_release.fingerprint.hex()[:12]):
        Gallery(location, newest, key)


@pytest.fixture
def moving(gallery, elsewhere, make_release, key):
    """A migration to a backbone that reverses each vector, and visit(signature), which captures for both."""
    other = make_release(b"\x08\x08")
    with Gallery(elsewhere(), other, key) as new:
        migration = Migration(gallery, new)
        yield migration, lambda s: migration.identify(s, Signature(s.vector[::-1], other.fingerprint))


def left(migration):
    return [person.name for person in migration.remaining()]


def test_members_move_as_they_come_with_their_expiry(gallery, moving, faces):
    (migration, visit), (ada, guest, absent) = moving, faces(3)
    gallery.enroll_many(["Ada", "absent"], [ada, absent])
    gallery.enroll("guest", guest, expires=timedelta(days=1))
    assert visit(faces()) is None and left(migration) == ["Ada", "absent", "guest"]
    for _ in range(2):
        assert [visit(faces(like=person)).name for person in (ada, guest)] == ["Ada", "guest"]
    assert left(migration) == ["absent"]
    assert migration.new.people() == [gallery.person("Ada"), gallery.person("guest")]


def test_a_doubtful_match_is_let_in_but_not_moved(gallery, bare_release, moving, faces):
    migration, visit = moving
    axes = [Signature(axis, bare_release.fingerprint) for axis in np.eye(128)[:3]]
    gallery.enroll("Ada", axes[0])
    gallery.enroll_many(["Castor", "Pollux"], faces(2, like=axes[1]), insist=True)
    cosine = bare_release.thresholds.threshold(5e-4, 3)
    faint = Signature(cosine * axes[0].vector + np.sqrt(1 - cosine**2) * axes[2].vector, axes[0].fingerprint)
    assert visit(faint).name == "Ada" and visit(axes[1]).name in ("Castor", "Pollux")
    assert len(migration.new) == 0


@pytest.mark.parametrize("where", ["old", "new", "both"])
def test_an_erasure_in_either_gallery_holds_in_both(gallery, moving, faces, where):
    (migration, visit), people = moving, faces(2)
    gallery.enroll_many(["Ada", "Bob"], people)
    assert all(map(visit, people))
    getattr(migration, where, migration).forget(["Ada", "Bob"])
    assert visit(people[0]) is None
    assert left(migration) == [] and len(gallery) == len(migration.new) == 0
