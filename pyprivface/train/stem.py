"""The stem: a linear decoder from noisy coefficients to a picture, refined by a small U-Net."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyprivface.kernels.reference import RGB_TO_YCBCR
from pyprivface.models.torch_operators import channels_last
from pyprivface.train.networks import Residual
from pyprivface.train.noise import BlockDct

Samples = Callable[[], Iterable[tuple[Tensor, Tensor]]]
"""Batches of standardized noisy coefficients, with the (N,3,112,112) crops that they came from."""

# Channels (plane x 64 + 8u + v) that are predictable from afar: each DC, and the slowest luma waves.
SMOOTH_CHANNELS = (0, 64, 128, 1, 8, 9, 2, 16)
BLOCKS = 14 * 14
RIDGE = 0.07  # of each input's variance


class Scatter(nn.Module):
    """(N,K) values to their `places` in (N,channels,14,14), with zeros elsewhere. A place of -1 is none."""

    source: Tensor

    def __init__(self, places: np.ndarray, channels: int) -> None:
        super().__init__()
        source = np.full(channels * BLOCKS, len(places), np.int32)
        source[places[places >= 0]] = np.flatnonzero(places >= 0)
        self.register_buffer("source", torch.tensor(source), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        grid = functional.pad(values, (0, 1)).index_select(1, self.source)
        return grid.reshape(-1, len(self.source) // BLOCKS, 14, 14)


class CompactDecoder(nn.Module):
    """Each coefficient by its own gain, plus a low-rank map from all of them to the smooth channels."""

    scale: Tensor
    basis: Tensor
    mean: Tensor

    def __init__(self, kept: np.ndarray, rank: int) -> None:
        super().__init__()
        channel = kept // BLOCKS + kept // BLOCKS // 63 + 1
        self.channels = [*SMOOTH_CHANNELS, *sorted(set(channel.tolist()) - set(SMOOTH_CHANNELS))]
        self.places = np.array([self.channels.index(c) for c in channel]) * BLOCKS + kept % BLOCKS
        self.scatter = Scatter(self.places, len(self.channels))
        smooth, rank = len(SMOOTH_CHANNELS) * BLOCKS, min(rank, len(kept))
        self.gain = nn.Parameter(torch.ones(len(kept)))
        self.reduce, self.expand = nn.Linear(len(kept), rank, bias=False), nn.Linear(rank, smooth, bias=False)

        waves = BlockDct().axis[::14, :8]
        rgb = torch.tensor(np.linalg.inv(RGB_TO_YCBCR)).float()
        basis = torch.einsum("cp,ui,vj->cijpuv", rgb, waves, waves).reshape(192, 192, 1, 1)
        self.register_buffer("basis", basis[:, self.channels], persistent=False)
        self.register_buffer("scale", torch.ones(len(self.channels), 14, 14))
        self.register_buffer("mean", torch.zeros(3, 112, 112))

    def forward(self, z: Tensor) -> Tensor:
        smooth = self.expand(self.reduce(z)).reshape(-1, len(SMOOTH_CHANNELS), 14, 14)
        smooth = functional.pad(smooth, (0, 0, 0, 0, 0, len(self.channels) - len(SMOOTH_CHANNELS)))
        grid = (self.scatter(z * self.gain) + smooth) * self.scale
        return functional.pixel_shuffle(functional.conv2d(grid, self.basis), 8) + self.mean

    @torch.no_grad()
    def fit(self, samples: Samples, weights: Tensor) -> None:
        """The Wiener decoder of this shape. `weights` (3,64,14,14) say which errors matter."""
        dct, smooth = BlockDct(), self.expand.out_features
        count, z_sum, y_sum, y_squares, own, picture = 0, *torch.zeros(5, 1)
        gram, cross = torch.zeros(len(self.gain), len(self.gain)), torch.zeros(len(self.gain), smooth)
        for z, crops in samples():
            y = dct.with_dc(crops).flatten(1, 2)[:, self.channels].flatten(1)
            gram.addmm_(z.T, z)
            cross.addmm_(z.T, y[:, :smooth])
            count, picture, own = count + len(z), picture + crops.sum(0), own + (z * y[:, self.places]).sum(0)
            z_sum, y_sum, y_squares = z_sum + z.sum(0), y_sum + y.sum(0), y_squares + y.square().sum(0)
        z_mean, y_mean = z_sum / count, y_sum / count
        scale = self.scale.view(-1).copy_((y_squares / count - y_mean.square()).clamp(min=1e-2).sqrt())
        gram = gram / count - z_mean.outer(z_mean)
        cross = (cross / count - z_mean.outer(y_mean[:smooth])) / scale[:smooth]
        variance = gram.diagonal().clamp(min=1e-4)
        own = (own / count - z_mean * y_mean[self.places]) / scale[self.places]

        # The dense map fits what a coefficient's own gain leaves.
        factor = torch.linalg.cholesky(gram + RIDGE * variance.diag())
        inside = np.flatnonzero(self.places < smooth).tolist()
        self.gain.copy_(own / variance)
        cross[:, self.places[inside]] -= gram[:, inside] * self.gain[inside]
        emphasis = weights.flatten(0, 1)[self.channels].flatten()[:smooth].sqrt() * scale[:smooth]
        full = torch.cholesky_solve(cross, factor) * emphasis
        values, vectors = torch.linalg.eigh(full.T @ gram @ full)
        rank = self.reduce.out_features
        strength, vectors = values[-rank:].clamp(min=1e-6 * values[-1]).sqrt(), vectors[:, -rank:]
        self.reduce.weight.copy_((full @ vectors / strength).T)
        self.expand.weight.copy_(vectors * strength / emphasis[:, None])
        self.mean.zero_()
        self.mean.copy_(picture / count - self(z_mean[None])[0])


class UpsampledDecoder(nn.Module):
    """For dctdp, whose blocks hold little but slopes: estimate both slopes of each plane, and integrate."""

    radius: Tensor
    waves: Tensor
    mean: Tensor

    def __init__(self, radius: Tensor) -> None:
        super().__init__()
        self.register_buffer("radius", radius, persistent=False)  # undoes the standardising
        angles = torch.arange(112).outer(torch.arange(112) + 0.5) * torch.pi / 112
        waves = functional.normalize(torch.stack([angles.cos(), angles.sin()]), dim=2)
        self.register_buffer("waves", waves, persistent=False)
        self.register_buffer("mean", torch.zeros(3, 112, 112))
        self.slopes = nn.Conv2d(189, 6, 1, groups=3, bias=False)
        self.register_buffer("filter", torch.zeros(3, 2, 112, 112))
        self.register_buffer("rgb", torch.tensor(np.linalg.inv(RGB_TO_YCBCR)).float()[..., None, None])

    def _spectra(self, z: Tensor) -> Tensor:
        """(N,3,2,112,112). The slope of a cosine is a sine, along the slope's own axis."""
        return (
            self.waves.flip(0)
            @ self.slopes(z * self.radius).reshape(-1, 3, 2, 112, 112)
            @ self.waves.transpose(1, 2)
        )

    def forward(self, z: Tensor) -> Tensor:
        planes = self.waves[0].T @ (self._spectra(z) * self.get_buffer("filter")).sum(2) @ self.waves[0]
        return functional.conv2d(planes, self.get_buffer("rgb")) + self.mean

    @torch.no_grad()
    def fit(self, samples: Samples, weights: Tensor) -> None:
        """Least squares for the slopes, and then for each frequency of the picture."""
        colour = BlockDct().colour
        count, z_sum, picture, cross, power = 0, *torch.zeros(4, 1)
        for z, crops in samples():
            slopes = torch.stack(torch.gradient(torch.einsum("pc,nchw->nphw", colour, crops), dim=(2, 3)), 2)
            planes = (z * self.radius).unflatten(1, (3, 63))
            cross = cross + torch.einsum("npshw,npchw->psc", slopes, planes)
            power = power + torch.einsum("npchw,npdhw->pcd", planes, planes)
            count, z_sum, picture = count + len(z), z_sum + z.sum(0), picture + crops.sum(0)
        ridge = torch.diag_embed(RIDGE * power.diagonal(dim1=1, dim2=2) + 1)
        mix = functional.normalize(torch.linalg.solve(power + ridge, cross.mT).mT, dim=2)
        self.slopes.weight.copy_(mix.reshape(6, 63, 1, 1))
        gram, cross = torch.eye(2), torch.zeros(1)
        for z, crops in samples():
            x = self._spectra(z - z_sum / count)
            y = (
                self.waves[0]
                @ torch.einsum("pc,nchw->nphw", colour, crops - picture / count)
                @ self.waves[0].T
            )
            gram, cross = (
                gram + torch.einsum("npshw,npthw->phwst", x, x),
                cross + torch.einsum("npshw,nphw->phws", x, y),
            )
        self.get_buffer("filter").copy_(torch.linalg.solve(gram, cross).permute(0, 3, 1, 2))
        self.mean.zero_()
        self.mean.copy_(picture / count - self(z_sum[None] / count)[0])


