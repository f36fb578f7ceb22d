from collections import Counter

import numpy as np
import onnx
import pytest

from pyprivface import Profile
from pyprivface.export.assemble import run
from pyprivface.export.linear_stem import linear_stem
from pyprivface.models.builder import Graph
from pyprivface.models.integer_form import integer_form
from pyprivface.models.normalise import standardise
from pyprivface.models.precision import quantize, quantize_stem
from pyprivface.models.runtime import onnxruntime, open_session

SLOPES = {
    "usual": np.linspace(0, 0.5, 16).reshape(16, 1, 1),
    "negative and steep": np.linspace(-0.5, 1.5, 16).reshape(1, 16, 1, 1),
    "shared": np.array([0.25]),
}


def arcface_like(slope):
    """BatchNorm before and after convolutions, PReLU, a shortcut and a large dense head."""
    rng, graph = np.random.default_rng(0), Graph()

    def normalised(x):
        gain, variance = rng.uniform(0.5, 1.5, (2, 16))
        return graph.BatchNormalization(x, gain, *rng.normal(0, 0.2, (2, 16)), variance, epsilon=0.01)

    x = graph.Div(graph.Sub(graph.input("crop", np.float32, (3, 112, 112)), 127.5), 128.0)
    x = graph.PRelu(normalised(graph.Conv(x, rng.normal(0, 0.2, (16, 3, 4, 4)), strides=[4, 4])), slope)
    branch = graph.Conv(normalised(x), rng.normal(0, 0.1, (16, 16, 3, 3)), pads=[1] * 4)
    x = graph.Flatten(graph.Add(graph.PRelu(normalised(branch), slope), x))
    return graph.model(graph.Gemm(x, rng.normal(0, 0.01, (128, 16 * 28 * 28)), transB=1), "embedding", (128,))


def operators_that_run(model, folder):
    ort = onnxruntime()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "as-run.onnx")
    ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return Counter(node.op_type for node in onnx.load(folder / "as-run.onnx").graph.node)


@pytest.fixture(scope="module")
def faces(crops):
    return crops.transpose(0, 3, 1, 2).astype(np.float32)


@pytest.mark.parametrize("slope", [*SLOPES.values(), np.linspace(0, 1, 28)], ids=[*SLOPES, "by column"])
def test_the_integer_form_computes_the_same(slope, faces):
    model = arcface_like(slope)
    found, expected = (run(open_session(each), faces[:2]) for each in (integer_form(model), model))
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("slope", SLOPES.values(), ids=list(SLOPES))
def test_prelu_and_batch_norm_run_in_int8_without_a_trip_through_float(slope, faces, tmp_path, capfd):
    model = arcface_like(slope)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(3), "unused"))  # draws a warning
    small = quantize(model, [faces[:8], faces[8:]])
    assert capfd.readouterr() == ("", "")
    operators = operators_that_run(small, tmp_path)
    assert not operators.keys() & {"PRelu", "BatchNormalization", "Conv", "Gemm", "DequantizeLinear"}
    assert operators["QuantizeLinear"] == 1
    found, expected = (run(open_session(each), faces) for each in (small, model))
    assert np.linalg.norm(found - expected) < 0.08 * np.linalg.norm(expected)


def test_a_stems_refiner_runs_in_int8_and_draws_the_same_picture(people, tmp_path):
    profile = Profile.load("balanced")
    stem, values = standardise(onnx.load_from_string(profile.stem)), profile.protect(people.crops[::4])
    small = quantize_stem(stem, [values])
    assert operators_that_run(small, tmp_path)["QLinearConv"] >= 10
    assert np.std(run(open_session(small), values) - run(open_session(stem), values)) < 2.5  # grey levels


def test_a_linear_stem_stays_in_float(crops):
    profile = Profile.calibrate(crops, epsilon_mean=5)
    stem = linear_stem(profile, crops[:4])
    assert quantize_stem(stem, [profile.protect(crops[:4])]) is stem


def test_a_transformers_sums_and_lone_depthwise_convolutions_stay_in_float(faces, tmp_path):
    rng, graph = np.random.default_rng(0), Graph()
    x = graph.Conv(
        graph.input("crop", np.float32, (3, 112, 112)), rng.normal(size=(8, 3, 8, 8)), strides=[8, 8]
    )
    x = graph.Conv(graph.Softmax(x), rng.normal(size=(8, 1, 3, 3)), group=8)
    x = graph.Add(graph.Erf(x), graph.Tanh(x))
    operators = operators_that_run(quantize(graph.model(graph.Flatten(x), "out", (1152,)), [faces]), tmp_path)
    assert (operators["QLinearConv"], operators["Conv"], operators["Add"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("options", "kept"), [({"strides": [2, 2]}, 0), ({"pads": [1] * 4}, 1), ({"ceil_mode": 1}, 1)]
)
def test_an_average_pool_becomes_a_convolution_where_that_computes_the_same(options, kept, faces):
    graph = Graph()
    x = graph.AveragePool(graph.input("crop", np.float32, (3, 112, 112)), kernel_shape=[3, 2], **options)
    model = graph.model(graph.ReduceMean(x, axes=[1, 3], keepdims=0), "out", ("rows",))
    rewritten = integer_form(model)
    assert sum(node.op_type == "AveragePool" for node in rewritten.graph.node) == kept
    found, expected = (run(open_session(each), faces[:2]) for each in (rewritten, model))
    np.testing.assert_allclose(found, expected, atol=1e-3)
