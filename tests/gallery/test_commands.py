"""The gallery's commands, on real photos."""

import re
import shutil
from datetime import timedelta
from pathlib import Path

import pytest
from PIL import Image

from pyprivface import Capture, Encoder, Key, PublicKey, Signature
from pyprivface.errors import SealError
from pyprivface.gallery import folder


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
    assert cli("enroll", "people", "--json").json == {"added": 8, "known": 0, "people": 2} | {
        name: [] for name in ("skipped", "erased", "without_signature", "outside")
    }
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
    mixed = cli("enroll", "Cy", "empty", "people/Ada/1.png", "--insist", "--json")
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
    assert [bool(person["expires"]) for person in cli("gallery", "list", "--json").json] == [False, False]
    assert "4 already there" in cli("enroll", "Ada", "people/Ada", "--expires-in-days", 1).out
    assert [bool(person["expires"]) for person in cli("gallery", "list", "--json").json] == [True, False]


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


def people(cli, *options):
    return {person["name"]: person["expires"] for person in cli("gallery", "list", *options, "--json").json}


def test_a_folders_mistakes_are_skipped_and_named(cli, face_folder, location, monkeypatch):
    monkeypatch.setenv("PYPRIVFACE_GALLERY", location)
    shutil.copy(face_folder / "s10" / "1.png", "people/Ada/0 misfiled.png")
    shutil.copy(face_folder / "s5" / "1.png", "people/loose.png")
    shutil.copytree("people/Bob", "people/Robert")
    for name in "Cy", "Di", "\u200b":
        Path("people", name).mkdir()
    shutil.copy(face_folder / "s6" / "1.png", "people/\u200b")
    pair = Image.new("L", (400, 200), 90)
    for place, person in (40, "s3"), (260, "s4"):
        pair.paste(Image.open(face_folder / person / "1.png").resize((92, 112)), (place, 40))
    pair.save("people/Di/pair.png")
    report = cli("enroll", "people", "--json").json
    reasons = {Path(entry["file"]).parent.name: entry["error"] for entry in report["skipped"]}
    assert "not the person" in reasons["Ada"] and "enrolled as 'Bob'" in reasons["Robert"]
    assert "--face" in reasons["Di"] and "visible" in reasons["\u200b"]
    assert (report["added"], report["people"], report["outside"]) == (8, 2, ["people/loose.png"])
    assert sorted(report["without_signature"]) == ["Cy", "Di", "Robert", "\u200b"]
    text = cli("enroll", "people").out
    assert all(part in text for part in ("'Cy'", "'Di'", "'Robert'", "loose.png"))
    assert set(re.findall(r"--[a-z-]+", text)) <= set(re.findall(r"--[a-z-]+", cli("enroll", "--help").out))
    assert cli("enroll", "Robert", "people/Robert", "--insist").code == 0


def test_a_folder_brings_nobody_back_and_its_expiry_is_for_newcomers(
    cli, face_folder, location, monkeypatch, later
):
    monkeypatch.setenv("PYPRIVFACE_GALLERY", location)
    cli("enroll", "people")
    cli("forget", "Bob")
    shutil.copytree(face_folder / "s5", "people/guest")
    for name, person in ("Ada", "s1"), ("Bob", "s2"):
        shutil.copy(face_folder / person / "5.png", f"people/{name}")
    assert cli("enroll", "people", "--expires-in-days", 1, "--json").json["erased"] == ["Bob"]
    assert {name: bool(expiry) for name, expiry in people(cli).items()} == {"Ada": False, "guest": True}
    later(timedelta(days=2))
    again = cli("enroll", "people")
    assert again.code == 0 and "'Bob', 'guest'" in again.out and people(cli) == {"Ada": None}
    assert cli("enroll", "Bob", "people/Bob").code == 0
    assert people(cli) == {"Ada": None, "Bob": None}


def test_a_persons_photos_are_judged_together_across_batches(cli, face_folder, monkeypatch):
    monkeypatch.setattr(folder, "_BATCH", 1)
    shutil.copy(face_folder / "s10" / "1.png", "people/Ada/0 misfiled.png")
    skipped = cli("enroll", "people", "--json").json["skipped"]
    assert [entry["file"] for entry in skipped] == ["people/Ada/0 misfiled.png"]


def test_a_photo_answers_no_challenge(cli):
    cli("enroll", "people")
    photo = "people/Ada/1.png"
    for command in ["verify", "Ada", photo], ["identify", photo], ["enroll", "Cy", photo, "--insist"]:
        refused = cli(*command, "--challenge", "one")
        assert refused.code == 2 and "only bytes that are sealed to it" in refused.out
    assert cli("encode", photo, "--challenge", "one", "--out", "a.signature").code == 0
    assert cli("verify", "Ada", "a.signature", "--challenge", "one").code == 0


def test_restore_finds_the_live_gallery_by_itself(cli, location):
    cli("enroll", "people")
    cli("gallery", "backup", "backup.db")
    cli("forget", "Ada")
    assert cli("gallery", "restore", "backup.db", "--gallery", location, "--json").json["erased"] == 1
    assert people(cli, "--gallery", location) == {"Bob": None}
    assert "forget again" in cli("gallery", "restore", "backup.db", "--gallery", "all.db", "--no-live").out
    assert people(cli, "--gallery", "all.db", "--not-in", location) == {}
    Path("people.db").rename("aside.db")
    assert cli("gallery", "restore", "backup.db", "--live", "aside.db").code == 0
    assert people(cli) == {"Bob": None}


def test_rotating_to_a_fresh_key_ends_a_breach(cli, location, monkeypatch):
    monkeypatch.setenv("PYPRIVFACE_GALLERY", location)
    cli("enroll", "people")
    assert "still opens what clients seal" in cli("gallery", "rotate", "keys/second.key").out
    assert PublicKey.load("keys/second.key.pub") == PublicKey.load("keys/first.key.pub")
    Key.generate().save("keys/fresh.key")
    advice = cli("gallery", "rotate", "keys/fresh.key", "--key", "keys/second.key").out
    assert advice.index("new backup") < advice.index("destroy")
    cli("encode", "people/Ada/1.png", "--key", "keys/fresh.key.pub", "--out", "a.signature")
    assert cli("verify", "Ada", "a.signature", "--key", "keys/fresh.key").code == 0
    stolen = Key.load("keys/second.key")
    with pytest.raises(SealError):
        Signature.unseal(Path("a.signature").read_bytes(), stolen)
    assert "does not open" in cli("gallery", "list", "--key", "keys/second.key").err
    assert stolen.sealing_secret.hex() not in Path("keys/fresh.key").read_text()


def test_a_public_key_file_of_another_key_stops_a_rotation(cli):
    cli("enroll", "Ada", "people/Ada/1.png")
    Key.generate().public.save("keys/second.key.pub")
    assert "another key" in cli("gallery", "rotate", "keys/second.key").err
    assert people(cli) == {"Ada": None} and not Path("keys/second.key").exists()


def test_every_verb_that_opens_a_release_can_pin_it(cli, release, monkeypatch):
    photo = "people/Ada/1.png"
    for command in ["enroll", "Ada"], ["verify", "Ada"], ["identify"], ["protect"], ["encode"]:
        monkeypatch.setenv("PYPRIVFACE_RELEASE_DIGEST", "0" * 64)
        assert "not the pinned release" in cli(*command, photo).err
        assert cli(*command, photo, "--release-digest", release.digest).code == 0
