import pickle
from dataclasses import replace

import nacl.public
import nacl.signing
import numpy as np
import pytest
from scipy import stats

from pyprivface import Key, Packet, PersonalKey, PrivFaceError, PublicKey, Signature
from pyprivface.errors import FormatError, InputError, MismatchError, PoorSignatureError, SealError
from pyprivface.sealing import unseal_any
from pyprivface.sealing.keys import KeyFileError

KEY = Key.generate()
MINE = PersonalKey(bytes(range(32)))
FINGERPRINT = bytes(range(16))


def signatures(count, dimension=16):
    vectors = np.random.default_rng(dimension).normal(size=(count, dimension))
    return [Signature(vector / np.linalg.norm(vector), FINGERPRINT) for vector in vectors]


def opened(data):
    return nacl.public.SealedBox(nacl.public.PrivateKey(KEY.sealing_secret)).decrypt(data)


def sealed(envelope, key=KEY):
    return nacl.public.SealedBox(nacl.public.PublicKey(bytes(key.public))).encrypt(bytes(envelope))


def chacha20(key, nonce, blocks):
    """RFC 8439, for the nonce (0, `nonce` as 64 bits) -> (blocks, 16) words."""
    start = np.frombuffer(b"expand 32-byte k" + key + bytes(8) + nonce.to_bytes(8, "little"), "<u4")
    start = np.tile(start[:, None], blocks)
    start[12] = np.arange(blocks)
    x = start.copy()
    for skew in [0, 1] * 10:
        for q in range(4):
            a, b, c, d = (4 * row + (q + row * skew) % 4 for row in range(4))
            for p, r, s, bits in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
                x[p] += x[r]
                x[s] ^= x[p]
                x[s] = x[s] << bits | x[s] >> (32 - bits)
    return (x + start).T


def slow_lock(secret, vector):
    """docs/formats.md, in float64."""
    dimension = len(vector)
    groups = dimension * (dimension + 1) // 512 + 1
    words = chacha20(secret, dimension, 16 * groups).reshape(groups, 16, 16).transpose(0, 2, 1)
    unit = ((words & 0x7FFFFF) + 0.5) / 2**23
    radius, angle = np.sqrt(-2 * np.log(unit[:, :8])), unit[:, 8:] * np.pi / 2
    first = radius * np.cos(angle) * (-1.0) ** (words[:, 8:] >> 31)
    second = radius * np.sin(angle) * (-1.0) ** (words[:, 8:] >> 30 & 1)
    normals = np.concatenate([first, second], axis=1).ravel()
    x = np.array(vector, np.float64)
    for size in range(1, dimension + 1):
        u, normals = normals[:size].copy(), normals[size:]
        sign = np.sign(u[0])
        u[0] += sign * np.linalg.norm(u)
        x[-size] *= -sign
        x[-size:] -= 2 * u * (u @ x[-size:]) / (u @ u)
    return x


@pytest.mark.parametrize("dimension", [1, 2, 3, 23, 128, 512, 1031])
def test_the_lock_is_the_specified_rotation(dimension):
    plain = signatures(1, dimension)[0]
    np.testing.assert_allclose(MINE.lock(plain), slow_lock(MINE.secret, plain.vector), atol=1e-6, rtol=0)


def test_the_id_is_the_ed25519_key_of_the_streams_first_bytes():
    seed = bytes.fromhex("76b8e0ada0f13d90405d6ae55386bd28bdd219b8a08ded1aa836efcc8b770dc7")  # RFC 8439, A.1
    assert PersonalKey(bytes(32)).id == bytes(nacl.signing.SigningKey(seed).verify_key)


@pytest.mark.parametrize("dimension", [128, 512])
def test_cosines_under_one_key_are_the_plain_ones(dimension):
    strangers = signatures(20, dimension)
    plain = strangers + [Signature.pool([strangers[0]] * 3 + [other]) for other in strangers]
    before, after = np.asarray(plain), np.asarray([MINE.lock(signature) for signature in plain])
    np.testing.assert_allclose(after @ after.T, before @ before.T, atol=2e-6, rtol=0)


def test_over_keys_the_rotation_is_uniform_on_the_orthogonal_group():
    axes = [Signature(axis, FINGERPRINT) for axis in np.eye(5)]
    rng = np.random.default_rng(0)
    keys = [PersonalKey(rng.bytes(32)) for _ in range(2000)]
    ours = np.array([[key.lock(axis).vector for axis in axes] for key in keys])
    scipys = stats.ortho_group.rvs(5, 20_000, random_state=0)
    for entry in ours.reshape(-1, 25).T:
        assert stats.kstest((entry + 1) / 2, stats.beta(2, 2).cdf).pvalue > 1e-4
    assert stats.ks_2samp(np.einsum("kii", ours), np.einsum("kii", scipys)).pvalue > 1e-3
    assert stats.binomtest(int((np.linalg.det(ours) > 0).sum()), len(keys)).pvalue > 1e-3


def test_the_length_of_a_signature_does_not_show_through():
    long = Signature(signatures(1)[0].vector * 1.0004, FINGERPRINT)
    assert np.linalg.norm(MINE.lock(long)) == pytest.approx(1, abs=1e-6)


