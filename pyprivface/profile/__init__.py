"""A profile: which coefficients are sent, their ranges and their shares of the budget."""

import hashlib
import json
import struct
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.errors import FormatError, InputError
from pyprivface.files import StrPath, write_atomic
from pyprivface.kernels import Layout, as_crops, cuda, thread_count
from pyprivface.profile import budget
from pyprivface.profile.ranges import Statistics

SHIPPED = Path(__file__).parent / "shipped"
MAX_FILE_BYTES = 1 << 30
_HEADER = struct.Struct("<8sIIQd")  # magic, version, layout, count, epsilon_total
_SIZES = struct.Struct("<II")  # card, stem


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile:
    """Coefficient i is clipped to [low, high], put on a grid of `span` steps, and noised.

    `kept` lists ascending flat indices into (189, 14, 14); in the dctdp layout, which sends all, it is None.
    `stem` is an ONNX graph from packet values to an RGB crop. `card` says how the profile was made.
    """

    layout: Layout  # or its name
    kept: Any = None
    low: NDArray[np.float32]
    high: NDArray[np.float32]
    span: NDArray[np.uint8]
    epsilon_total: float
    stem: bytes | None = None
    card: dict[str, Any] = field(default_factory=dict)
    mechanism: _native.Mechanism = field(init=False)
    fingerprint: bytes = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "layout", Layout(self.layout))
        if (self.kept is not None) != self.layout.selects:
            raise InputError("A compact profile lists its coefficients in `kept`; a dctdp profile has None.")
        kinds = {"low": "<f4", "high": "<f4", "span": "u1"} | ({} if self.kept is None else {"kept": "<i4"})
        for name, kind in kinds.items():
            given = np.asarray(getattr(self, name))
            array = given.astype(kind)
            if array.size != np.prod(self.shape) or (array.dtype.kind != "f" and (array != given).any()):
                raise InputError(f"`{name}` must be {array.dtype} values of shape {self.shape}.")
            array.flags.writeable = False
            object.__setattr__(self, name, array.reshape(self.shape))
        section = self._section()
        object.__setattr__(self, "mechanism", _native.Mechanism(section))
        object.__setattr__(self, "fingerprint", hashlib.sha256(section).digest()[:16])

    @classmethod
    def calibrate(
        cls,
        crops: Any,
        *,
        layout: str = "compact",
        epsilon_total: float | None = None,
        epsilon_mean: float | None = None,
        keep: int | None = None,
        quantile: float | None = None,
    ) -> Self:
        """Measure ranges on crops (an array, or any iterable of batches) and share the budget evenly.

        A compact profile keeps the `keep` coefficients that vary most, 2,500 by default. A range runs from
        minimum to maximum, or leaves about `quantile` of the values outside at each end.
        """
        if (epsilon_total is None) == (epsilon_mean is None):
            raise InputError("Give the budget as exactly one of epsilon_total and epsilon_mean.")
        layout = Layout(layout)
        if keep is not None and not (layout.selects and isinstance(keep, int) and 1 <= keep <= layout.size):
            raise InputError("`keep` is for the compact layout, and is a whole number from 1 to 37,044.")
        statistics = Statistics(crops, layout)
        low, high = statistics.ranges(quantile)
        kept = None
        if layout.selects:
            kept = np.sort(np.argsort(-statistics.variance, kind="stable")[: keep or 2500])
            low, high = low[kept], high[kept]
        varies = high - low > 2 * _native.MIN_RANGE
        if not varies.any():
            raise InputError(
                "These crops are all alike, so no coefficient has a range. Pass different faces."
            )
        total = float(epsilon_total or 0 if epsilon_mean is None else epsilon_mean * low.size)
        span = budget.spans(varies, total)
        return cls(layout=layout, kept=kept, low=low, high=high, span=span, epsilon_total=total)

    def protect(self, crops: Any, *, device: str | None = None, threads: int | None = None) -> Any:
        """(N, 112, 112, 3) uint8 -> (N, *shape) int8 on the input's device, with fresh noise on every call.

        A torch or CuPy tensor on a GPU is protected there, on the current stream. For host crops,
        device="cuda" sends them to the GPU and brings the values back.
        """
        if device is None and type(crops) is np.ndarray:
            return self.mechanism.protect(as_crops(crops), thread_count(threads))
        gpu = cuda.device_index(device or "cpu")
        if cuda.on_gpu(crops):
            if device not in (None, "cuda") and gpu != cuda.gpu_of(crops):
                raise InputError(
                    f"These crops are on another device than {device}. Move them, or omit `device`."
                )
            return cuda.protect_resident(self.mechanism, crops, self.shape)
        host = as_crops(crops)
        values = (
            self.protect(host, threads=threads)
            if gpu is None
            else cuda.protect_host(self.mechanism, host, gpu)
        )
        return cuda.like(values, crops)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one face's values."""
        return (np.size(self.kept),) if self.layout.selects else self.layout.shape

    @property
    def epsilon_mean(self) -> float:
        return self.epsilon_total / self.span.size

    @property
    def delta(self) -> float:
        """Zero: every output is possible for every crop, so the bound on their odds never fails."""
        return 0.0

    @cached_property
    def step_epsilon(self) -> float:
        """Coefficient i spends span[i] times this."""
        return self.epsilon_total / int(self.span.sum(dtype=np.int64))

    @property
    def noise_rate(self) -> float:
        """The noise is n steps with a probability proportional to exp(-noise_rate * abs(n))."""
        return self.step_epsilon - _native.RATE_MARGIN

    @cached_property
    def grid(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """(step, origin): a value v stands for the coefficient v * step + origin."""
        step = np.where(self.span > 0, (self.high - self.low) / np.maximum(self.span, 1), 0)
        return step, np.where(self.span > 0, self.low + self.span // 2 * step, (self.low + self.high) / 2)

    def dequantize(self, values: NDArray[np.int8]) -> NDArray[np.float32]:
        """(N, *shape) values -> the noisy coefficients that they stand for."""
        step, origin = self.grid
        return values * step + origin

    def select(self, coefficients: NDArray[Any]) -> NDArray[Any]:
        """(N, 189, H, W) -> (N, *shape): the coefficients that this profile sends."""
        return (
            coefficients if self.kept is None else coefficients.reshape(len(coefficients), -1)[:, self.kept]
        )

    @classmethod
    def load(cls, source: StrPath) -> Self:
        """A shipped profile by its name, or a file."""
        shipped = {path.stem: path for path in SHIPPED.glob("*.profile")}
        path = shipped.get(source) if isinstance(source, str) and source in shipped else Path(source)
        if not (path and path.is_file() and path.stat().st_size <= MAX_FILE_BYTES):
            raise FormatError(
                f"{source} is neither a profile file (at most 1 GiB) nor one of {', '.join(sorted(shipped))}."
            )
        return cls.from_bytes(path.read_bytes())

    def save(self, path: StrPath) -> None:
        write_atomic(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        card, stem = json.dumps(self.card).encode(), self.stem or b""
        body = self._section() + _SIZES.pack(len(card), len(stem)) + card + stem
        return body + hashlib.sha256(body).digest()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        end = _native.Mechanism(data).section_size
        if hashlib.sha256(data[:-32]).digest() != data[-32:]:
            raise FormatError("This profile is damaged: its checksum is wrong. Copy or export it again.")
        _, _, number, count, epsilon_total = _HEADER.unpack_from(data)
        layout = next(layout for layout in Layout if int(layout.native) == number)
        card_end = end + _SIZES.size + _SIZES.unpack_from(data, end)[0]
        return cls(
            layout=layout,
            kept=np.frombuffer(data, "<i4", count, _HEADER.size) if layout.selects else None,
            low=np.frombuffer(data, "<f4", count, end - 9 * count),
            high=np.frombuffer(data, "<f4", count, end - 5 * count),
            span=np.frombuffer(data, "u1", count, end - count),
            epsilon_total=epsilon_total,
            card=json.loads(data[end + _SIZES.size : card_end]),
            stem=data[card_end:-32] or None,
        )

    def _section(self) -> bytes:
        """The part of the file that decides a packet's values; csrc/core/mechanism.cpp reads it."""
        header = _HEADER.pack(b"PFPROFIL", 1, int(self.layout.native), self.span.size, self.epsilon_total)
        arrays = (self.kept, self.low, self.high, self.span)
        return header + b"".join(array.tobytes() for array in arrays if array is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Profile {self.layout}, {self.span.size:,} values, epsilon_total {self.epsilon_total:,.0f}>"
