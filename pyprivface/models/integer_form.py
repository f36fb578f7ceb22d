"""Rewriting a graph into operators that runtimes have in int8, without changing what it computes."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pyprivface.models.builder import attributes_of
from pyprivface.models.normalise import drop_unused
from pyprivface.models.runtime import LOG_FATAL_ONLY, onnxruntime

Floats = NDArray[np.floating[Any]]


def folded(model: onnx.ModelProto) -> onnx.ModelProto:
    """With constants computed, and each BatchNorm after a convolution folded into it."""
    ort = onnxruntime()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard operators only
    options.intra_op_num_threads, options.log_severity_level = 1, LOG_FATAL_ONLY
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        result = onnx.load(options.optimized_model_filepath)
    del result.opset_import[:]  # the runtime lists its own domains there
    result.opset_import.extend(model.opset_import)
    return result


def float_shapes(model: onnx.ModelProto) -> dict[str, tuple[int, ...]]:
    """Of each float32 value, as far as they can be inferred; 0 for an open size."""
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    types = {value.name: value.type.tensor_type for value in (*graph.input, *graph.value_info, *graph.output)}
    return {
        name: tuple(dim.dim_value for dim in kind.shape.dim)
        for name, kind in types.items()
        if kind.elem_type == onnx.TensorProto.FLOAT
    }


def _scale_channels(
    graph: onnx.GraphProto, source: str, target: str, scale: Floats, shift: Floats
) -> onnx.NodeProto:
    """As a depthwise 1x1 convolution, whose one weight for each channel loses nothing in int8."""
    weights = numpy_helper.from_array(scale.astype(np.float32).reshape(-1, 1, 1, 1), f"{target}/weights")
    bias = numpy_helper.from_array(shift.astype(np.float32), f"{target}/bias")
    graph.initializer.extend([weights, bias])
    inputs = [source, weights.name, bias.name]
    return helper.make_node("Conv", inputs, [target], group=len(scale), kernel_shape=[1, 1])


def _batch_norm(
    graph: onnx.GraphProto, node: onnx.NodeProto, constants: list[Floats]
) -> list[onnx.NodeProto]:
    gain, shift, mean, variance = constants
    epsilon = attributes_of(node).get("epsilon", 1e-5)
    scale = gain / np.sqrt(variance + epsilon)
    return [_scale_channels(graph, node.input[0], node.output[0], scale, shift - mean * scale)]


def _prelu(graph: onnx.GraphProto, node: onnx.NodeProto, slope: Floats) -> list[onnx.NodeProto]:
    """x + relu((slope - 1) x) for slopes up to 1, and x + min((slope - 1) x, 0) for steeper ones.

    In int8 either bound is free: it is where the convolution's output saturates.
    """
    source, target = node.input[0], node.output[0]
    zero = numpy_helper.from_array(np.zeros((), np.float32), f"{target}/zero")
    terms = {"Relu": np.minimum(slope - 1, 0)}
    if (slope > 1).any():
        terms["Clip"] = np.maximum(slope - 1, 0)
        graph.initializer.append(zero)
    nodes, total = [], source
    for bound, scale in terms.items():
        scaled, bounded, summed = (f"{target}/{bound}/{step}" for step in ("scaled", "bounded", "summed"))
        limits = ["", zero.name] if bound == "Clip" else []
        nodes.append(_scale_channels(graph, source, scaled, scale, np.zeros_like(scale)))
        nodes.append(helper.make_node(bound, [scaled, *limits], [bounded]))
        nodes.append(helper.make_node("Add", [total, bounded], [summed]))
        total = summed
    nodes[-1].output[0] = target
    return nodes


def _average_pool(graph: onnx.GraphProto, node: onnx.NodeProto, channels: int) -> list[onnx.NodeProto]:
    """As a depthwise convolution, which in int8 takes a fraction of the time."""
    given = attributes_of(node)
    if any(given.get("pads", ())) or given.get("ceil_mode") or given.get("auto_pad", b"NOTSET") != b"NOTSET":
        return [node]
    shape = given["kernel_shape"]
    weights = np.full((channels, 1, *shape), 1 / np.prod(shape), np.float32)
    graph.initializer.append(numpy_helper.from_array(weights, name := f"{node.output[0]}/weights"))
    kept = {key: given[key] for key in given.keys() & {"kernel_shape", "strides", "dilations"}}
    return [helper.make_node("Conv", [node.input[0], name], node.output, group=channels, **kept)]


def _is_per_channel(slope: Floats) -> bool:
    """Broadcast against (N, C, H, W)."""
    return slope.size == 1 or (slope.ndim >= 3 and slope.shape[-3] == slope.size)


def _replacement(
    graph: onnx.GraphProto, node: onnx.NodeProto, channels: int, constants: list[Floats]
) -> list[onnx.NodeProto]:
    """For a node whose first input is (N, channels, H, W), and whose others are these constants."""
    if node.op_type == "BatchNormalization":
        return _batch_norm(graph, node, constants)
    if node.op_type == "PRelu" and _is_per_channel(constants[0]):
        return _prelu(graph, node, np.broadcast_to(constants[0].ravel(), channels))
    if node.op_type == "AveragePool":
        return _average_pool(graph, node, channels)
    return [node]


def integer_form(model: onnx.ModelProto) -> onnx.ModelProto:
    """PReLU and BatchNorm have no int8 kernel, and a trip through float at each undoes int8's gain."""
    result = folded(model)
    graph, shapes = result.graph, float_shapes(result)
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        shape = shapes.get(node.input[0], ()) if node.input else ()
        others = [name for name in node.input[1:] if name]
        if len(shape) == 4 and shape[1] > 0 and tensors.keys() >= set(others):
            nodes += _replacement(graph, node, shape[1], [numpy_helper.to_array(tensors[n]) for n in others])
        else:
            nodes.append(node)
    del graph.node[:]
    graph.node.extend(nodes)
    drop_unused(graph)
    return result