def test_a_locked_signature_opens_proven_and_whole():
    locked = MINE.lock(Signature.pool(signatures(3)))
    found = unseal_any(locked.seal(KEY.public, b"now"), KEY, b"now")
    for signature in locked, found:
        assert (signature.key_id, signature.proven, signature.pooled) == (MINE.id, True, 3)
    assert found.fingerprint == FINGERPRINT and (found.vector == locked.vector).all()
    with pytest.raises(FormatError, match=r"Signature\.unseal"):
        Packet.unseal(locked.seal(KEY.public), KEY)


def test_the_stored_vector_and_the_id_make_nothing_that_is_proven_or_sealed():
    locked = MINE.lock(signatures(1)[0])
    claimed = Signature(locked.vector, FINGERPRINT, key_id=MINE.id)
    unproven = claimed, replace(locked, pooled=2), Signature.pool([locked, claimed])
    assert not any(signature.proven for signature in unproven)
    for signature in (
        *unproven,
        Signature.unseal(locked.seal(KEY.public), KEY),
        pickle.loads(pickle.dumps(locked)),
    ):
        with pytest.raises(SealError, match="Only its personal key"):
            signature.seal(KEY.public)


def test_the_proof_covers_every_byte_and_the_matcher():
    envelope = opened(MINE.lock(signatures(1)[0]).seal(KEY.public, b"a"))
    assert Signature.unseal(sealed(envelope), KEY, b"a").proven
    for at in range(len(envelope)):
        changed = bytearray(envelope)
        changed[at] ^= 2
        with pytest.raises(PrivFaceError):
            Signature.unseal(sealed(changed), KEY, changed[28:29])  # with the challenge that it now holds
    other = Key.generate()
    with pytest.raises(SealError, match="not signed by"):
        Signature.unseal(sealed(envelope, other), other, b"a")


@pytest.mark.parametrize("key_id", [MINE.id, b"\1" + bytes(31)], ids=["another's", "the neutral point"])
def test_no_other_key_can_sign_for_an_id(key_id):
    envelope = opened(PersonalKey.generate().lock(signatures(1)[0]).seal(KEY.public))
    for proof in envelope[-64:], b"\1" + bytes(63):
        with pytest.raises(SealError, match="not signed by"):
            Signature.unseal(sealed(envelope[:-96] + key_id + proof), KEY)


def test_only_a_plain_signature_that_says_enough_is_locked():
    good, other = signatures(2)
    poor = replace(other, poor=True)
    for signature in poor, Signature.pool([good, poor]):
        with pytest.raises(PoorSignatureError, match="too little"):
            MINE.lock(signature)
    for wrong, advice in ((MINE.lock(good), "locked already"), ([good], "pool"), (good.vector, "encode")):
        with pytest.raises(InputError, match=advice):
            MINE.lock(wrong)


def test_a_key_is_saved_for_its_owner_and_is_not_taken_for_a_matchers(tmp_path):
    MINE.save(tmp_path / "mine")
    KEY.save(tmp_path / "matcher")
    assert PersonalKey.load(tmp_path / "mine") == PersonalKey.from_text(MINE.to_text()) == MINE
    assert pickle.loads(pickle.dumps(MINE)) == MINE and "secret" not in repr(MINE)
    for kind, name in ((Key, "mine"), (PublicKey, "mine"), (PersonalKey, "matcher")):
        with pytest.raises(KeyFileError, match="is needed here"):
            kind.load(tmp_path / name)
    with pytest.raises(KeyFileError, match="never overwritten"):
        PersonalKey.generate().save(tmp_path / "mine")
    (tmp_path / "mine").chmod(0o644)
    with pytest.raises(KeyFileError, match="chmod 600"):
        PersonalKey.load(tmp_path / "mine")


def test_a_pool_is_the_normalised_mean_and_weighs_as_its_frames():
    a, b, c = signatures(3)
    both = Signature.pool([a, b])
    for pool, total in (
        (both, a.vector + b.vector),
        (Signature.pool(iter([both, c])), a.vector + b.vector + c.vector),
    ):
        np.testing.assert_allclose(pool, total / np.linalg.norm(total), atol=1e-6)
        opened_again = Signature.unseal(MINE.lock(pool).seal(KEY.public), KEY)
        assert opened_again.coherence == pytest.approx(np.linalg.norm(total) / pool.pooled)
    assert Signature.unseal(Signature.pool([both, c]).seal(KEY.public), KEY).pooled == 3
    assert opened(Signature.pool([a]).seal(KEY.public))[5:7] == b"\1\2"  # version and kind


def test_pooling_and_locking_commute():
    frames = signatures(4)
    late = Signature.unseal(Signature.pool(map(MINE.lock, frames)).seal(KEY.public), KEY)
    np.testing.assert_allclose(late, MINE.lock(Signature.pool(frames)), atol=1e-6)
    assert late.proven and late.pooled == 4


def test_only_signatures_of_one_encoder_and_key_are_pooled():
    a, b = signatures(2)
    for others in (replace(b, fingerprint=bytes(16)), signatures(1, 8)[0], MINE.lock(b)):
        with pytest.raises(MismatchError):
            Signature.pool([a, others])
    for wrong in ([], a, [a.vector], [a, replace(a, vector=-a.vector)], [a, replace(b, pooled=65535)]):
        with pytest.raises(InputError):
            Signature.pool(wrong)
