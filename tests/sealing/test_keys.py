import nacl.public
import pytest
from nacl.bindings import crypto_generichash_blake2b_salt_personal

from pyprivface import Key, PublicKey
from pyprivface.sealing.keys import KeyFileError

# RFC 7748, section 6.1
ALICE = bytes.fromhex("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a")
ALICE_PUBLIC = "8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a"


def test_the_public_key_is_x25519_and_its_text_is_stable():
    public = Key(ALICE, bytes(32)).public
    assert bytes(public).hex() == ALICE_PUBLIC
    assert str(public) == f"pyprivface-public-key-v1:{ALICE_PUBLIC}8a62558c"


def test_a_saved_key_is_private_and_loads_again(tmp_path):
    key, path = Key.generate(), tmp_path / "new folder" / "matcher.key"
    key.save(path)
    key.public.save(tmp_path / "public")
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]
    assert Key.load(path) == Key.from_text(path.read_text()) == key
    assert PublicKey.load(tmp_path / "public") == PublicKey.load(path) == key.public
    assert key.sealing_secret.hex() not in (tmp_path / "public").read_text()
    with pytest.raises(KeyFileError, match="public key"):
        Key.load(tmp_path / "public")
    path.chmod(0o644)
    with pytest.raises(KeyFileError, match="chmod 600"):
        Key.load(path)


def test_nothing_is_ever_overwritten(tmp_path):
    (tmp_path / "taken").write_text("precious")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    for key in Key.generate(), Key.generate().public:
        for name in "taken", "link":
            with pytest.raises(KeyFileError, match="never overwritten"):
                key.save(tmp_path / name)
    assert (tmp_path / "taken").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "taken"]


def test_a_key_survives_an_editor_but_not_a_typo(tmp_path):
    public, path = Key.generate().public, tmp_path / "public"
    text = str(public)
    path.write_bytes(f"\ufeff {text[:60]}{text[60:].upper()}\r\n\r\n".encode())
    assert PublicKey.load(path) == public
    typo = text[:40] + ("0" if text[40] != "0" else "1") + text[41:]
    for bad, cause in (
        (typo, "damaged"),
        (text[:-3], "damaged"),
        ("", "not a"),
        (text.replace("v1", "v2"), "Upgrade"),
    ):
        with pytest.raises(KeyFileError, match=cause):
            PublicKey.from_text(bad)
    with pytest.raises(KeyFileError, match="Cannot read"):
        Key.load(tmp_path / "missing")


def test_a_rotated_key_still_opens_what_clients_sealed():
    key = Key.generate()
    sealed = nacl.public.SealedBox(nacl.public.PublicKey(bytes(key.public))).encrypt(b"packet")
    rotated = key.rotated()
    assert rotated.storage_secret != key.storage_secret
    assert nacl.public.SealedBox(nacl.public.PrivateKey(rotated.sealing_secret)).decrypt(sealed) == b"packet"


def test_printing_a_key_shows_no_secret():
    key = Key(b"S" * 32, b"T" * 32)
    assert "SSSS" not in repr(key) and "TTTT" not in repr(key)


def test_derived_bytes_are_libsodiums_keyed_blake2b_of_the_purpose():
    key = Key(ALICE, bytes(range(32)))
    sealing = crypto_generichash_blake2b_salt_personal(b"ledger", key=ALICE)
    storage = crypto_generichash_blake2b_salt_personal(b"key id", 16, key=bytes(range(32)))
    assert key.derive(b"ledger", secret="sealing") == sealing
    assert key.derive(b"key id", secret="storage", size=16) == storage


def test_a_successor_keeps_what_earlier_keys_derived_and_none_of_their_secrets(tmp_path):
    first, second, third = (Key.generate() for _ in range(3))
    third.save(path := tmp_path / "key")
    third.succeeding(second.succeeding(first).rotated()).save_inherited(path)
    heir = Key.from_text(path.read_text())
    assert heir == third and path.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [path]
    for purpose, size in (b"ledger", 32), (b"cache", 36):
        expected = [key.derive(purpose, secret="sealing", size=size) for key in (third, second, first)]
        assert heir.lineage(purpose) == heir.succeeding(second).lineage(purpose) == expected
    assert not any(key.sealing_secret.hex() in path.read_text() for key in (first, second))
    with pytest.raises(KeyFileError, match="never overwritten"):
        first.save_inherited(path)
