"""Smaller graphs: weights stored in fewer bits, and networks that compute in int8."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pyprivface.models.integer_form import float_shapes, folded, integer_form
from pyprivface.models.runtime import onnxruntime

MIN_WEIGHTS = 4096  # smaller tensors are scales and offsets, which need their precision and save nothing
MIN_HEAD_WEIGHTS = 1 << 20  # from here on, reading a dense layer's weights takes a share of the time
INT8_OPERATORS = "Conv", "Add", "Relu", "Clip", "MaxPool", "AveragePool", "Pad"
DENSE_OPERATORS = "Gemm", "MatMul"


def _to_int8(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """With a scale for each index of the first axis or of the last, whichever rounds more finely."""
    first, last = (tuple(np.delete(range(weights.ndim), axis)) for axis in (0, -1))
    scale = min((abs(weights).max(axes, keepdims=True) for axes in (first, last)), key=lambda s: s.mean())
    scale = np.maximum(scale / 127, 1e-30)
    return np.rint(weights / scale).astype(np.int8), scale


def store_in_fp16(graph: onnx.GraphProto, tensor: onnx.TensorProto, suffix: str) -> None:
    """In place, if it is float32 and within range. The stored tensor's name ends in `suffix`."""
    weights, name = numpy_helper.to_array(tensor), tensor.name
    if weights.dtype == np.float32 and abs(weights).max() < np.finfo(np.float16).max:
        graph.node.insert(0, helper.make_node("Cast", [name + suffix], [name], to=tensor.data_type))
        tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), name + suffix))


def store_weights(model: onnx.ModelProto, precision: str) -> onnx.ModelProto:
    """Store large float tensors as fp16 or int8. A runtime widens them once, as it loads the graph."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    widened = {node.input[0] for node in graph.node if node.op_type == "Cast"}  # already stored narrow
    factors = {
        name for node in graph.node if node.op_type in ("Conv", "Gemm", "MatMul") for name in node.input
    }
    for tensor in list(graph.initializer):
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.dtype.kind != "f" or weights.size < MIN_WEIGHTS:
            continue
        if precision == "int8" and name in factors | widened and np.squeeze(weights).ndim > 1:
            stored, scale = _to_int8(weights.astype(np.float32))
            graph.initializer.append(numpy_helper.from_array(scale, f"{name}/scale"))
            nodes = [
                helper.make_node("Cast", [f"{name}/stored"], [f"{name}/steps"], to=onnx.TensorProto.FLOAT),
                helper.make_node("Mul", [f"{name}/steps", f"{name}/scale"], [f"{name}/wide"]),
                helper.make_node("Cast", [f"{name}/wide"], [name], to=tensor.data_type),
            ]
            tensor.CopyFrom(numpy_helper.from_array(stored, f"{name}/stored"))
            for node in reversed(nodes):
                graph.node.insert(0, node)
        elif name in factors:
            store_in_fp16(graph, tensor, "/stored")
    return result


def _backbone_nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Convolutions, what joins them, and a large dense layer on a whole face.

    Elsewhere, as in attention, the trips into int8 and back would cost both time and accuracy.
    """
    shapes = float_shapes(model)
    sizes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
    in_int8: set[str] = set()
    nodes = []
    for node in model.graph.node:
        if node.op_type in DENSE_OPERATORS:
            is_large = np.prod(sizes.get(node.input[1], 0)) >= MIN_HEAD_WEIGHTS
            suits = is_large and len(shapes.get(node.input[0], ())) == 2
        elif node.op_type == "Conv":
            suits = node.input[1] in sizes
        else:
            suits = node.op_type in INT8_OPERATORS and set(node.input) - {"", *sizes} <= in_int8
        if suits:
            nodes.append(node)
        if suits and node.op_type not in DENSE_OPERATORS:
            in_int8.update(node.output)
    joined = {name for node in nodes for name in node.input}

    def is_lone_depthwise(node: onnx.NodeProto) -> bool:
        is_alone = node.input[0] not in in_int8 and node.output[0] not in joined
        return is_alone and node.op_type == "Conv" and sizes[node.input[1]][1] == 1

    return [node for node in nodes if not is_lone_depthwise(node)]


def _is_rgb(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[1] == 3


def _refining_nodes(stem: onnx.ModelProto) -> list[onnx.NodeProto]:
    """Those between the reading of a first picture and the correction to it. A linear stem has none.

    Coefficients and pictures stay in float, as they hold more detail than 8 bits do.
    """
    shapes = float_shapes(stem)
    features: set[str] = set()
    nodes = []
    for node in stem.graph.node:
        if _is_rgb(shapes.get(node.output[0], ())):
            continue
        if node.op_type == "Conv" and _is_rgb(shapes.get(node.input[0], ())):
            features.update(node.output)
        elif features.intersection(node.input):
            features.update(node.output)
            nodes.append(node)
    return [node for node in nodes if node.op_type in INT8_OPERATORS]


def quantize(backbone: onnx.ModelProto, batches: Iterable[NDArray[Any]]) -> onnx.ModelProto:
    """In int8, as QuantizeLinear and DequantizeLinear pairs, calibrated on the batches."""
    model = integer_form(backbone)
    return _in_int8(model, _backbone_nodes(model), batches)


def quantize_stem(stem: onnx.ModelProto, batches: Iterable[NDArray[np.int8]]) -> onnx.ModelProto:
    """Likewise, on batches of packet values."""
    model = folded(stem)
    nodes = _refining_nodes(model)
    return _in_int8(model, nodes, batches) if nodes else stem


@contextmanager
def _without_advice() -> Iterator[None]:
    """The quantiser's warnings are for people who call it themselves. Export checks the result."""
    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)


def _in_int8(
    model: onnx.ModelProto, nodes: list[onnx.NodeProto], batches: Iterable[NDArray[Any]]
) -> onnx.ModelProto:
    if not nodes:  # to the quantiser, no names mean all nodes
        return model
    onnxruntime()
    from onnxruntime import quantization

    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{number}"
    feeds = ({model.graph.input[0].name: batch} for batch in batches)
    with tempfile.TemporaryDirectory() as folder, _without_advice():
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, source)
        quantization.quantize_static(
            source,
            target,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=[*INT8_OPERATORS, *DENSE_OPERATORS],
            nodes_to_quantize=[node.name for node in nodes],
            extra_options={"OpTypesToExcludeOutputQuantization": list(DENSE_OPERATORS)},
            per_channel=True,
            reduce_range=True,  # with all 8 bits, x86 processors without VNNI saturate
            activation_type=quantization.QuantType.QUInt8,
        )
        return store_weights(onnx.load(target), "int8")
