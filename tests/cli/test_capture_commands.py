import shutil

import numpy as np
import pytest

from pyprivface import Key, Packet, Signature, doctor


@pytest.fixture
def key(release, tmp_path, monkeypatch):
    key = Key.generate()
    key.save(tmp_path / "secret")
    key.public.save(tmp_path / "public")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYPRIVFACE_RELEASE", str(release.path))
    return key


def test_a_client_protects_and_a_matcher_encodes(cli, key, face_folder, tmp_path):
    shutil.copy(face_folder / "s1/1.png", "me.png")
    assert cli("protect", "me.png", "--key", "public", "--challenge", "n1").code == 0
    assert Packet.unseal((tmp_path / "me.png.packet").read_bytes(), key, b"n1").values.dtype == np.int8
    assert "public key" in cli("encode", "me.png.packet", "--key", "public", "--challenge", "n1").out
    assert "replay" in cli("encode", "me.png.packet", "--key", "secret", "--challenge", "n2").out
    assert (
        cli("encode", "me.png.packet", "--key", "secret", "--challenge", "n1", "--out", "thin.sig").code == 0
    )
    assert cli("encode", "me.png", "--key", "public", "--challenge", "n1", "--out", "edge.sig").code == 0
    thin, edge = (
        Signature.unseal((tmp_path / n).read_bytes(), key, b"n1").vector for n in ("thin.sig", "edge.sig")
    )
    assert thin @ edge > 0.93


def test_a_batch_reports_a_bad_photo_and_goes_on(cli, key, face_folder, tmp_path):
    for person in ("s1", "s2"):
        shutil.copytree(face_folder / person, tmp_path / "in" / person)
    (tmp_path / "in/s1/0.jpg").touch()
    (tmp_path / "in/.DS_Store").touch()
    result = cli("protect", "in", "--key", "public", "--out", "out", "--json")
    assert result.code == 2 and [row["kind"] for row in result.json if "error" in row] == [
        "UnreadablePhotoError"
    ]
    assert len(list((tmp_path / "out").glob("s?/?.png.packet"))) == 12
    assert (
        cli("encode", "out", "--key", "secret").code == 0 and len(list(tmp_path.rglob("*.signature"))) == 12
    )


def test_an_output_never_replaces_a_photo(cli, key, face_folder):
    shutil.copy(face_folder / "s1/1.png", "me.png")
    result = cli("protect", "me.png", "--key", "public", "--out", "me.png")
    assert result.code == 2 and "Choose another --out" in result.err


def test_doctor_names_the_target_and_clashing_packages(cli, tmp_path, monkeypatch):
    found = cli("doctor", "--json").json
    assert found["targets"][found["active_target"]] and not any("onnxruntime" in p for p in found["problems"])
    for name in doctor.FAMILIES["ONNX Runtime"][:2]:
        (info := tmp_path / f"{name.replace('-', '_')}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    result = cli("doctor")
    assert result.code == 1 and "onnxruntime and onnxruntime-gpu overwrite each other" in result.out


def test_the_demo_leaves_a_release_and_measures_it(cli, tmp_path):
    from pyprivface import Release

    result = cli("demo", "--out", tmp_path, "--json").json
    release = Release.open(tmp_path / "release")
    assert b"<html" in release.read("audit.html") and result["epsilon_total"] == release.profile.epsilon_total
    assert release.manifest["precision"] == "int8"
    assert result["named_rightly"] > result["member_photos"] / 2 and result["strangers_let_in"] <= 3
    signed_in = result["sign_ins"]
    assert signed_in["owners"] > result["member_photos"] / 2 and signed_in["thieves_with_key"] <= 2
    assert signed_in["photos_without_key"] == 0
    assert 0 < result["audit"]["lower_bound"] <= result["audit"]["log_n"]
