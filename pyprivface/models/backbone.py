"""Any face backbone as one graph: "crop" (N, 3, 112, 112), RGB from 0 to 255 -> "embedding" (N, d)."""

from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper, version_converter

from pyprivface.errors import ModelError
from pyprivface.files import StrPath
from pyprivface.models import hub
from pyprivface.models.builder import IR_VERSION, OPSET, Graph, item_shape, resampling
from pyprivface.models.dlib import read_dlib
from pyprivface.models.images import ImageInput, Pixels
from pyprivface.models.runtime import open_session


def takes_packets(model: onnx.ModelProto) -> bool:
    """Whether this is a whole encoder, as training from scratch leaves it."""
    return model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.INT8


def standardise(model: onnx.ModelProto) -> onnx.ModelProto:
    """Leave one input and one output, at the opset that all parts of an encoder share."""
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]  # old graphs list both
    if len(inputs) != 1 or not graph.output:
        raise ModelError(f"This graph has {len(inputs)} inputs. A backbone takes one image and nothing else.")
    if foreign := {node.domain for node in graph.node} - {"", "ai.onnx"}:
        raise ModelError(f"This graph uses operators of {min(foreign)}. Export it with standard ONNX ones.")
    del graph.input[:], graph.output[1:], graph.value_info[:]
    graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, IR_VERSION)
    try:
        model = version_converter.convert_version(model, OPSET)
    except (RuntimeError, version_converter.ConvertError) as error:
        raise ModelError(
            f"This graph cannot be converted to opset {OPSET}. Export it at that one. ({error})"
        ) from None
    del model.graph.value_info[:]
    return model


def _free_batch(model: onnx.ModelProto) -> None:
    """Rewrite the Reshape nodes through which an exporter fixed the batch size."""
    graph = model.graph
    batch = graph.input[0].type.tensor_type.shape.dim[0].dim_value
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in graph.node:
        if batch and node.op_type == "Reshape" and node.input[1] in tensors and node.input[0] not in tensors:
            shape = numpy_helper.to_array(tensors[node.input[1]])
            if shape.size > 1 and shape[0] == batch:
                node.input[1] = f"{node.output[0]}/any_batch"
                graph.initializer.append(numpy_helper.from_array(np.r_[0, shape[1:]], node.input[1]))
                del node.attribute[:]  # without allowzero, 0 copies the input's size


def _adapt(model: onnx.ModelProto, pixels: Pixels) -> onnx.ModelProto:
    """Put resizing, channel order, scaling and axis order before the backbone."""
    shape, kind = item_shape(model.graph.input[0]), model.graph.input[0].type.tensor_type.elem_type
    wanted = ImageInput.of(shape)
    if wanted is None:
        raise ModelError(
            f"This graph's input has the shape {shape} for each item. A backbone takes an image."
        )
    height, width = (side or pixels.size for side in wanted.sides)

    graph = Graph()
    x = wanted.colours(graph, graph.input("crop", np.float32, (3, 112, 112)), pixels)
    if (height, width) != (112, 112):  # a narrower input sees the middle, as 112x96 backbones expect
        pitch = 112 / max(height, width)
        rows, columns = (resampling(55.5 + (np.arange(n) - (n - 1) / 2) * pitch) for n in (height, width))
        x = graph.MatMul(rows, graph.MatMul(x, columns.T))
    x = wanted.scaled(graph, x, pixels)
    if kind != onnx.TensorProto.FLOAT:
        x = graph.Cast(graph.Clip(x, 0.0, 255.0) if kind == onnx.TensorProto.UINT8 else x, to=kind)
    x = graph.Cast(graph.Flatten(graph.call(model, x)), to=onnx.TensorProto.FLOAT)
    return graph.model(x, "embedding", (1,))


def _measure(model: onnx.ModelProto) -> onnx.ModelProto:
    """Run the graph to learn the embedding's size, and to see that faces in a batch stay apart."""
    given = model.graph.input[0]
    dtype = helper.tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type)
    probe = np.random.default_rng(0).integers(0, 100, (2, *item_shape(given))).astype(dtype)
    size = model.graph.output[0].type.tensor_type.shape.dim[1]
    size.dim_param = "size"
    session = open_session(model)
    try:
        both, second = (session.run(None, {given.name: batch})[0] for batch in (probe, probe[1:]))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(
            f"This backbone does not run on a batch. Export it with a dynamic one. ({error})"
        ) from None
    if both.shape != (2, second.size) or not abs(both[1:] - second).max() <= 0.01 * abs(second).max():
        raise ModelError(
            "This backbone mixes the faces of a batch. Export it in evaluation mode, with a dynamic batch."
        )
    size.dim_value = second.size
    return model


def _read_onnx(path: Path) -> onnx.ModelProto:
    try:
        return standardise(onnx.load(path, format="protobuf"))
    except (DecodeError, onnx.checker.ValidationError, OSError) as error:
        raise ModelError(f"{path} is neither an ONNX model nor dlib's .dat file. ({error})") from None


def load_backbone(source: StrPath, pixels: Pixels | None = None) -> onnx.ModelProto:
    """From a hub id, an ONNX file or dlib's .dat file. A whole encoder keeps its "packet" input."""
    path = hub.locate(source)
    with path.open("rb") as file:
        if b"loss_metric" in file.read(16):
            return read_dlib(path.read_bytes())
    model = _read_onnx(path)
    _free_batch(model)
    if not takes_packets(model):
        return _measure(_adapt(model, pixels or Pixels()))
    graph = Graph()
    x = graph.call(model, graph.input("packet", np.int8, item_shape(model.graph.input[0])))
    return _measure(graph.model(x, "embedding", (1,)))
