import hashlib
import sys
from types import SimpleNamespace

import dlib
import numpy as np
import onnx
import pytest
from PIL import Image

from pyprivface import samples
from pyprivface.errors import ModelError
from pyprivface.models import hub
from pyprivface.models.backbone import load_backbone
from pyprivface.models.builder import Graph
from pyprivface.models.dlib import read_dlib
from pyprivface.models.images import Pixels
from pyprivface.models.runtime import open_session


def embed(model, images):
    return open_session(model).run(None, {"crop": images.transpose(0, 3, 1, 2).astype(np.float32)})[0]


def test_the_dat_file_gives_dlibs_own_descriptors(people):
    chips = np.stack([Image.fromarray(crop).resize((150, 150)) for crop in people.crops[::30]])
    oracle = dlib.face_recognition_model_v1(str(samples.backbone()))
    found = embed(read_dlib(samples.backbone().read_bytes(), chip=True), chips)
    np.testing.assert_allclose(found, [oracle.compute_face_descriptor(chip) for chip in chips], atol=2e-6)


def third_party(path, shape, size, opset, dtype=np.float32):
    """A linear map as old exporters write it: a batch of 1 throughout, and weights listed as inputs."""
    weights = np.random.default_rng(0).normal(size=(np.prod(shape), size)).astype(np.float32)
    make, kind = onnx.helper, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    nodes = [
        make.make_node("Cast", ["data"], ["wide"], to=1),
        make.make_node("Reshape", ["wide", "flat"], ["row"]),
        make.make_node("MatMul", ["row", "weights"], ["fc1"]),
    ]
    inputs = [
        make.make_tensor_value_info("data", kind, [1, *shape]),
        make.make_tensor_value_info("weights", 1, weights.shape),
    ]
    constants = [
        onnx.numpy_helper.from_array(weights, "weights"),
        onnx.numpy_helper.from_array(np.array([1, -1]), "flat"),
    ]
    graph = make.make_graph(
        nodes, "old", inputs, [make.make_tensor_value_info("fc1", 1, [1, size])], constants
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", opset)], ir_version=4), path)
    return weights


def chw(images):
    return images.transpose(0, 3, 1, 2)


@pytest.mark.parametrize(
    ("shape", "size", "opset", "dtype", "pixels", "prepare"),
    [
        ((3, 112, 112), 128, 9, np.float32, Pixels(), chw),
        (
            (3, 112, 96),
            16,
            11,
            np.float32,
            Pixels(bgr=True, mean=127.5, std=128),
            lambda x: chw(x[:, :, 8:-8, ::-1] - 127.5) / 128,
        ),
        ((112, 112, 3), 16, 21, np.uint8, Pixels(), lambda x: x),
        (
            (56, 56, 3),
            512,
            13,
            np.float32,
            Pixels(mean=(1, 2, 3)),
            lambda x: x.reshape(-1, 56, 2, 56, 2, 3).mean((2, 4)) - [1, 2, 3],
        ),
        ((1, 112, 112), 16, 7, np.float32, Pixels(std=255), lambda x: x @ [0.299, 0.587, 0.114] / 255),
    ],
)
def test_a_backbone_is_taken_as_it_comes(tmp_path, crops, shape, size, opset, dtype, pixels, prepare):
    weights = third_party(tmp_path / "model.onnx", shape, size, opset, dtype)
    expected = prepare(crops[:7]).reshape(7, -1) @ weights
    found = embed(load_backbone(tmp_path / "model.onnx", pixels), crops[:7])
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(expected).max())


def test_a_backbone_that_mixes_a_batch_is_refused(tmp_path):
    graph = Graph()
    x = graph.Flatten(graph.input("x", np.float32, (3, 8, 8)))
    onnx.save(graph.model(graph.Sub(x, graph.ReduceMean(x, axes=[0])), "y", (192,)), tmp_path / "model.onnx")
    with pytest.raises(ModelError, match="mixes"):
        load_backbone(tmp_path / "model.onnx")


@pytest.mark.parametrize("size", [0, 100_000])
def test_a_file_that_is_no_whole_model_is_refused(tmp_path, size):
    for source in (samples.backbone(), samples.detector()):
        (tmp_path / "model").write_bytes(source.read_bytes()[:size])
        with pytest.raises(ModelError):
            load_backbone(tmp_path / "model")


@pytest.fixture
def stand_in(monkeypatch):
    """The hub's client, serving the sample detector under any name."""
    asked = []

    def download(repository, name):
        asked.append((repository, name))
        if repository == "closed/model":
            raise OSError("403 Forbidden")
        return str(samples.detector())

    client = SimpleNamespace(
        hf_hub_download=download,
        list_repo_files=lambda repo: ["README.md", "a.onnx", *["b.onnx"] * ("two" in repo)],
    )
    monkeypatch.setitem(sys.modules, "huggingface_hub", client)
    return asked


def test_a_hub_id_names_its_file(stand_in):
    assert hashlib.sha256(hub.locate(hub.DETECTOR).read_bytes()).hexdigest() == samples.YUNET_SHA256
    hub.locate("some/one"), hub.locate("some/two:b.onnx")
    assert stand_in == [
        (hub.DETECTOR, "face_detection_yunet_2023mar.onnx"),
        ("some/one", "a.onnx"),
        ("some/two", "b.onnx"),
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [(hub.BACKBONE, "not the known"), ("some/two", "2 model files"), ("closed/model", "403")],
)
def test_a_hub_failure_is_explained(stand_in, source, cause):
    with pytest.raises(ModelError, match=cause):
        hub.locate(source)


def test_a_mistyped_path_is_not_sent_to_the_hub(stand_in):
    with pytest.raises(ModelError, match="no model file"):
        hub.locate("models/mine.onnx")
    assert not stand_in
