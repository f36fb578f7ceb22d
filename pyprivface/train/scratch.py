"""Training a recognition network on protected channels from random weights, as the DCTDP paper does."""

import math

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyprivface.profile import Profile
from pyprivface.train.graphs import packet_graph
from pyprivface.train.learner import Learner
from pyprivface.train.networks import build_network
from pyprivface.train.recipe import Recipe, Scratch
from pyprivface.train.stem import BLOCKS, Scatter


def margin_loss(cosines: Tensor, labels: Tensor, kind: str, *, scale: float, margin: float) -> Tensor:
    """Cross-entropy with the true class handicapped: its angle by ArcFace, or its cosine by CosFace."""
    own = cosines.gather(1, labels[:, None])
    if kind == "cosface":
        handicapped = own - margin
    else:
        angle = own.clamp(-1 + 1e-6, 1 - 1e-6).acos() + margin
        # Past pi the cosine would rise again, and reward a worse angle.
        handicapped = torch.where(angle < math.pi, angle.cos(), own - margin * math.sin(margin))
    return functional.cross_entropy(scale * cosines.scatter(1, labels[:, None], handicapped), labels)


class Recogniser(Learner):
    """The head has a row for each training person. It stays in the checkpoint and is never exported."""

    def __init__(self, recipe: Recipe, settings: Scratch, start: Profile, people: int) -> None:
        super().__init__(recipe, start, clamp=False)
        self.settings = settings
        channels, side, _ = start.layout.shape
        arrange: nn.Module = nn.Identity()
        if start.kept is not None:
            used, channel = np.unique(start.kept // BLOCKS, return_inverse=True)
            channels = len(used)
            arrange = Scatter(channel * BLOCKS + start.kept % BLOCKS, channels)
        network = build_network(
            settings.network,
            channels=channels,
            side=side,
            width=settings.width,
            dimension=settings.dimension,
            private=recipe.privacy is not None,
        )
        self.network = nn.Sequential(arrange, network)
        self.head = nn.Linear(settings.dimension, people, bias=False)

    def embed(self, crops: Tensor) -> Tensor:
        return self.network(self.protect(crops))

    def loss(self, crops: Tensor, labels: Tensor, done: float) -> Tensor:
        embeddings, settings = self.embed(crops).float(), self.settings
        with torch.autocast(crops.device.type, enabled=False):
            cosines = functional.normalize(embeddings) @ functional.normalize(self.head.weight).T
            return margin_loss(cosines, labels, settings.loss, scale=settings.scale, margin=settings.margin)

    def rates(self) -> list[tuple[nn.Module, float]]:
        return [(self.network, 1.0), (self.head, 1.0)]

    def graphs(self) -> tuple[None, onnx.ModelProto]:
        return None, packet_graph(self.noise, self.network, "embedding")
