"""Random changes to crops, so that a few thousand photos stand for many more."""

import torch
from torch import Tensor
from torch.nn import functional


def _uniform(crops: Tensor, *shape: int) -> Tensor:
    """(N, *shape) values between -1 and 1."""
    return torch.rand(len(crops), *shape, device=crops.device) * 2 - 1


def _chance(crops: Tensor, probability: float) -> Tensor:
    return torch.rand(len(crops), 1, 1, 1, device=crops.device) < probability


def mirror(crops: Tensor) -> Tensor:
    """Mirror half of (N,3,112,112) crops."""
    return torch.where(_chance(crops, 0.5), crops.flip(3), crops)


def _splice(crops: Tensor) -> Tensor:
    """Give half the faces horizontal bands of another: a new person, as sharp and as symmetric."""
    bands = functional.interpolate(_uniform(crops, 1, 6, 1), (112, 1), mode="bilinear")
    other = crops.roll(1, 0)
    centre = (..., slice(40, 96), slice(36, 76))
    other = other + (crops[centre] - other[centre]).mean((2, 3), keepdim=True)
    return crops.lerp(other, torch.sigmoid(8 * bands) * _chance(crops, 0.5))


def _misalign(crops: Tensor) -> Tensor:
    """Up to 2 pixels of shift and 4% of zoom, shear and turn; the interpolation also blurs a little."""
    matrices = torch.eye(2, 3, device=crops.device) + 0.04 * _uniform(crops, 2, 3)
    axis = (torch.arange(112, device=crops.device) - 55.5) / 56
    across, down, shift = matrices[:, None, None].unbind(-1)
    grid = across * axis[:, None] + (down * axis[:, None, None] + shift)
    return functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)


def _relight(crops: Tensor) -> Tensor:
    sideways = torch.linspace(-1, 1, 112, device=crops.device) * _uniform(crops, 1, 1, 1)
    gain = 1 + 0.2 * _uniform(crops, 1, 1, 1) + 0.05 * _uniform(crops, 3, 1, 1) + 0.15 * sideways
    return torch.addcmul(128 + 15 * _uniform(crops, 1, 1, 1), crops - 128, gain)


def augment(crops: Tensor, kind: str) -> Tensor:
    """(N,112,112,3) uint8 to (N,3,112,112) float32 with whole values from 0 to 255."""
    crops = mirror(crops.permute(0, 3, 1, 2)).float().contiguous()
    if kind == "strong":
        crops = _relight(_misalign(_splice(crops))).clamp(0, 255).round()
    return crops
