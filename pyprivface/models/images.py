"""Giving pixels to an ONNX graph in the form that it wants them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import onnx

from pyprivface.errors import InputError
from pyprivface.models.builder import Graph

_GREY = np.reshape([0.299, 0.587, 0.114], (1, 3, 1, 1))


@dataclass(frozen=True, kw_only=True)
class Pixels:
    """How a graph wants its input: (pixel - mean) / std, for pixels from 0 to 255, in its channel order.

    Size, axis order and number type are read from the graph; `size` is for a graph that leaves it open.
    """

    bgr: bool = False
    mean: float | tuple[float, ...] = 0.0
    std: float | tuple[float, ...] = 1.0
    size: int = 112

    def __post_init__(self) -> None:
        if not (self.usable(self.mean, self.std) and 8 <= self.size <= 1024):
            raise InputError("mean and std are one number or three, std is not 0, and size is 8 to 1024.")

    @staticmethod
    def usable(mean: Any, std: Any) -> bool:
        return all(np.size(v) in (1, 3) and np.isfinite(v).all() for v in (mean, std)) and bool(np.all(std))


@dataclass(frozen=True)
class ImageInput:
    """What a graph's input says about its images."""

    channels: int
    sides: tuple[int, ...]  # height and width; 0 where the graph leaves one open
    channels_last: bool

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> Self | None:
        """From one item's shape. None if that is no image."""
        if len(shape) == 3 and shape[0] in (1, 3):
            return cls(shape[0], shape[1:], channels_last=False)
        if len(shape) == 3 and shape[2] in (1, 3):
            return cls(shape[2], shape[:2], channels_last=True)
        return None

    def colours(self, graph: Graph, x: str, pixels: Pixels) -> str:
        """(N, 3, H, W) RGB to grey or BGR, if that is wanted."""
        if self.channels == 1:
            return graph.Conv(x, _GREY)
        return graph.Gather(x, [2, 1, 0], axis=1) if pixels.bgr else x

    def scaled(self, graph: Graph, x: str, pixels: Pixels) -> str:
        """The result of `colours`, on the wanted scale and in the wanted order of axes."""
        if not np.array_equal(np.r_[pixels.mean, pixels.std], [0, 1]):
            mean, std = (np.array(v, np.float32).reshape(-1, 1, 1) for v in (pixels.mean, pixels.std))
            x = graph.Div(graph.Sub(x, mean), std)
        return graph.Transpose(x, perm=[0, 2, 3, 1]) if self.channels_last else x

    def converter(self, pixels: Pixels) -> onnx.ModelProto:
        """Both steps as a graph of their own, from "images": (N, H, W, 3) RGB uint8 of any size."""
        graph = Graph()
        x = graph.Cast(graph.input("images", np.uint8, ("height", "width", 3)), to=onnx.TensorProto.FLOAT)
        x = self.colours(graph, graph.Transpose(x, perm=[0, 3, 1, 2]), pixels)
        return graph.model(self.scaled(graph, x, pixels), "input", ("first", "second", "third"))
