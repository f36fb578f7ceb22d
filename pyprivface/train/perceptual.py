"""A loss that belongs to no face backbone: the difference of an ImageNet network's features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyprivface.models import hub, resnet
from pyprivface.train.picture_loss import face_weights

STAGES = 3  # of a ResNet's four: the last knows objects, and little of where things are


class Perceptual(nn.Module):
    """`source` is the hub id or the safetensors file of one of timm's ResNet-18s."""

    weights: Tensor

    def __init__(self, source: str) -> None:
        super().__init__()
        self.network = resnet.pretrained(18, hub.locate(source, suffixes=(".safetensors",)))
        self.network.requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.register_buffer("weights", face_weights(), persistent=False)

    def features(self, pictures: Tensor) -> list[Tensor]:
        """Of (N,3,112,112) RGB, each scaled by the root of the weight of its place."""
        maps = self.network.eval().stages(pictures.contiguous(memory_format=torch.channels_last), STAGES)
        return [x * functional.adaptive_avg_pool2d(self.weights, x.shape[2]).sqrt().to(x) for x in maps]

    def embed(self, pictures: Tensor) -> Tensor:
        """All features as one vector, in which each stage weighs the same."""
        return torch.cat([functional.normalize(x.flatten(1).float()) for x in self.features(pictures)], 1)

    def forward(self, pictures: Tensor, crops: Tensor) -> Tensor:
        """The mean over the stages of the squared error, as a share of the features' power."""
        with torch.no_grad():
            wanted = self.features(crops)
        return relative_error(self.features(pictures), wanted)


def relative_error(found: list[Tensor], wanted: list[Tensor]) -> Tensor:
    errors = [
        (x - goal).square().mean().float() / (goal.square().mean().float() + 1e-6)
        for x, goal in zip(found, wanted, strict=True)
    ]
    return torch.stack(errors).mean() if errors else torch.zeros(())
