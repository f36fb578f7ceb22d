"""Chromium with each of the other clients. tests/native pairs those with each other."""

import pytest

from pyprivface import Capture, Encoder, Gallery, Key, PersonalKey, Signature

KEY = Key.generate()
CHALLENGE = b"once"


@pytest.fixture
def by_python(release):
    def seal(photo, mine):
        signature = Encoder(release).encode(Capture(release).protect(photo))
        return (mine.lock(signature) if mine else signature).seal(KEY.public, CHALLENGE)

    return seal


@pytest.fixture
def by_c(c_client, release):
    return lambda photo, mine: (
        c_client(release, KEY.public, photo, personal=mine, challenge=CHALLENGE.decode()).sealed
    )


@pytest.fixture
def by_chromium(chromium):
    return lambda photo, mine: bytes.fromhex(
        chromium("sealed", photo, bytes(KEY.public), CHALLENGE, mine and mine.secret)
    )


@pytest.mark.parametrize("mine", [None, PersonalKey.generate()], ids=["plain", "locked"])
@pytest.mark.parametrize("other", ["by_python", "by_c"])
def test_someone_enrolled_by_one_client_is_verified_through_the_other(
    other, mine, by_chromium, request, release, all_faces, tmp_path
):
    def signature(client, photo):
        return Signature.unseal(client((all_faces / photo).read_bytes(), mine), KEY, CHALLENGE)

    by_other = request.getfixturevalue(other)
    for number, (enrols, verifies) in enumerate([(by_other, by_chromium), (by_chromium, by_other)]):
        with Gallery(tmp_path / f"{number}.db", release, KEY) as gallery:
            gallery.enroll("Ada", signature(enrols, "s25/1.png"))
            assert gallery.verify("Ada", signature(verifies, "s25/3.png"))
            assert not gallery.verify("Ada", signature(verifies, "s22/1.png"))