def _block(width: int) -> nn.Module:
    block = Residual(
        nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), last := nn.Conv2d(width, width, 3, padding=1)
    )
    with torch.no_grad():
        last.weight *= 0.3
    return block


def _coarser(outer: int, inner: int, *body: nn.Module) -> nn.Module:
    """Run `body` at half the resolution and add what it finds."""
    return Residual(nn.Conv2d(outer, inner, 2, 2), *body, nn.Conv2d(inner, 4 * outer, 1), nn.PixelShuffle(2))


class BlockReader(nn.Module):
    """Tells the refiner what a linear picture hides: each block's values as sent, and which were clipped.

    It reads the same channels at the same scale under every profile, so its weights carry over.
    """

    unit: Tensor

    def __init__(self, kept: np.ndarray, radius: Tensor, width: int) -> None:
        super().__init__()
        plane, u, v = (index[:, 1:].ravel() for index in np.indices((3, 8, 8)).reshape(3, 3, 64))
        is_read = u + v <= np.where(plane == 0, 5, 2)
        channel, count = kept // BLOCKS, int(is_read.sum())
        places = np.where(is_read[channel], (is_read.cumsum() - 1)[channel] * BLOCKS + kept % BLOCKS, -1)
        usual_size = np.where(plane == 0, 65 / (u + v) ** 1.3, 10)  # of a coefficient, in faces
        self.scatter = Scatter(places, count)
        unit = radius / torch.tensor(usual_size[channel]).float()
        self.register_buffer("unit", self.scatter(unit[None]), persistent=False)
        self.mix = nn.Conv2d(2 * count, 4 * width, 1, bias=False)
        nn.init.zeros_(self.mix.weight)

    def forward(self, z: Tensor) -> Tensor:
        """(N,K) to (N,width,28,28)."""
        grid = self.scatter(z)
        near_the_ends = 6 * (grid - grid.clamp(-0.7, 0.7))  # of a range from -1 to 1
        return functional.pixel_shuffle(self.mix(torch.cat([grid * self.unit, near_the_ends], 1)), 2)


