"""What a mechanism lets through, as noisy coefficients of the crop in an orthonormal basis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from pyprivface.audit.pressure.metrics import Floats
from pyprivface.audit.split import Indices
from pyprivface.kernels import Layout, block_dct
from pyprivface.kernels.reference import RGB_TO_YCBCR, axis_matrix
from pyprivface.profile import Profile

Crops = NDArray[np.uint8]
Decoder = Callable[[Crops, int], Crops]  # from the crops, and the number of captures of each

_SIDE = 112
_REACH = 2  # a dctdp block mixes pixels that are at most this far apart


def mean_values(profile: Profile, crops: Crops, captures: int) -> Floats:
    """The average of several packets of each crop, with the sampler's rare wild values cut back."""
    total = np.zeros((len(crops), *profile.shape), np.float32)
    reach = (profile.span + 1) // 2 + np.float32(2 / profile.noise_rate)
    for _ in range(captures):
        total += profile.protect(crops).clip(-reach, reach)
    return total / captures


def _as_spectra(coefficients: Floats) -> Floats:
    """(189, B, B) -> (3, 8B, 8B), with rows and columns as in `axis_matrix` and DC at zero."""
    blocks = coefficients.shape[-1]
    full = np.pad(coefficients.reshape(3, 63, blocks, blocks), ((0, 0), (1, 0), (0, 0), (0, 0)))
    return full.reshape(3, 8, 8, blocks, blocks).swapaxes(2, 3).reshape(3, 8 * blocks, 8 * blocks)


@dataclass(frozen=True)
class Channel:
    """`send(crops, captures)` gives the mean of that many noisy copies of the layout's coefficients."""

    layout: Layout
    send: Callable[[Crops, int], Floats]
    precision: Floats  # 1 / noise variance, shaped like one face's coefficients; 0 where none is sent
    kept: Indices | None = None

    @classmethod
    def of(cls, profile: Profile) -> Self:
        step, origin = profile.grid
        ratio = np.exp(-profile.noise_rate)
        variance = step**2 * (2 * ratio / (1 - ratio) ** 2 + 1 / 12)
        return cls(
            profile.layout,
            lambda crops, captures: mean_values(profile, crops, captures) * step + origin,
            (profile.span > 0) / (variance + 1e-4),
            profile.kept,
        )

    @classmethod
    def with_float_noise(cls, scale: float, layout: str = "dctdp") -> Self:
        """Unclipped coefficients plus Laplace noise, as DCTDP's reference code sends. It hides nothing."""
        rng = np.random.default_rng(0)

        def send(crops: Crops, captures: int) -> Floats:
            clean = block_dct(crops, layout=layout)
            # A sum of Laplace variables is a difference of two gamma variables.
            up, down = rng.standard_gamma(captures, (2, *clean.shape), np.float32)
            return clean + (up - down) * (scale / captures)

        return cls(Layout(layout), send, np.full(Layout(layout).shape, 1 / (2 * scale**2 + 1e-4)))

    @cached_property
    def _basis(self) -> Floats:
        """Compact packets are orthonormal as they are. For dctdp, the DCT of the whole crop nearly
        decorrelates the noise that least squares leaves."""
        whole = cv2.dct(np.eye(_SIDE), flags=cv2.DCT_ROWS).T
        return np.asarray(whole if self.layout.upsampled else axis_matrix(self.layout), np.float32)

    @cached_property
    def _positions(self) -> Indices:
        """Where each observed coefficient lies in the flattened (3, 112, 112) spectrum."""
        if self.layout.upsampled:
            return np.flatnonzero(np.arange(3 * _SIDE**2) % _SIDE**2)  # all but each plane's mean
        numbers = np.arange(1.0, self.layout.size + 1).reshape(self.layout.shape)
        places = np.argsort(_as_spectra(numbers).ravel())[-numbers.size :]
        return places if self.kept is None else places[self.kept]

    @property
    def size(self) -> int:
        return len(self._positions)

    def clean(self, crops: Crops) -> Floats:
        """(n, size): what `observe` would give without clipping or noise, up to a constant."""
        if not self.layout.upsampled:
            coefficients = block_dct(crops).reshape(len(crops), -1)
            return coefficients if self.kept is None else coefficients[:, self.kept]
        return self._analyse(np.einsum("pc,nyxc->npyx", RGB_TO_YCBCR, crops, optimize=True))

    def observe(self, crops: Crops, captures: int) -> Floats:
        """(n, size)."""
        if not self.layout.upsampled:
            return self.send(crops, captures).reshape(len(crops), -1).astype(np.float32)
        # One face at a time: a dctdp packet is 9.5 MB as floats.
        return self._analyse(np.stack([self._solve(self.send(crop[None], captures)[0]) for crop in crops]))

    def draw(self, coefficients: Floats) -> Floats:
        """(n, size) -> the RGB images (n, 112, 112, 3) that have these coefficients and no others."""
        spectra = np.zeros((len(coefficients), 3 * _SIDE**2), np.float32)
        spectra[:, self._positions] = coefficients
        planes = self._basis.T @ spectra.reshape(-1, 3, _SIDE, _SIDE) @ self._basis
        return planes.transpose(0, 2, 3, 1) @ np.linalg.inv(RGB_TO_YCBCR).T.astype(np.float32)

    def _analyse(self, planes: Floats) -> Floats:
        spectra = self._basis @ planes.astype(np.float32) @ self._basis.T
        return spectra.reshape(len(planes), -1)[:, self._positions]

    @cached_property
    def _normal_equations(self) -> tuple[Floats, Floats, list[Floats]]:
        """The axis matrix, the weights, and each plane's banded Cholesky factor of A^T W A."""
        from scipy.linalg import cholesky_banded

        matrix, weights = axis_matrix(self.layout), _as_spectra(self.precision.astype(float))
        padded = np.pad(matrix, ((0, 0), (_REACH, _REACH)))
        pairs = {d: matrix * padded[:, _REACH + d :][:, :_SIDE] for d in range(-_REACH, _REACH + 1)}
        bands = np.zeros((3, _REACH * _SIDE + _REACH + 1, _SIDE**2))
        for down in range(_REACH + 1):
            rows = pairs[down].T @ weights
            for right in range(-_REACH if down else 0, _REACH + 1):
                bands[:, down * _SIDE + right] = (rows @ pairs[right]).reshape(3, -1)
        bands[:, 0] += 1e-6  # nothing else fixes the mean colour
        return matrix, weights, [cholesky_banded(band, lower=True) for band in bands]

    def _solve(self, coefficients: Floats) -> Floats:
        """Exact weighted least squares: 2.4 million dctdp coefficients -> YCbCr planes."""
        from scipy.linalg import cho_solve_banded

        matrix, weights, factors = self._normal_equations
        sides = matrix.T @ (weights * _as_spectra(coefficients)) @ matrix
        planes = [
            cho_solve_banded((factor, True), side.ravel(), check_finite=False)
            for factor, side in zip(factors, sides, strict=True)
        ]
        return np.reshape(planes, (3, _SIDE, _SIDE))
