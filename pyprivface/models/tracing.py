"""From a torch.nn.Module to an ONNX graph with a dynamic batch."""

import copy
import io
import warnings
from collections.abc import Sequence

import onnx
import torch
from torch import Tensor, nn

from pyprivface.errors import ModelError
from pyprivface.models.builder import OPSET


def trace(module: nn.Module, example: Tensor, name: str, outputs: Sequence[str] = ()) -> onnx.ModelProto:
    """`name` is the input's. `module` is in evaluation mode."""
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # this exporter is deprecated; its heir needs onnxscript
        torch.onnx.export(
            module,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[name],
            output_names=list(outputs),
            dynamic_axes={each: {0: "batch"} for each in (name, *outputs)},
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def trace_backbone(module: nn.Module, size: int) -> onnx.ModelProto:
    """Of a copy, so that the caller's module keeps its mode, device and precision."""
    try:
        return trace(copy.deepcopy(module).cpu().float().eval(), torch.zeros(2, 3, size, size), "image")
    except Exception as error:  # the module's own code can raise anything
        raise ModelError(
            f"This module cannot be traced on a batch of (3, {size}, {size}) images. Give its input size "
            f"with Pixels(size=...), or export it to ONNX yourself. ({error})"
        ) from error
