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


def _depth(x: Tensor, y: Tensor) -> Tensor:
    """Of an average head, towards the camera, with 0 at its eyes and mouth. A crop runs from -1 to 1."""
    skull = torch.exp(-((x / 0.8) ** 2) - ((y - 0.1) / 1.3) ** 2)
    nose = torch.exp(-((x / 0.16) ** 2) - ((y - 0.25) / 0.25) ** 2)
    return 0.9 * (skull - 0.85) + 0.16 * nose


def _turn(crops: Tensor) -> Tensor:
    """Turn half the heads by up to 35 degrees aside and 15 up or down, and misalign all a little.

    The misalignment is up to 2 pixels of shift and 3% of zoom, shear and tilt. Interpolating also blurs.
    """
    axis = (torch.arange(112, device=crops.device) - 55.5) / 56
    y, x = torch.meshgrid(axis, axis, indexing="ij")
    places = torch.stack([x, y], -1)
    angles = _uniform(crops, 1, 1, 2) * crops.new_tensor([35, 15]).deg2rad() * _chance(crops, 0.5)
    narrowing = angles.cos().mean(-1, keepdim=True) / angles.cos()  # as it is after aligning again
    turned = (places - _depth(x, y)[..., None] * angles.sin()) * narrowing
    matrices = torch.eye(2, device=crops.device) + 0.03 * _uniform(crops, 2, 2)
    grid = (turned[..., None] * matrices[:, None, None]).sum(-2) + 0.035 * _uniform(crops, 1, 1, 2)
    return functional.grid_sample(crops, grid, padding_mode="border", align_corners=False)


def reframe(pictures: Tensor) -> Tensor:
    """Zoom and shift (N,C,112,112) at random, so that a network sees what its own framing hides."""
    zoom = 1.3 ** _uniform(pictures, 1, 1, 1) / 1.1
    axis = (torch.arange(112, device=pictures.device) - 55.5) / 56
    places = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    grid = places * zoom + 0.15 * _uniform(pictures, 1, 1, 2) - pictures.new_tensor([0, 0.1])
    return functional.grid_sample(pictures.float(), grid.float(), padding_mode="border", align_corners=False)


def _relight(crops: Tensor) -> Tensor:
    """Only a little, since crops are levelled."""
    sideways = torch.linspace(-1, 1, 112, device=crops.device) * _uniform(crops, 1, 1, 1)
    gain = 1 + 0.1 * _uniform(crops, 1, 1, 1) + 0.05 * _uniform(crops, 3, 1, 1) + 0.15 * sideways
    return torch.addcmul(128 + 5 * _uniform(crops, 1, 1, 1), crops - 128, gain)


def augment(crops: Tensor, kind: str) -> Tensor:
    """(N,112,112,3) uint8 to (N,3,112,112) float32 with whole values from 0 to 255."""
    crops = mirror(crops.permute(0, 3, 1, 2)).float().contiguous()
    if kind == "strong":
        crops = _relight(_turn(_splice(crops))).clamp(0, 255).round()
    return crops
