import nacl.public
import numpy as np
import pytest

from pyprivface import Key, Packet, PrivFaceError, Signature
from pyprivface.errors import FormatError, SealError
from pyprivface.sealing import unseal_any

KEY = Key.generate()
PACKET = Packet(np.arange(-100, 100, dtype=np.int8), bytes(range(16)))
SIGNATURE = Signature(np.full(16, 0.25), bytes(range(16)))
both = pytest.mark.parametrize("thing", [PACKET, SIGNATURE], ids=["packet", "signature"])


def contents(thing):
    return (thing.values if isinstance(thing, Packet) else np.asarray(thing)).tobytes(), thing.fingerprint


@both
def test_sealed_bytes_open_whole_and_show_nothing(thing):
    data = thing.seal(KEY.public)
    assert contents(type(thing).unseal(data, KEY)) == contents(unseal_any(data, KEY)) == contents(thing)
    assert not any(part[:8] in data for part in contents(thing)) and data != thing.seal(KEY.public)


def test_a_dctdp_packet_keeps_its_shape():
    packet = Packet(np.ones((189, 112, 112), np.int8), bytes(16))
    assert Packet.unseal(packet.seal(KEY.public), KEY).values.shape == (189, 112, 112)


@both
def test_tampering_or_another_key_is_refused(thing):
    data = thing.seal(KEY.public)
    for spoilt, key in (
        (data, Key.generate()),
        (data[:-1], KEY),
        (b"", KEY),
        (data[:60] + bytes([data[60] ^ 1]) + data[61:], KEY),
    ):
        with pytest.raises(SealError):
            type(thing).unseal(spoilt, key)


@both
def test_a_challenge_stops_a_replay(thing):
    data = thing.seal(KEY.public, b"first")
    assert contents(unseal_any(data, KEY, b"first")) == contents(thing)
    for recorded, challenge in ((data, b"second"), (data, b""), (thing.seal(KEY.public), b"first")):
        with pytest.raises(SealError, match="replay"):
            unseal_any(recorded, KEY, challenge)


def test_one_kind_does_not_open_as_the_other():
    with pytest.raises(FormatError, match=r"Signature\.unseal"):
        Packet.unseal(SIGNATURE.seal(KEY.public), KEY)
    with pytest.raises(FormatError, match=r"Packet\.unseal"):
        Signature.unseal(PACKET.seal(KEY.public), KEY)


@pytest.mark.parametrize("value", [100.0, np.nan, 0.0])
def test_a_signature_that_is_no_unit_vector_is_refused(value):
    envelope = b"PFENV\1\2\0" + (64).to_bytes(4, "little") + bytes(16) + np.full(16, value, "<f4").tobytes()
    with pytest.raises(PrivFaceError, match="length 1"):
        Signature.unseal(
            nacl.public.SealedBox(nacl.public.PublicKey(bytes(KEY.public))).encrypt(envelope), KEY
        )


@both
def test_the_wrong_half_of_a_key_is_named(thing):
    with pytest.raises(PrivFaceError, match=r"key\.public"):
        thing.seal(KEY)
    with pytest.raises(PrivFaceError, match="secret Key"):
        unseal_any(thing.seal(KEY.public), KEY.public)


def test_a_log_line_shows_no_values():
    assert "99" not in repr(PACKET) and "0.25" not in repr(SIGNATURE)