class Refiner(nn.Module):
    """Corrects a picture, at a quarter of its resolution and less, to stay under a millisecond."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read = nn.Conv2d(3, width, 6, 4, padding=1)
        # The far side of a face says much about the near one, and has its own noise.
        self.read_mirror = nn.Conv2d(3, width, 4, 4, bias=False)
        self.place = nn.Parameter(torch.zeros(width, 28, 28))  # faces are aligned, so where matters
        half, quarter = 2 * width, 3 * width
        inner = _coarser(half, quarter, _block(quarter))
        self.body = nn.Sequential(_block(width), _coarser(width, half, _block(half), inner), _block(width))
        self.write = nn.Conv2d(width, 48, 1)
        nn.init.zeros_(self.write.weight)

    def forward(self, deviation: Tensor, blocks: Tensor | None = None) -> Tensor:
        x = deviation / 16
        x = channels_last(x) if self.training else x  # an exported graph is left without transposes
        context = self.place if blocks is None else self.place + blocks
        x = self.read(x) + self.read_mirror(x).flip(3) + context
        return 16 * functional.pixel_shuffle(self.write(self.body(x)), 4)


class Stem(nn.Module):
    """Standardized noisy coefficients to (N,3,112,112) RGB from 0 to 255."""

    def __init__(self, kept: np.ndarray | None, radius: Tensor, *, rank: int, width: int) -> None:
        super().__init__()
        self.decoder = UpsampledDecoder(radius) if kept is None else CompactDecoder(kept, rank)
        self.reader = None if kept is None else BlockReader(kept, radius, width)
        self.refiner = Refiner(width)

    def forward(self, z: Tensor) -> Tensor:
        with torch.autocast(z.device.type, enabled=False):
            picture = self.decoder(z)
        blocks = self.reader(z) if self.reader else None
        return (picture + self.refiner(picture - self.decoder.mean, blocks)).clamp(0, 255)
