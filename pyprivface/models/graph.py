"""Joining a stem and a backbone into an encoder."""

from collections.abc import Callable

import numpy as np
import onnx
from numpy.typing import NDArray

from pyprivface.batches import map_batches
from pyprivface.models.builder import Graph, item_shape, opset_of
from pyprivface.models.runtime import open_session


def _unit(graph: Graph, x: str) -> str:
    length = graph.ReduceL2(x, [1]) if graph.opset >= 18 else graph.ReduceL2(x, axes=[1])
    return graph.Div(x, graph.Max(length, 1e-20))


def _signature(graph: Graph, x: str, backbone: onnx.ModelProto, mirror: bool) -> onnx.ModelProto:
    (size,) = item_shape(backbone.graph.output[0])
    if mirror:  # one run of the backbone takes both
        both = graph.Concat(x, graph.Slice(x, [-1], [-113], [3], [-1]), axis=0)
        x = graph.ReduceSum(
            graph.Reshape(_unit(graph, graph.call(backbone, both)), [2, -1, size]), [0], keepdims=0
        )
    else:
        x = graph.call(backbone, x)
    return graph.model(_unit(graph, x), "signature", (size,))


def encoder(
    stem: onnx.ModelProto | None, backbone: onnx.ModelProto, *, mirror: bool = True
) -> onnx.ModelProto:
    """From "packet" to a unit "signature". A backbone that takes packets itself has no stem and no mirror."""
    graph = Graph(opset=opset_of(backbone))
    x = graph.input("packet", np.int8, item_shape((stem or backbone).graph.input[0]))
    return _signature(graph, graph.call(stem, x) if stem else x, backbone, mirror and stem is not None)


def unprotected(backbone: onnx.ModelProto, mirror: bool = True) -> onnx.ModelProto:
    """From "crop" to a unit "signature": the same backbone without protection, to compare with."""
    graph = Graph(opset=opset_of(backbone))
    return _signature(graph, graph.input("crop", np.float32, (3, 112, 112)), backbone, mirror)


def face_matcher(
    backbone: onnx.ModelProto, *, mirror: bool = False
) -> Callable[[NDArray[np.uint8]], NDArray[np.float32]]:
    """(N, 112, 112, 3) crops -> unit embeddings, with no protection."""
    session = open_session(unprotected(backbone, mirror))

    def embed(batch: NDArray[np.uint8]) -> NDArray[np.float32]:
        return session.run(None, {"crop": batch.transpose(0, 3, 1, 2).astype(np.float32, "C")})[0]

    return lambda crops: map_batches(embed, crops, 8)
