"""Bringing an ONNX graph from any exporter into the form that the rest relies on."""

import numpy as np
import onnx
from onnx import helper, inliner, numpy_helper

from pyprivface.errors import ModelError
from pyprivface.models.builder import IR_VERSION, OPSET, Graph, at_opset, item_shape, opset_of


def standardise(model: onnx.ModelProto, output: str = "") -> onnx.ModelProto:
    """Leave one input and one output, and standard operators at no older an opset than ours."""
    if model.functions:
        model = inliner.inline_local_functions(model)
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in constants]  # old graphs list both
    if len(inputs) != 1 or not graph.output:
        raise ModelError(f"This graph has {len(inputs)} inputs. A backbone takes one image and nothing else.")
    if foreign := {node.domain for node in graph.node} - {"", "ai.onnx"}:
        raise ModelError(f"This graph uses operators of {min(foreign)}. Export it with standard ONNX ones.")
    chosen = _embedding(list(graph.output), output)
    del graph.input[:], graph.output[:], graph.value_info[:]
    graph.input.extend(inputs)
    graph.output.append(chosen)
    drop_unused(graph)
    _drop_spatial(graph)
    model.ir_version = max(model.ir_version, IR_VERSION)
    return at_opset(model, max(opset_of(model), OPSET))


def _embedding(outputs: list[onnx.ValueInfoProto], name: str) -> onnx.ValueInfoProto:
    """A single number beside it, such as AdaFace's norm, cannot be mistaken for it."""
    if name:
        chosen = [value for value in outputs if value.name == name]
    else:
        chosen = [value for value in outputs if len(outputs) == 1 or not _is_one_number(value)]
    if len(chosen) != 1:
        listed = ", ".join(f"{value.name!r} {item_shape(value)}" for value in outputs)
        raise ModelError(
            f"This graph's outputs are {listed}. Name the embedding after the model: MODEL#OUTPUT."
        )
    return chosen[0]


def _is_one_number(value: onnx.ValueInfoProto) -> bool:
    return value.type.tensor_type.HasField("shape") and np.prod(item_shape(value)) == 1


def drop_unused(graph: onnx.GraphProto) -> None:
    """Such as a classifier, which has a row for each person that the model was trained on."""
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return  # an inner graph can use any name
    needed = {graph.output[0].name}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output):
            needed.update(filter(None, graph.node[index].input))
        else:
            del graph.node[index]
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in needed:
            del graph.initializer[index]


def _drop_spatial(graph: onnx.GraphProto) -> None:
    """MXNet wrote spatial=0 on ordinary batch normalisations, whose statistics are one for each channel."""
    ranks = {tensor.name: len(tensor.dims) for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "BatchNormalization" and ranks.get(node.input[1]) == 1:
            kept = [attribute for attribute in node.attribute if attribute.name != "spatial"]
            del node.attribute[:]
            node.attribute.extend(kept)


def fixed_batch(model: onnx.ModelProto) -> int:
    """0 if the batch is dynamic."""
    axes = model.graph.input[0].type.tensor_type.shape.dim
    return axes[0].dim_value if axes else 0


def with_free_batch(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy in which the Reshape nodes through which an exporter fixed the batch size take any."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph, batch = result.graph, fixed_batch(model)
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    tensors |= {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for node in graph.node:
        if batch and node.op_type == "Reshape" and node.input[1] in tensors and node.input[0] not in tensors:
            shape = numpy_helper.to_array(tensors[node.input[1]])
            if shape.size > 1 and shape[0] == batch:
                node.input[1] = f"{node.output[0]}/any_batch"
                graph.initializer.append(numpy_helper.from_array(np.r_[0, shape[1:]], node.input[1]))
                del node.attribute[:]  # without allowzero, 0 copies the input's size
    return result


def one_by_one(model: onnx.ModelProto) -> onnx.ModelProto:
    """For a graph whose fixed batch is woven into its shapes, as attention's is: a loop over the faces."""
    given, shape = model.graph.input[0].type.tensor_type, item_shape(model.graph.input[0])
    dtype = helper.tensor_dtype_to_np_dtype(given.elem_type)
    inner = Graph("face_")
    x = inner.Expand(inner.input("face", dtype, shape), [fixed_batch(model), *[1] * len(shape)])
    x = inner.Gather(inner.Cast(inner.Flatten(inner.call(model, x)), to=onnx.TensorProto.FLOAT), 0)
    body = inner.model(x, "face_embedding", ())
    for value in *body.graph.input, *body.graph.output:
        value.type.tensor_type.ClearField("shape")
    outer = Graph(opset=opset_of(body))
    x = outer.Scan(outer.input("faces", dtype, shape), body=body.graph, num_scan_inputs=1)
    return outer.model(x, "embeddings", ("size",))
