"""Smaller graphs: weights stored in fewer bits, and a backbone that computes in int8."""

import logging
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from pyprivface.models.runtime import onnxruntime

MIN_WEIGHTS = 4096  # smaller tensors are scales and offsets, which need their precision and save nothing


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


def quantize(backbone: onnx.ModelProto, batches: Iterable[NDArray[Any]]) -> onnx.ModelProto:
    """Convolutions in int8, as QuantizeLinear and DequantizeLinear pairs, calibrated on the batches."""
    onnxruntime()
    from onnxruntime import quantization

    feeds = ({backbone.graph.input[0].name: batch} for batch in batches)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(backbone, source)
        disabled = logging.root.manager.disable
        logging.disable(logging.WARNING)  # its advice is for people who call it themselves
        try:
            quantization.quantize_static(
                source,
                target,
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool", "AveragePool", "Pad"],
                per_channel=True,
                reduce_range=True,  # with all 8 bits, x86 processors without VNNI saturate
                activation_type=quantization.QuantType.QUInt8,
            )
        finally:
            logging.disable(disabled)
        return store_weights(onnx.load(target), "int8")
