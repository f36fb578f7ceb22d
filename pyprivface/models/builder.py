"""A thin way to write ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from pyprivface.errors import ModelError

OPSET, IR_VERSION = 17, 8


class Graph:
    """graph.Add(x, array) appends a node and returns its output's name. Arrays become constants.

    The opset is the newest of the graphs that it calls, so only the first call may raise it.
    """

    def __init__(self, prefix: str = "", opset: int = OPSET) -> None:
        self.opset, self._prefix = opset, prefix
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._count = 0

    def _name(self, hint: str) -> str:
        self._count += 1
        return f"{self._prefix}{hint.lower()}_{self._count}"

    def input(self, name: str, dtype: Any, shape: tuple[int | str, ...]) -> str:
        """`shape` is one item's; a dynamic batch axis comes before it."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["batch", *shape]))
        return name

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, self._name("constant")))
        return self._constants[-1].name

    def __getattr__(self, operator: str) -> Any:
        def append(*inputs: Any, **attributes: Any) -> str:
            names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
            self._nodes.append(helper.make_node(operator, names, [self._name(operator)], **attributes))
            return self._nodes[-1].output[0]

        return append

    def call(self, model: onnx.ModelProto, value: str) -> str:
        """Splice in a graph with one input, and return its first output."""
        self.opset = max(self.opset, opset_of(model))
        inner = onnx.compose.add_prefix_graph(at_opset(model, self.opset).graph, self._name("part") + "/")
        self._nodes += [helper.make_node("Identity", [value], [inner.input[0].name]), *inner.node]
        self._constants += inner.initializer
        return inner.output[0].name

    def model(self, value: str, name: str, shape: tuple[int | str, ...]) -> onnx.ModelProto:
        """Finish with one float output of one item's `shape`."""
        nodes = [*self._nodes, helper.make_node("Identity", [value], [name])]
        output = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(
            helper.make_graph(nodes, name, self._inputs, [output], self._constants),
            opset_imports=opsets,
            ir_version=helper.find_min_ir_version_for(opsets),
            producer_name="pyprivface",
        )


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def opset_of(model: onnx.ModelProto) -> int:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), OPSET)


def at_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    """Upwards only: newer operators, such as Gelu, have no older form."""
    if opset_of(model) == opset:
        return model
    try:
        converted = version_converter.convert_version(model, opset)
    except (RuntimeError, version_converter.ConvertError) as error:
        raise ModelError(
            f"This graph cannot be converted to opset {opset}. Export it at that one. ({error})"
        ) from None
    del converted.graph.value_info[:]
    return converted


def item_shape(value: onnx.ValueInfoProto) -> tuple[int, ...]:
    """An input's or output's shape without the batch axis; 0 where it is dynamic."""
    return tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim[1:])


def resampling(positions: Any) -> Any:
    """The matrix that samples a crop's 112 pixels bilinearly at these positions, with edges repeated."""
    return np.maximum(0, 1 - abs(np.clip(positions, 0, 111)[:, None] - np.arange(112)))
