"""The kernel's job in PyTorch. Each takes a profile and returns a function of a batch of crops."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pyprivface.kernels.reference import RGB_TO_YCBCR, axis_matrix
from pyprivface.profile import Profile


def _tensors(profile: Profile, device: str) -> list[Tensor]:
    scale = profile.grid[0] / profile.noise_rate
    arrays = profile.low, profile.high, scale, RGB_TO_YCBCR, axis_matrix(profile.layout)
    return [torch.tensor(array, dtype=torch.float32, device=device) for array in arrays]


def eager(profile: Profile, device: str, *, lean: bool = False) -> Callable[[Any], Tensor]:
    """DCTDP: upsample, convert, cut into blocks, transform, drop DC, add Laplace noise.

    As its reference code does, it copies the blocks out with im2col, and on every call derives the noise's
    scale from the learned shares and adds a learned location. `lean` does without those steps.
    """
    low, high, fixed_scale, colour, _ = _tensors(profile, device)
    dct = torch.tensor(axis_matrix("compact")[::14, :8], dtype=torch.float32, device=device)
    laplace = torch.distributions.Laplace(torch.zeros((), device=device), torch.ones((), device=device))
    ranges, (rho, location) = high - low, torch.zeros(2, *low.shape, device=device)

    def blocks(planes: Tensor) -> Tensor:
        if lean:
            return planes.unfold(2, 8, 8).unfold(3, 8, 8)
        return functional.unfold(planes.reshape(-1, 1, 896, 896), 8, stride=8).mT.unflatten(2, (8, 8))

    def noise(shape: torch.Size) -> Tensor:
        if lean:
            return laplace.sample(shape) * fixed_scale
        epsilons = profile.epsilon_total * rho.flatten().softmax(0).view_as(rho)
        return location + laplace.sample(shape) * (ranges / epsilons)

    def run(crops: Any) -> Tensor:
        x = torch.as_tensor(crops).permute(0, 3, 1, 2).float()
        x = functional.interpolate(x, scale_factor=8, mode="bilinear", align_corners=True)
        x = dct @ blocks(torch.einsum("pc,nchw->nphw", colour, x) - 128) @ dct.T
        x = x.reshape(-1, 3, 112, 112, 64)[..., 1:].permute(0, 1, 4, 2, 3).flatten(1, 2)
        return x + noise(x.shape)

    return run


def compiled(profile: Profile, device: str) -> Callable[[Any], Tensor]:
    """Upsampling and DCT folded into one matrix for each axis, with clipping and noise fused behind them."""
    low, high, scale, colour, matrix = _tensors(profile, device)
    blocks = len(matrix) // 8
    kept = None if profile.kept is None else torch.tensor(profile.kept, device=device).long()

    @torch.compile(dynamic=False)
    def fused(crops: Tensor) -> Tensor:
        planes = (crops.permute(0, 3, 1, 2).float()[:, None] * colour[:, :, None, None]).sum(2)
        x = (matrix @ (planes @ matrix.T)).view(-1, 3, 8, blocks, 8, blocks).transpose(3, 4)
        x = x.flatten(2, 3)[:, :, 1:].flatten(1, 2)
        x = x if kept is None else x.flatten(1)[:, kept]
        uniform = torch.rand_like(x) - 0.5
        return x.clamp(low, high) + torch.copysign(torch.log(1 - 2 * uniform.abs()), uniform) * scale

    torch.compiler.reset()
    return lambda crops: fused(torch.as_tensor(crops))
