"""From photo to match through the public names."""

from dataclasses import replace

import numpy as np
import pytest

from pyprivface import Capture, Encoder, Key, Packet, PersonalKey, PrivFaceError
from pyprivface.errors import MismatchError, PoorSignatureError


def test_a_list_gives_the_same_signatures_as_its_items(release, people):
    encoder = Encoder(release)
    packets = [
        Packet(values, release.profile.fingerprint) for values in release.profile.protect(people.crops[:9])
    ]
    vectors = np.asarray(encoder.encode(packets))
    np.testing.assert_allclose(vectors, [encoder.encode(packet) for packet in packets], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert encoder.encode([]) == []


def test_only_packets_of_the_releases_profile_are_encoded(release, face_folder):
    packet = Capture(release).protect(face_folder / "s1/1.png")
    with pytest.raises(MismatchError, match="same release"):
        Encoder(release).encode(replace(packet, fingerprint=bytes(16)))
    with pytest.raises(PrivFaceError, match=r"Packet\.unseal"):
        Encoder(release).encode(packet.seal(Key.generate().public))


def test_a_signature_that_says_too_little_is_refused_before_it_is_locked(release, people):
    crops = np.stack([people.crops[0], np.zeros_like(people.crops[0])])
    packets = [Packet(values, release.profile.fingerprint) for values in release.profile.protect(crops)]
    face, black = Encoder(release).encode(packets)
    mine = PersonalKey.generate()
    assert mine.lock(face).proven
    with pytest.raises(PoorSignatureError):
        mine.lock(black)
