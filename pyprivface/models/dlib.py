"""dlib's face ResNet (dlib_face_recognition_resnet_model_v1.dat) as an ONNX graph."""

import re
from collections.abc import Iterator

import numpy as np
import onnx
from numpy.typing import NDArray

from pyprivface.errors import ModelError
from pyprivface.models.builder import Graph, resampling

STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))  # channels, residual pairs
MEAN = np.array([122.782, 117.001, 104.298]).reshape(3, 1, 1)
_LAYER = re.compile(rb"\x01\x05con_4|\x01\x07affine_|\x01\x04fc_2")


def _tensors(data: bytes) -> Iterator[NDArray[np.float32]]:
    """The parameters of each layer that has any. An integer is a length byte and that many bytes."""
    at = 0
    while layer := _LAYER.search(data, at):
        at, numbers = layer.end(), []
        for _ in range(7 if b"fc_" in layer[0] else 5):  # the last four are the tensor's shape
            numbers.append(int.from_bytes(data[at + 1 : at + 1 + data[at]], "little"))
            at += 1 + data[at]
        tensor = np.frombuffer(data, "<f4", int(np.prod(numbers[-4:])), at)
        at += tensor.nbytes
        yield tensor


def _network(graph: Graph, x: str, tensors: Iterator[NDArray[np.float32]]) -> str:
    def convolve(x: str, channels: int, size: int, stride: int) -> str:
        """With the affine layer that follows folded in."""
        weights, (scale, shift) = next(tensors), next(tensors).reshape(2, channels)
        kernel = weights[:-channels].reshape(channels, -1, size, size) * scale[:, None, None, None]
        pads = [int(stride == 1)] * 4
        return graph.Conv(x, kernel, weights[-channels:] * scale + shift, strides=[stride] * 2, pads=pads)

    def pad(x: str, channels: int, side: int) -> str:
        return graph.Pad(x, [0, 0, 0, 0, 0, channels, side, side]) if channels or side else x

    x = graph.MaxPool(graph.Relu(convolve(x, 32, 7, 2)), kernel_shape=[3, 3], strides=[2, 2])
    width, side = 32, 35
    for stage, (channels, pairs) in enumerate(STAGES):
        for pair in range(pairs):
            stride = 2 if stage > 0 and pair == 0 else 1
            branch = convolve(graph.Relu(convolve(x, channels, 3, stride)), channels, 3, 1)
            if stride == 2:  # the smaller operand of the sum is padded with zeros
                x = pad(graph.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2]), channels - width, 0)
                branch = pad(branch, 0, side // 2 - (side - 1) // 2)
                width, side = channels, side // 2
            x = graph.Relu(graph.Add(branch, x))
    return graph.MatMul(graph.Flatten(graph.GlobalAveragePool(x)), next(tensors).reshape(256, 128))


def read_dlib(data: bytes, *, chip: bool = False) -> onnx.ModelProto:
    """From an aligned crop or, with `chip`, from dlib's own 150x150 face chip."""
    graph = Graph()
    x = graph.input("crop", np.float32, (3, 150, 150) if chip else (3, 112, 112))
    x = graph.Mul(graph.Sub(x, MEAN), 1 / 256)
    if not chip:  # where the chip's pixels lie in the crop
        steps = 0.662 * np.arange(150)
        x = graph.MatMul(resampling(steps + 23.1), graph.MatMul(x, resampling(steps + 5.8).T))
    try:
        return graph.model(_network(graph, x, _tensors(data)), "embedding", (128,))
    except StopIteration, ValueError, IndexError:
        raise ModelError(
            "This .dat file is cut short or holds another network. "
            "Use dlib_face_recognition_resnet_model_v1.dat."
        ) from None
