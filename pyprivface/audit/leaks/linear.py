"""Linear decoders: from packets or signatures back to the crop."""

import math

import numpy as np

from pyprivface.audit.errors import AuditError
from pyprivface.audit.leaks.channel import Channel, Crops
from pyprivface.audit.leaks.quality import as_pixels, psnr
from pyprivface.audit.pressure.metrics import Floats
from pyprivface.batches import batch_count, spread_evenly
from pyprivface.kernels import as_crops
from pyprivface.profile import Profile

_SHIFTS = ((0, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))
_PRIOR_VALUES = 60_000_000  # crops x coefficients behind the prior: 240 MB
_CHUNK = 256
_NOVELTIES = (0.1, 0.3, 1.0, 3.0, 10.0)


def _augmented(crops: Crops, limit: int) -> Crops:
    """The crops and their mirror images; shifted copies too, while there are few."""
    crops = crops[:: batch_count(2 * len(crops), limit)]  # each will be there twice
    both = np.concatenate([crops, crops[:, :, ::-1]])
    padded = np.pad(both, ((0, 0), (1, 1), (1, 1), (0, 0)), mode="edge")
    shifts = _SHIFTS[: max(min(limit, 1200) // len(both), 1)]
    return np.concatenate([padded[:, 1 + y :, 1 + x :][:, :112, :112] for y, x in shifts])


def _ridge(rows: Floats, targets: Floats) -> Floats:
    """targets @ rows^T (rows rows^T + I)^-1, through whichever Gram matrix is smaller."""
    wide = len(rows) <= rows.shape[1]
    gram = rows @ rows.T if wide else rows.T @ rows
    gram[np.diag_indices_from(gram)] += 1
    return np.linalg.solve(gram, rows @ targets.T).T if wide else (rows @ np.linalg.solve(gram, targets.T)).T


def _blend(weights: Floats, crops: Crops) -> Floats:
    """The mean crop, plus each crop's difference from it at these weights: (n, 112, 112, 3)."""
    weights = weights + (1 - weights.sum(1, keepdims=True)) / len(crops)
    flat = crops.reshape(len(crops), -1)
    starts = range(0, len(flat), _CHUNK)
    parts = (weights[:, i : i + _CHUNK] @ flat[i : i + _CHUNK].astype(np.float32) for i in starts)
    return np.reshape(sum(parts), (-1, *crops.shape[1:]))


class _Prior:
    """Faces as a Gaussian: the examples' full covariance, plus `novelty` times its diagonal."""

    def __init__(self, channel: Channel, crops: Crops) -> None:
        self.channel = channel
        self.crops = _augmented(crops, _PRIOR_VALUES // channel.size)
        starts = range(0, len(self.crops), _CHUNK)
        self.rows = np.concatenate([channel.clean(self.crops[i : i + _CHUNK]) for i in starts])
        self.mean = self.rows.mean(0)
        self.rows -= self.mean
        self.variance = np.einsum("ij,ij->j", self.rows, self.rows) / len(self.rows)

    def posterior_mean(self, seen: Floats, noise: Floats, novelty: float) -> Crops:
        """Of the crop, given its coefficients under independent noise of these variances."""
        unexplained = noise + novelty * self.variance + 1e-3
        scale = (unexplained * len(self.rows)) ** -0.5
        weights = _ridge(self.rows * scale, (seen - self.mean) * scale)
        detail = (seen - self.mean - weights @ self.rows) * (novelty * self.variance / unexplained)
        return as_pixels(_blend(weights, self.crops) + self.channel.draw(detail))


class LinearDecoder:
    """The Wiener filter of a channel, for faces like `crops` (ordered by person).

    It fills in the colour, DC and detail that a packet leaves out from what they correlate with.
    """

    def __init__(self, channel: Channel, crops: Crops) -> None:
        if len(as_crops(crops)) < 4:
            raise AuditError("A decoder needs at least four crops to learn from.")
        self._channel = channel
        self._distortions: dict[int, tuple[Floats, Floats, Floats]] = {}
        self._prior = _Prior(channel, crops)
        probes, most_held = (16, 16) if channel.layout.upsampled else (400, 128)
        self._probes = spread_evenly(self._prior.crops, at_most=probes)
        held = min(math.ceil(len(crops) / 8), most_held)
        smaller, trial = _Prior(channel, crops[:-held]), crops[-held:]
        seen, noise = self._receive(trial, 1)
        best = -np.inf
        for novelty in _NOVELTIES:
            score = psnr(smaller.posterior_mean(seen, noise, novelty), trial, match_colour=True).mean()
            if score < best:
                break
            best, self._novelty = float(score), novelty

    def _distortion(self, captures: int) -> tuple[Floats, Floats, Floats]:
        """To a linear decoder, clipping and rounding are a gain, an offset and more noise (Bussgang)."""
        true, sent = self._channel.clean(self._probes), self._channel.observe(self._probes, captures)
        x, y = true - true.mean(0), sent - sent.mean(0)
        xx, xy = (x * x).sum(0) + 1e-6, (x * y).sum(0)
        noise = ((y - x * xy / xx) ** 2).sum(0) / (len(x) - 2) + 1e-6
        varies = np.ptp(sent, axis=0) > 0  # a pruned coefficient is a constant
        usual = (xy / noise)[varies].sum() / ((xx / noise)[varies].sum() + 1e-12)
        gain = (xy + 25 * noise * usual) / (xx + 25 * noise)  # gains lie about 0.2 around the usual one
        gain = np.where(varies, np.maximum(gain, 1e-3), 1)
        return gain, sent.mean(0) - gain * true.mean(0), np.where(varies, noise / gain**2, 1e12)

    def _receive(self, crops: Crops, captures: int) -> tuple[Floats, Floats]:
        """Unbiased coefficients of the crops, and the variance of their errors."""
        if captures not in self._distortions:
            self._distortions[captures] = self._distortion(captures)
        gain, offset, noise = self._distortions[captures]
        return (self._channel.observe(crops, captures) - offset) / gain, noise

    def rebuild(self, crops: Crops, captures: int = 1) -> Crops:
        """Send each crop through the channel that many times, and rebuild it from the average."""
        return self._prior.posterior_mean(*self._receive(as_crops(crops), captures), self._novelty)


def linear_psnr(profile: Profile, known: Crops, unknown: Crops, captures: int = 1) -> float:
    """Mean PSNR, in dB, of a linear decoder fitted on `known` crops, on packets of other people's."""
    return float(psnr(LinearDecoder(Channel.of(profile), known).rebuild(unknown, captures), unknown).mean())


def rebuild_from_signatures(known: Floats, crops: Crops, signatures: Floats) -> Crops:
    """Ridge regression from the `known` signatures to their `crops` (ordered by person)."""
    centre = known.mean(0)
    rows = known - centre
    rows, targets = (v / (np.linalg.norm(rows) + 1e-12) for v in (rows, signatures - centre))
    held = math.ceil(len(crops) / 5)

    def trial(scale: float) -> float:
        weights = _ridge(rows[:-held] * scale, rows[-held:][:64] * scale)
        return float(psnr(as_pixels(_blend(weights, crops[:-held])), crops[-held:][:64]).mean())

    scale = max((0.5, 1.0, 2.0, 4.0, 8.0, 16.0), key=trial)
    return as_pixels(_blend(_ridge(rows * scale, targets * scale), crops))
