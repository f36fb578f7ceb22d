import json
import shutil

import onnx
import pytest

from pyprivface import Release
from pyprivface.errors import FormatError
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
