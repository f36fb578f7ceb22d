"""The mechanism as a layer, so that a budget and its ranges can be learned through the noise."""

import numpy as np
import torch
from torch import Tensor, nn

from pyprivface._native import MAX_SPAN, MIN_RANGE, RATE_MARGIN
from pyprivface.errors import InputError
from pyprivface.kernels import Layout
from pyprivface.kernels.reference import RGB_TO_YCBCR, axis_matrix
from pyprivface.profile import Profile


class BlockDct(nn.Module):
    """(N,3,112,112) RGB 0-255 to (N,189,H,W) coefficients, differentiably."""

    axis: Tensor
    colour: Tensor
    grey: Tensor

    def __init__(self, layout: str = Layout.COMPACT) -> None:
        super().__init__()
        self.side = Layout(layout).side
        self.register_buffer("axis", torch.tensor(axis_matrix(layout)).float(), persistent=False)
        self.register_buffer("colour", torch.tensor(RGB_TO_YCBCR).float(), persistent=False)

    def with_dc(self, crops: Tensor) -> Tensor:
        """(N,3,64,H,W): plane, frequency 8u + v, block."""
        with torch.autocast(crops.device.type, enabled=False):
            planes = torch.einsum("pc,nchw->nphw", self.colour, crops.float() - 128)
            spectrum = (self.axis @ planes @ self.axis.T).reshape(-1, 3, 8, self.side, 8, self.side)
        return spectrum.transpose(3, 4).flatten(2, 3)

    def forward(self, crops: Tensor) -> Tensor:
        return self.with_dc(crops)[:, :, 1:].flatten(1, 2)


class NoiseLayer(nn.Module):
    """(N,3,112,112) RGB 0-255 to (N,*profile.shape) noisy coefficients.

    The output is distributed as `profile.dequantize(profile.protect(crops))`, in either mode, and
    each sample has its own noise. That noise comes from PyTorch's generator, so the layer is for
    training and protects nothing: deploy `to_profile()`.

    Shares are softmax(`rho`), starting from the profile's. `log_width` stretches each range about its
    centre. A coefficient whose epsilon falls under `prune`, or under half a grid step, is dropped.
    `clamp` puts the output back into its range, which loses no information and lowers its variance.
    """

    kept: Tensor | None
    live: Tensor
    centre: Tensor
    radius: Tensor

    def __init__(
        self,
        profile: Profile,
        *,
        learn_budget: bool = True,
        learn_range: bool = False,
        prune: float = 0.0,
        clamp: bool = False,
    ) -> None:
        super().__init__()
        self.start, self.prune, self.clamp = profile, prune, clamp
        self.steps = int(profile.span.sum(dtype=np.int64))
        self.dct = BlockDct(profile.layout)
        span, low, high = (torch.tensor(array).float() for array in (profile.span, profile.low, profile.high))
        fixed = {
            "kept": None if profile.kept is None else torch.tensor(profile.kept).long(),
            "live": span > 0,
            "centre": (low + high) / 2,
            "radius": torch.where(span > 0, (high - low) / 2, 1),
        }
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor, persistent=False)
        self.rho = nn.Parameter((span.clamp(min=1) / span.max()).log(), requires_grad=learn_budget)
        self.log_width = nn.Parameter(torch.zeros_like(span), requires_grad=learn_range)

    def shares(self) -> Tensor:
        """Of the budget, before rounding; they sum to 1."""
        return self.rho.masked_fill(~self.live, -torch.inf).flatten().softmax(0).view_as(self.rho)

    def half_range(self) -> Tensor:
        return (self.radius * self.log_width.exp()).clamp(min=2 * MIN_RANGE)

    def _spans(self, shares: Tensor) -> Tensor:
        worthwhile = (shares * self.start.epsilon_total >= self.prune) | (shares == shares.max())
        shares = shares.detach() * worthwhile
        return (shares * (self.steps / shares.sum())).round().clamp(max=MAX_SPAN)

    def forward(self, crops: Tensor) -> Tensor:
        if crops.shape[1:] != (3, 112, 112):
            raise InputError(f"The noise layer takes (N, 3, 112, 112) RGB 0-255, not {tuple(crops.shape)}.")
        coefficients = self.dct(crops)
        if self.kept is not None:
            coefficients = coefficients.flatten(1)[:, self.kept]
        shares, half = self.shares(), self.half_range()
        span = self._spans(shares)
        clipped = ((coefficients - self.centre) / half).clamp(-1, 1)

        position, middle = (clipped.detach() + 1) * (span / 2), span // 2
        rate = self.start.epsilon_total / span.sum() - RATE_MARGIN
        level = _add_noise((position + 0.5).floor() - middle, rate) + middle
        if self.clamp:
            level = torch.minimum(level.clamp(min=0), span)
        # Reparameterised: the draw, rounding included, is a constant number of steps, and a step's
        # size is proportional to range / share.
        shares = shares.clamp(min=1e-12)
        step = 2 / span.clamp(min=1) * (shares.detach() / shares)
        return self.centre + (clipped + (level - position) * step) * (half * (span > 0))

    def standardize(self, coefficients: Tensor) -> Tensor:
        """To units in which the starting ranges run from -1 to 1."""
        return (coefficients - self.centre) / self.radius

    def range_penalty(self) -> Tensor:
        """mean(epsilon_i x range_i): the cost of spending the budget on wide-ranging coefficients."""
        return (self.start.epsilon_total * self.shares() * 2 * self.half_range()).mean()

    def entropy_penalty(self) -> Tensor:
        """The negative entropy of the shares, in nats: lowest when they are equal."""
        shares = self.shares()
        return (shares * shares.clamp(min=1e-30).log()).sum()

    @torch.no_grad()
    def to_profile(self) -> Profile:
        """The mechanism as it stands, without a stem. A compact profile leaves pruned coefficients out."""
        half = self.half_range() * self.live
        tensors = {"low": self.centre - half, "high": self.centre + half, "span": self._spans(self.shares())}
        arrays: dict = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        if self.kept is not None:
            arrays["kept"] = self.start.kept
            arrays = {name: array[arrays["span"] > 0] for name, array in arrays.items()}
        return Profile(layout=self.start.layout, epsilon_total=self.start.epsilon_total, **arrays)


def _add_noise(grid: Tensor, rate: Tensor) -> Tensor:
    """Two-sided geometric noise, the clamp to int8, and one output in 65,536 uniform."""
    signed, floor = torch.rand_like(grid) * 2 - 1, torch.rand_like(grid) * 2**16
    tail = (1 - signed.abs()).clamp(min=2**-24) * ((1 + torch.exp(-rate)) / 2)
    noisy = (grid + (tail.log() / -rate).floor().copysign(signed)).clamp(-128, 127)
    return torch.where(floor < 1, (signed * 128).floor(), noisy)
