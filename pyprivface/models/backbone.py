"""Any face backbone as one graph: "crop" (N, 3, 112, 112), RGB from 0 to 255 -> "embedding" (N, d)."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper

from pyprivface.errors import ModelError
from pyprivface.files import StrPath
from pyprivface.models import hub, normalise
from pyprivface.models.builder import Graph, item_shape, resampling
from pyprivface.models.dlib import read_dlib
from pyprivface.models.images import ImageInput, Pixels
from pyprivface.models.runtime import onnxruntime, open_session

_CHECKPOINTS = (".bin", ".ckpt", ".pkl", ".pt", ".pth", ".safetensors")


def takes_packets(model: onnx.ModelProto) -> bool:
    """Whether this is a whole encoder, as training from scratch leaves it."""
    return model.graph.input[0].type.tensor_type.elem_type == onnx.TensorProto.INT8


def load_backbone(source: Any, pixels: Pixels | None = None) -> onnx.ModelProto:
    """From a hub id, an ONNX file, dlib's .dat file or a torch.nn.Module.

    A whole encoder keeps its "packet" input.
    """
    pixels = pixels or Pixels()
    if isinstance(source, str | os.PathLike):
        path, output = _locate(source)
        with path.open("rb") as file:
            start = file.read(16)
        if b"loss_metric" in start:
            return read_dlib(path.read_bytes())
        model = normalise.standardise(_read_onnx(path, start), output)
    elif hasattr(source, "forward"):
        from pyprivface.models.tracing import trace_backbone

        model = normalise.standardise(trace_backbone(source, pixels.size))
    else:
        raise _checkpoint_error(f"This {type(source).__name__}")
    if not normalise.fixed_batch(model):
        return _measure(_adapt(model, pixels))
    with suppress(ModelError):
        return _measure(_adapt(normalise.with_free_batch(model), pixels))
    return _measure(_adapt(normalise.one_by_one(model), pixels))


def describe_backbone(source: Any, model: onnx.ModelProto) -> dict[str, str]:
    """For a manifest. `model` is what `load_backbone` made of the source."""
    if not isinstance(source, str | os.PathLike):
        return {
            "file": type(source).__name__,
            "sha256": hashlib.sha256(model.SerializeToString()).hexdigest(),
        }
    path = _locate(source)[0]
    return {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def _locate(source: StrPath) -> tuple[Path, str]:
    """The file, and the output that follows a '#'."""
    name, mark, output = os.fspath(source).rpartition("#")
    if not mark or Path(source).is_file():
        name, output = os.fspath(source), ""
    if name.lower().endswith(_CHECKPOINTS):
        raise _checkpoint_error(name)
    return hub.locate(name if isinstance(source, str) else Path(name)), output


def _checkpoint_error(what: str) -> ModelError:
    return ModelError(
        f"{what} is no network that can be run: a checkpoint holds weights without the code. Load it into "
        "its torch.nn.Module, and pass that to export_release(backbone=...), or write an ONNX file with "
        "torch.onnx.export(model.eval(), (torch.zeros(1, 3, 112, 112),), 'backbone.onnx')."
    )


def _read_onnx(path: Path, start: bytes) -> onnx.ModelProto:
    if start.startswith((b"PK\3\4", b"\x80\2")):  # a zip or a pickle, as torch.save writes them
        raise _checkpoint_error(str(path))
    try:
        return onnx.load(path, format="protobuf")
    except (DecodeError, onnx.checker.ValidationError, OSError) as error:
        raise ModelError(
            f"{path} is neither a whole ONNX model nor dlib's .dat file. If it was exported with a .data "
            f"file, keep that beside it. ({error})"
        ) from None


def _adapt(model: onnx.ModelProto, pixels: Pixels) -> onnx.ModelProto:
    """Put resizing, channel order, scaling and axis order before the backbone."""
    shape, kind = item_shape(model.graph.input[0]), model.graph.input[0].type.tensor_type.elem_type
    graph = Graph()
    if takes_packets(model):
        return graph.model(graph.call(model, graph.input("packet", np.int8, shape)), "embedding", (1,))
    wanted = ImageInput.of(shape)
    if wanted is None:
        raise ModelError(
            f"This graph's input has the shape {shape} for each item. A backbone takes an image."
        )
    height, width = (side or pixels.size for side in wanted.sides)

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
    probe = np.random.default_rng(0).integers(0, 100, (3, *item_shape(given))).astype(dtype)
    size = model.graph.output[0].type.tensor_type.shape.dim[1]
    size.dim_param = "size"
    session = open_session(model)
    quiet = onnxruntime().RunOptions()
    quiet.log_severity_level = 4  # a failure is explained here
    try:
        every, last = (session.run(None, {given.name: batch}, quiet)[0] for batch in (probe, probe[2:]))
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise ModelError(
            f"This backbone does not run on a batch. Export it with a dynamic one. ({error})"
        ) from None
    if every.shape != (3, last.size) or not abs(every[2:] - last).max() <= 0.01 * abs(last).max():
        raise ModelError(
            "This backbone mixes the faces of a batch. Export it in evaluation mode, with a dynamic batch."
        )
    size.dim_value = last.size
    return model
