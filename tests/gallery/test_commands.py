"""The gallery's commands, on real photos."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from pyprivface import Capture, Encoder, Key, PublicKey, Signature


@pytest.fixture(autouse=True)
def matcher(cli, release, face_folder, tmp_path, monkeypatch):
    """A new key, and `people/` with four photos each of Ada (s1) and Bob (s2)."""
    monkeypatch.chdir(tmp_path)
    for name, value in ("RELEASE", release.path), ("GALLERY", "people.db"), ("KEY", "keys/first.key"):
        monkeypatch.setenv(f"PYPRIVFACE_{name}", str(value))
    for name, person in ("Ada", "s1"), ("Bob", "s2"):
        shutil.copytree(face_folder / person, f"people/{name}", ignore=shutil.ignore_patterns("[56].png"))
    assert cli("keygen").code == 0


def test_enrol_identify_verify_and_forget(cli, face_folder):
    ada, stranger = "people/Ada/1.png", face_folder / "s5" / "1.png"
    assert "no gallery" in cli("identify", ada).err and not Path("people.db").exists()
    assert cli("enroll", "people", "--json").json == {"added": 8, "known": 0, "skipped": [], "people": 2}
    found = cli("identify", ada, stranger, "--top", 2, "--false-match-rate", 0.05, "--json")
    assert found.code == 1 and found.json[0]["match"]["name"] == "Ada" and found.json[1]["match"] is None
    assert [candidate["name"] for candidate in found.json[0]["candidates"]] == ["Ada", "Bob"]
    assert [cli("verify", name, ada, "--false-match-rate", 0.05).code for name in ("Ada", "Bob", "Eve")] == [
        0,
        1,
        2,
    ]
    assert cli("forget", "Ada", "Eve", "--json").json == {"erased": 4, "unknown": ["Eve"]}
    assert cli("identify", ada).out == f"{ada}: no match\n"
    assert cli("gallery", "list").out == "Bob\t4\n"


def test_identify_and_verify_take_folders_but_no_empty_one(cli):
    cli("enroll", "people")
    found = cli("identify", "people", "--top", 1, "--json").json
    assert [row["candidates"][0]["name"] for row in found] == ["Ada"] * 4 + ["Bob"] * 4
    Path("empty").mkdir()
    refused = cli("verify", "Ada", "empty")
    assert refused.code == 2 and "no photos in empty" in refused.err
    mixed = cli("enroll", "Cy", "empty", "people/Ada/1.png", "--json")
    assert (mixed.code, mixed.json["added"], len(mixed.json["skipped"])) == (2, 1, 1)


def test_bad_photos_stop_nothing_and_a_second_run_adds_nothing(cli):
    Path("people/Ada/0.jpg").write_bytes(b"half a download")
    Path("people/Ada/.DS_Store").touch()
    Image.new("RGB", (200, 200), "grey").save("people/Bob/wall.png")
    shutil.copy("people/Bob/1.png", "people/Bob/1 copy.png")
    first = cli("enroll", "people", "--json")
    assert (first.code, first.json["added"], first.json["known"]) == (2, 8, 1)
    assert [Path(entry["file"]).name for entry in first.json["skipped"]] == ["0.jpg", "wall.png"]
    assert "0 added, 9 already there, 2 skipped" in cli("enroll", "people", "--expires-in-days", 1).out
    assert [bool(person["expires"]) for person in cli("gallery", "list", "--json").json] == [True, True]
    assert "4 already there" in cli("enroll", "Ada", "people/Ada").out


def test_sealed_packets_and_signatures_need_their_challenge(cli, release):
    public, packet = PublicKey.load("keys/first.key.pub"), Capture(release).protect("people/Ada/1.png")
    signature = Encoder(release).encode(packet)
    Path("packet").write_bytes(packet.seal(public, b"one"))
    Path("signature").write_bytes(signature.seal(public, b"two"))
    Path("foreign").write_bytes(Signature(signature.vector, bytes(16)).seal(public, b"one"))
    Path("elsewhere").write_bytes(packet.seal(Key.generate().public, b"one"))
    result = cli(
        "enroll", "Ada", "packet", "foreign", "elsewhere", "missing", "--challenge", "one", "--json"
    ).json
    assert result["added"] == 1
    for entry, cause in zip(
        result["skipped"], ["another encoder", "another key", "cannot be read"], strict=True
    ):
        assert cause in entry["error"]
    assert cli("verify", "Ada", "signature", "--challenge", "two").code == 0
    replayed = cli("verify", "Ada", "signature", "--challenge", "three")
    assert replayed.code == 2 and "replay" in replayed.out


def test_backup_restore_and_rotate(cli, location):
    old = Path("keys/first.key").read_bytes()
    assert "never overwritten" in cli("keygen").err
    cli("enroll", "Ada", "people/Ada/1.png")
    assert cli("gallery", "backup", "backup.db").code == 0
    assert "already" in cli("gallery", "restore", "backup.db").err
    assert cli("gallery", "restore", "backup.db", "--gallery", location).code == 0
    for _ in range(2):  # the second as after a crash
        assert cli("gallery", "rotate", "keys/second.key", "--gallery", location).code == 0
    assert "does not open" in cli("gallery", "list", "--gallery", location).err
    assert cli("gallery", "copy", "back.db", "--gallery", location, "--key", "keys/second.key").code == 0
    checked = cli("gallery", "check", "--gallery", "back.db", "--key", "keys/second.key", "--json")
    assert checked.json == {"people": 1, "signatures": 1}
    assert Path("keys/first.key").read_bytes() == old
