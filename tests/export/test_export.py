import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest

from pyprivface import Capture, Encoder, Key, Packet, PrivFaceError, Profile, Release, samples
from pyprivface.errors import ModelError
from pyprivface.export import assemble, export_release, publish
from pyprivface.export.linear_stem import linear_stem
from pyprivface.models import graph
from pyprivface.models.backbone import load_backbone
from pyprivface.models.builder import Graph
from pyprivface.models.runtime import open_session


@pytest.fixture
def export(face_folder, tmp_path):
    defaults = {"faces": face_folder, "backbone": samples.backbone(), "detector": samples.detector()}
    (tmp_path / "out").mkdir()
    ledger = {"ledger": tmp_path / "ledger", "key": Key.generate()}
    return lambda **options: export_release(tmp_path / "out/release", **defaults | ledger | options).release


def test_the_encoder_is_one_standard_graph_without_randomness(release):
    model = onnx.load_from_string(release.read("encoder.onnx"))
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    assert not any("Random" in node.op_type for node in model.graph.node)
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert {p.key: p.value for p in model.metadata_props}["profile"] == release.profile.fingerprint.hex()


def test_a_face_and_its_mirror_image_get_one_signature(crops):
    faces = crops[:2].transpose(0, 3, 1, 2).astype(np.float32)
    for mirror in (True, False):
        session = open_session(graph.unprotected(load_backbone(samples.backbone()), mirror))
        plain, flipped = (assemble.run(session, view) for view in (faces, faces[..., ::-1].copy()))
        assert np.allclose(plain, flipped, atol=1e-5) == mirror


@pytest.mark.parametrize(("precision", "share", "distance"), [("fp16", 0.6, 0.01), ("int8", 0.35, 0.15)])
def test_lower_precision_gives_a_smaller_release_of_its_own(
    export, release, people, precision, share, distance
):
    small = export(precision=precision)
    assert len(small.read("encoder.onnx")) <= share * len(release.read("encoder.onnx"))
    assert small.fingerprint != release.fingerprint and small.read("thresholds.json") != release.read(
        "thresholds.json"
    )
    values = release.profile.protect(people.crops[::6])
    assert (
        np.linalg.norm(
            Encoder(small).encode_values(values) - Encoder(release).encode_values(values), axis=1
        ).max()
        < distance
    )


def test_int8_gives_the_same_encoder_again_so_that_its_galleries_keep_opening(people):
    profile, backbone = Profile.load("balanced"), load_backbone(samples.backbone())
    stem, crops = assemble.choose_stem(profile, backbone, people.crops), people.crops[::5]
    first, second = (
        assemble.assemble(profile, stem, backbone, crops, precision="int8", mirror=True) for _ in range(2)
    )
    assert first == second


def test_the_command_exports_a_client_release(cli, face_folder, tmp_path):
    result = cli("export", "--samples", "--client-only", "--faces", face_folder, "--out", tmp_path / "client")
    assert result.code == 0 and Release.open(tmp_path / "client").digest in result.out


def test_a_client_release_protects_for_the_full_one_without_onnx_runtime(
    export, release, face_folder, tmp_path
):
    client, key = export(client_only=True), Key.generate()
    assert {path.name for path in client.path.iterdir()} == {*client.manifest["files"], "manifest.json"}
    assert "encoder.onnx" not in client.manifest["files"] and client.profile.stem is None
    with pytest.raises(PrivFaceError, match="client-only"):
        Encoder(client)
    key.public.save(tmp_path / "key.pub")
    absent = "torch", "onnx", "onnxruntime", "scipy", "skimage", "sklearn", "jinja2", "matplotlib"
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import pyprivface.cli as c; c.main()"
    arguments = (
        "protect",
        face_folder / "s1/1.png",
        "--release",
        client.path,
        "--key",
        tmp_path / "key.pub",
        "--out",
        tmp_path / "a.packet",
    )
    subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    assert Encoder(release).encode(Packet.unseal((tmp_path / "a.packet").read_bytes(), key)).vector.shape == (
        128,
    )


@pytest.mark.parametrize("layout", ["compact", "dctdp"])
def test_a_linear_stem_inverts_the_transform(layout, crops):
    profile = Profile.calibrate(
        crops, layout=layout, epsilon_mean=200, keep=37044 if layout == "compact" else None
    )
    rebuilt = assemble.run(open_session(linear_stem(profile, crops)), profile.protect(crops[:2])).transpose(
        0, 2, 3, 1
    )
    error = (rebuilt - crops[:2]).reshape(2, 14, 8, 14, 8, 3)
    assert (
        np.median(abs(error - error.mean((2, 4), keepdims=True))) < 2
    )  # but for the DC, which is never sent


def test_a_calibrated_profile_exports_with_that_stem(export, people, face_folder):
    release = export(profile=Profile.calibrate(people.crops, epsilon_mean=40), mirror=False)
    packets = [Capture(release).protect(face_folder / name) for name in ("s1/1.png", "s1/1.png", "s2/1.png")]
    one, again, other = np.asarray(Encoder(release).encode(packets))
    assert one @ again > one @ other


def test_an_encoder_that_cannot_tell_people_apart_is_refused(export, tmp_path):
    blind = Graph()
    x = blind.Flatten(blind.GlobalAveragePool(blind.input("x", np.float32, (3, 112, 112))))
    onnx.save(blind.model(blind.Add(blind.Mul(x, 0.0), 1.0), "y", (3,)), tmp_path / "blind.onnx")
    with pytest.raises(ModelError, match="cannot tell your people apart"):
        export(backbone=tmp_path / "blind.onnx")


def test_a_graph_that_differs_from_its_source_is_refused(export, monkeypatch):
    honest = graph.encoder
    monkeypatch.setattr(graph, "encoder", lambda stem, backbone, mirror: honest(stem, backbone, mirror=False))
    with pytest.raises(ModelError, match="differs from its source"):
        export()


def test_a_failure_leaves_nothing_and_an_existing_release_is_kept(export, tmp_path, monkeypatch):
    def full_disk(draft, *_, **__):
        assert draft.read("encoder.onnx")
        raise OSError("No space left on device")

    monkeypatch.setattr(publish, "audit_release", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(mirror=False)
    assert not any((tmp_path / "out").iterdir())
    (tmp_path / "out/release/old").mkdir(parents=True)
    with pytest.raises(PrivFaceError, match="exists already"):
        export()


def test_a_folder_without_pairs_is_refused(export, face_folder, tmp_path):
    shutil.copytree(face_folder / "s1", tmp_path / "one/s1")
    with pytest.raises(PrivFaceError, match="two people"):
        export(faces=tmp_path / "one")
