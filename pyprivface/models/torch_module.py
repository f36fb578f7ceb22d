"""An ONNX graph as a differentiable `torch.nn.Module`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from pyprivface.errors import UnsupportedOperatorError
from pyprivface.models.builder import attributes_of, opset_of
from pyprivface.models.torch_operators import OPERATORS

# Which inputs of an operator are learned weights. Other initializers are constants.
WEIGHT_INPUTS = {
    "BatchNormalization": (1, 2),
    "Conv": (1, 2),
    "ConvTranspose": (1, 2),
    "Gemm": (1, 2),
    "InstanceNormalization": (1, 2),
    "LayerNormalization": (1, 2),
    "MatMul": (1,),
    "PRelu": (1,),
}


def _tensor(proto: onnx.TensorProto) -> Tensor:
    tensor = torch.from_numpy(numpy_helper.to_array(proto).copy())
    return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    attributes: dict[str, Any] = {}
    if node.op_type == "Split":
        attributes["num_outputs"] = len(node.output)
    for name, value in attributes_of(node).items():
        if isinstance(value, onnx.TensorProto):
            value = _tensor(value)
        attributes[name] = value.decode() if isinstance(value, bytes) else value
    return attributes


def _constant_nodes(graph: onnx.GraphProto) -> set[int]:
    """Those that depend on the input's shape at most, such as a position encoding's."""
    varying, constant = {value.name for value in graph.input} - {t.name for t in graph.initializer}, set()
    for index, node in enumerate(graph.node):
        if node.op_type == "Shape" or varying.isdisjoint(node.input):
            constant.add(index)
        else:
            varying.update(node.output)
    return constant


def _without_gradient(evaluator: ReferenceEvaluator, names: Sequence[str], *inputs: Tensor | None) -> Any:
    given = {name: tensor for name, tensor in zip(names, inputs, strict=True) if tensor is not None}
    feeds = {
        name: (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True) for name, x in given.items()
    }
    device = next(iter(given.values())).device
    return tuple(torch.tensor(np.asarray(result), device=device) for result in evaluator.run(None, feeds))


def _for_each(body: nn.Module, faces: Tensor) -> Tensor:
    return torch.stack([body(face) for face in faces])


class OnnxModule(nn.Module):
    """Runs a graph with one input, and returns its first output.

    The weights are parameters: freeze them with `requires_grad_(False)`. The graph behaves as at
    inference in either mode, so dropout is off and BatchNorm keeps its stored statistics.
    """

    def __init__(self, model: onnx.ModelProto) -> None:
        super().__init__()
        self._model, graph = model, model.graph
        constant = _constant_nodes(graph)
        varying = {node.op_type for index, node in enumerate(graph.node) if index not in constant}
        if unknown := varying - {*OPERATORS, "Scan"}:
            raise UnsupportedOperatorError(
                f"Training cannot differentiate the ONNX operators {', '.join(sorted(unknown))}. "
                "Use the model's float version, or put it behind a shipped profile untrained."
            )
        self.loops = nn.ModuleList()
        weights = {
            name
            for node in graph.node
            for position, name in enumerate(node.input)
            if position in WEIGHT_INPUTS.get(node.op_type, ())
        }
        stored = {proto.name: _tensor(proto) for proto in graph.initializer}
        self._nodes = []
        for node in graph.node:
            attributes = _attributes(node)
            if node.op_type == "Constant":
                stored[node.output[0]] = torch.as_tensor(*attributes.values())
                weights.discard(node.output[0])
            else:
                self._nodes.append(
                    (node.op_type, [*node.input], [*node.output], self._step(node, attributes))
                )
        self._slots = {name: f"tensor{index}" for index, name in enumerate(stored)}
        for name, tensor in stored.items():
            if name in weights:
                self.register_parameter(self._slots[name], nn.Parameter(tensor))
            else:
                self.register_buffer(self._slots[name], tensor)
        self._input = next(value.name for value in graph.input if value.name not in stored)
        self._output = graph.output[0].name
        self._last_use = {name: i for i, node in enumerate(self._nodes) for name in node[1]}
        self._last_use[self._output] = len(self._nodes)

    def _step(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> Callable[..., Any]:
        if node.op_type == "Scan":  # over the faces, as normalise.one_by_one writes it
            self.loops.append(
                OnnxModule(helper.make_model(attributes["body"], opset_imports=self._model.opset_import))
            )
            return partial(_for_each, self.loops[-1])
        if node.op_type in OPERATORS:
            return partial(OPERATORS[node.op_type], **attributes)
        return partial(
            _without_gradient, ReferenceEvaluator(node, opsets={"": opset_of(self._model)}), node.input
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.with_features(x)[0]

    def with_features(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The output, and the last feature map of each resolution that is fed to a convolution."""
        values = {name: getattr(self, slot) for name, slot in self._slots.items()}
        values[self._input] = x
        features: dict[torch.Size, Tensor] = {}
        for index, (operator, inputs, outputs, step) in enumerate(self._nodes):
            arguments = [values[name] if name else None for name in inputs]
            if operator == "Conv" and values[inputs[0]].shape[1] > 3:
                features[values[inputs[0]].shape[2:]] = values[inputs[0]]
            result = step(*arguments)
            results = result if isinstance(result, tuple) else (result,)
            values.update(zip(outputs, results, strict=False))
            for name in inputs:
                if self._last_use[name] == index:
                    values.pop(name, None)
        return values[self._output], list(features.values())

    def to_onnx(self) -> onnx.ModelProto:
        """The same graph with the weights as they are now."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for proto in model.graph.initializer:
            weight = getattr(self, self._slots[proto.name]).detach().cpu().numpy()
            proto.CopyFrom(numpy_helper.from_array(weight, proto.name))
        bodies = (a.g for node in model.graph.node for a in node.attribute if a.name == "body")
        for body, loop in zip(bodies, self.loops, strict=True):
            body.CopyFrom(loop.to_onnx().graph)  # type: ignore[operator]
        return model
