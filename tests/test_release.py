import hashlib
import json
import shutil

import onnx
import pytest

from pyprivface import Release
from pyprivface.errors import FormatError, InputError
from pyprivface.models.builder import Graph


@pytest.fixture
def folder(release, tmp_path):
    return shutil.copytree(release.path, tmp_path / "release")


def edit_manifest(folder, **changes):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_a_change_to_any_file_is_noticed(release, folder):
    assert {"encoder.onnx", "audit.json", "audit.html"} <= release.manifest["files"].keys()
    for name in release.manifest["files"]:
        (folder / name).write_bytes(release.read(name) + b" ")
        with pytest.raises(FormatError, match=f"{name} was changed"):
            Release.open(folder)
        (folder / name).write_bytes(release.read(name))


def test_a_name_or_link_that_leaves_the_folder_is_refused(release, folder):
    outside = (folder / "audit.json").rename(folder.parent / "outside")
    (folder / "audit.json").symlink_to(outside)
    with pytest.raises(FormatError, match="leads out"):
        Release.open(folder)
    for name in ("../outside", str(outside)):
        edit_manifest(folder, files={name: release.manifest["files"]["audit.json"]})
        with pytest.raises(FormatError, match="leads out"):
            Release.open(folder)


@pytest.mark.parametrize("place", ["initializer", "branch"])
@pytest.mark.parametrize("name", ["encoder.onnx", "detector.onnx"])
def test_external_tensor_data_is_refused(release, tmp_path, place, name):
    graph = Graph()
    model = graph.model(graph.Add(graph.input("x", "float32", (1,)), [1.0]), "y", (1,))
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], "weights.bin")
    if place == "branch":
        node = onnx.helper.make_node("If", ["x"], ["y"], then_branch=model.graph)
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "outer", [], []))
    files = {"capture.profile": b"", "detector.onnx": b"", name: model.SerializeToString()}
    with pytest.raises(FormatError, match="other files"):
        Release.write(tmp_path, files, {"dimension": 1})


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"format": 1, "files": 3}', '{"format": 1, "files": {}}'])
def test_a_damaged_manifest_is_named(tmp_path, text):
    (tmp_path / "manifest.json").write_text(text)
    with pytest.raises(FormatError, match=r"manifest\.json is damaged"):
        Release.open(tmp_path)


def test_a_later_format_or_no_release_is_named(folder):
    edit_manifest(folder, format=2)
    with pytest.raises(FormatError, match="Upgrade"):
        Release.open(folder)
    with pytest.raises(FormatError, match="has no manifest"):
        Release.open(folder / "nowhere")


@pytest.mark.parametrize(
    "claim",
    [{"epsilon_total": 1000}, {"epsilon_mean": 0.5}, {"delta": 0.1}, {"layout": "dctdp"}, {"values": 1}],
)
def test_a_manifest_must_state_what_its_profile_spends(release, folder, claim):
    edit_manifest(folder, profile=release.manifest["profile"] | claim)
    with pytest.raises(FormatError, match=f"states {next(iter(claim))} "):
        Release.open(folder)


@pytest.mark.parametrize("change", [{"version": 99}, {"format": "other thresholds"}])
def test_thresholds_of_an_unknown_format_do_not_open(release, tmp_path, change):
    files = {name: release.read(name) for name in release.manifest["files"]}
    files["thresholds.json"] = json.dumps(json.loads(files["thresholds.json"]) | change).encode()
    with pytest.raises(FormatError, match="thresholds"):
        Release.write(tmp_path, files, {"dimension": release.dimension})


def test_one_digest_pins_the_whole_release(release, folder):
    digest = hashlib.sha256((folder / "manifest.json").read_bytes()).hexdigest()
    assert Release.open(folder, digest=f"{digest.upper()}\n").digest == release.digest == digest
    for partial in "", digest[:8]:
        with pytest.raises(InputError, match="64 hex digits"):
            Release.open(folder, digest=partial)
    edit_manifest(folder, mirror=False)
    with pytest.raises(FormatError, match="not the pinned release"):
        Release.open(folder, digest=digest)
