"""From a trained module to an ONNX graph that takes packets."""

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn

from pyprivface.models.precision import store_in_fp16
from pyprivface.models.tracing import trace
from pyprivface.profile import Profile
from pyprivface.train.noise import NoiseLayer

_HALF = ".half"


class PacketReader(nn.Module):
    """A packet of `layer.to_profile()` to what `layer.standardize(layer(crops))` gave in training."""

    source: Tensor | None
    step: Tensor
    origin: Tensor
    reach: Tensor | None

    def __init__(self, layer: NoiseLayer, profile: Profile) -> None:
        super().__init__()
        step, origin = (torch.tensor(array).float() for array in profile.grid)
        source = None
        if profile.kept is not None:  # a pruned coefficient is not in the packet, and reads as its centre
            sent = torch.tensor(np.isin(layer.start.kept, profile.kept))
            source = (sent.cumsum(0) - 1).clamp(min=0).int()
            step, origin = step[source] * sent, torch.where(sent, origin[source], layer.centre)
        self.register_buffer("source", source)
        self.register_buffer("step", step / layer.radius)
        self.register_buffer("origin", layer.standardize(origin))
        self.register_buffer("reach", layer.half_range().detach() / layer.radius if layer.clamp else None)

    def forward(self, packet: Tensor) -> Tensor:
        values = packet.float() if self.source is None else packet.float().index_select(1, self.source)
        z = values * self.step + self.origin
        return z if self.reach is None else torch.minimum(torch.maximum(z, -self.reach), self.reach)


def packet_graph(layer: NoiseLayer, module: nn.Module, output: str) -> onnx.ModelProto:
    """`module`, which training fed with standardized coefficients, from int8 "packet" to `output`."""
    profile = layer.to_profile()
    whole = nn.Sequential(PacketReader(layer, profile), module).eval()
    return trace(whole, torch.zeros(2, *profile.shape, dtype=torch.int8), "packet", [output])


def halve(model: onnx.ModelProto) -> onnx.ModelProto:
    """Store all weights as float16, in place. ONNX Runtime widens them once, as it loads the graph."""
    for tensor in model.graph.initializer:
        store_in_fp16(model.graph, tensor, _HALF)
    return model


def stored_weights(stem: bytes, prefix: str) -> dict[str, Tensor]:
    """The weights of one part of a stem that `packet_graph` and `halve` made, by their names within it."""
    return {
        tensor.name.partition(prefix)[2].removesuffix(_HALF): torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load_from_string(stem).graph.initializer
        if prefix in tensor.name
    }
