"""A stem for a profile that has none: the inverse transform, with each component shrunk by its noise."""

import numpy as np
import onnx
from numpy.typing import NDArray

from pyprivface.batches import map_batches, spread_evenly
from pyprivface.kernels import Layout
from pyprivface.kernels.reference import RGB_TO_YCBCR, axis_matrix
from pyprivface.models.builder import Graph
from pyprivface.models.runtime import open_session
from pyprivface.profile import Profile

MAX_CROPS = 256


def _bases(layout: Layout) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Along one axis: coefficients -> components, and components -> pixels. The first 14 are the coarsest.

    Least squares acts on each pair of components alone. In `dctdp` a row's range, and so its noise, grows
    with the row's norm, so rows are weighted by its inverse square. The basis diagonalises both the weighted
    normal matrix and that of the DC rows, whose product is what the layout drops.
    """
    matrix = axis_matrix(layout)
    if not layout.upsampled:
        return np.eye(112), matrix.T
    power = (matrix**2).sum(axis=1)
    weighted = matrix.T * np.where(power > 1e-20, 1 / np.maximum(power, 1e-20), 0)
    whiten = np.linalg.inv(np.linalg.cholesky(weighted @ matrix))
    basis = whiten.T @ np.linalg.eigh(whiten @ weighted[:, :112] @ matrix[:112] @ whiten.T)[1][:, ::-1]
    return basis.T @ weighted, basis


def _components(graph: Graph, profile: Profile, analysis: NDArray[np.float64]) -> str:
    """Packet values -> (N, 3, 112, 112)."""
    channels, blocks, _ = profile.layout.shape
    x = graph.Cast(graph.input("packet", np.int8, profile.shape), to=onnx.TensorProto.FLOAT)
    x = graph.Add(graph.Mul(x, profile.grid[0]), profile.grid[1])
    if profile.kept is not None:
        place = np.full(channels * blocks * blocks, len(profile.kept))
        place[profile.kept] = np.arange(len(profile.kept))
        x = graph.Gather(graph.Pad(x, [0, 0, 0, 1]), place, axis=1)
    x = graph.Pad(graph.Reshape(x, [-1, 3, 63, blocks * blocks]), [0, 0, 1, 0, 0, 0, 0, 0])  # a zero for DC
    x = graph.Transpose(graph.Reshape(x, [-1, 8, 8, blocks, blocks]), perm=[0, 1, 3, 2, 4])
    return graph.MatMul(analysis, graph.MatMul(graph.Reshape(x, [-1, 3, 8 * blocks, 8 * blocks]), analysis.T))


def linear_stem(profile: Profile, crops: NDArray[np.uint8]) -> onnx.ModelProto:
    """Fits a gain for each component. Of the crops' mean it keeps 14x14 values, in place of the lost DC."""
    analysis, synthesis = _bases(profile.layout)
    graph = Graph()
    x = _components(graph, profile, analysis)
    session = open_session(graph.model(x, "components", (3, 112, 112)))
    crops = spread_evenly(crops, at_most=MAX_CROPS)
    noisy = map_batches(lambda batch: session.run(None, {"packet": profile.protect(batch)})[0], crops, 4)
    to_components = np.linalg.inv(synthesis)
    clean = to_components @ (crops @ RGB_TO_YCBCR.T).transpose(0, 3, 1, 2) @ to_components.T
    gain = (noisy * clean).mean(0) / np.maximum((noisy**2).mean(0), 1e-12)
    shading = np.zeros_like(gain)
    shading[:, :14, :14] = (clean - gain * noisy).mean(0)[:, :14, :14]
    x = graph.Add(graph.Mul(x, gain), shading)
    x = graph.MatMul(synthesis, graph.MatMul(x, synthesis.T))
    x = graph.Conv(x, np.linalg.inv(RGB_TO_YCBCR)[..., None, None])
    return graph.model(graph.Clip(x, 0.0, 255.0), "crop", (3, 112, 112))
