"""The CUDA kernels, and tensors that live on a GPU."""

from __future__ import annotations

import secrets
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.errors import DeviceError, InputError
from pyprivface.kernels import CROP_SHAPE

_DLPACK_CUDA = 2, 13  # device memory, managed memory
_LEGACY_STREAM = 1  # the default stream, as both DLPack and CUDA number it

_proven: WeakKeyDictionary[_native.Mechanism, dict[int, _native.CudaMechanism]] = WeakKeyDictionary()
_proving = threading.Lock()


def device_index(device: object) -> int | None:
    """'cpu' -> None, 'cuda' -> 0, 'cuda:1' -> 1."""
    kind, _, index = str(device).partition(":")
    if kind == "cuda" and (index or "0").isdecimal():
        return int(index or 0)
    if str(device) != "cpu":
        raise InputError(f"There is no device {device!r}. Choose 'cpu', 'cuda' or 'cuda:N'.")
    return None


def why_not() -> str | None:
    """Why the CUDA kernels cannot run here, or None if they can."""
    return _native.cuda_problem() or None


def require() -> None:
    if problem := why_not():
        raise DeviceError(f"CUDA cannot be used: {problem}")


def on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA


def gpu_of(tensor: Any) -> int:
    return tensor.__dlpack_device__()[1]


def dtype_name(array: Any) -> str:
    return str(getattr(array, "dtype", "")).removeprefix("torch.")


def _library(tensor: Any) -> Any:
    """torch or cupy: the caller's own library, which allocates our results and names the current stream."""
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray")):
        if name in sys.modules and isinstance(tensor, getattr(sys.modules[name], kind)):
            return sys.modules[name]
    raise InputError(
        f"A GPU tensor must be torch's or CuPy's, not {type(tensor)}. Convert it by from_dlpack."
    )


def to_host(array: Any) -> NDArray[Any]:
    if not on_gpu(array):
        return np.asarray(array)
    return array.cpu().numpy() if _library(array).__name__ == "torch" else array.get()


def like(values: NDArray[Any], given: Any) -> Any:
    """Host values as a torch tensor, for a caller who passed one."""
    torch = sys.modules.get("torch")
    return torch.from_numpy(values) if torch and isinstance(given, torch.Tensor) else values


def stack(rows: Sequence[Any]) -> Any:
    """On the GPU if all rows are there."""
    if all(map(on_gpu, rows)):
        return _library(rows[0]).stack(rows)
    return np.stack([to_host(row) for row in rows])


@contextmanager
def _callers_stream(tensor: Any) -> Iterator[tuple[Any, int]]:
    """With the tensor's GPU current: the tensor, contiguous, and the stream that the caller works on."""
    library = _library(tensor)
    if library.__name__ == "torch":
        with library.cuda.device(tensor.device):
            yield tensor.contiguous(), library.cuda.current_stream().cuda_stream or _LEGACY_STREAM
    else:
        with tensor.device:
            yield library.ascontiguousarray(tensor), library.cuda.get_current_stream().ptr or _LEGACY_STREAM


def _borrow(tensor: Any) -> _native.Tensor:
    # -1 asks for no synchronisation. None is needed: our work goes on the stream that the producer would
    # have made us wait for, its current one.
    return _native.Tensor(tensor.__dlpack__(stream=-1))


@contextmanager
def settled(tensor: Any) -> Iterator[_native.Tensor]:
    """The tensor's memory, once the caller's stream has finished writing it."""
    with _callers_stream(tensor) as (contiguous, _):
        library = _library(tensor)
        current = (
            library.cuda.current_stream if library.__name__ == "torch" else library.cuda.get_current_stream
        )
        current().synchronize()
        yield _borrow(contiguous)


def _prove(mechanism: _native.Mechanism, on_device: _native.CudaMechanism) -> None:
    """Random crops under a random key must give the CPU's output, bit for bit."""
    crops = np.random.default_rng().integers(0, 256, (3, *CROP_SHAPE), np.uint8)
    crops[1] >>= 3  # with less contrast, fewer coefficients clip
    key = secrets.token_bytes(32)
    differing = np.count_nonzero(
        on_device.testing_protect(key, crops) != _native.testing_protect(mechanism, key, crops, 1)
    )
    if differing:
        raise DeviceError(
            f"The CUDA kernel failed its self-test: {differing:,} values differ from the CPU's. It will not "
            "serve. Use device='cpu', and report the output of `pyprivface doctor`."
        )


def _on_device(
    mechanism: _native.Mechanism, device: int, stream: int = _LEGACY_STREAM
) -> _native.CudaMechanism:
    if device not in _proven.get(mechanism, ()):
        require()
        with _proving:
            candidate = _native.CudaMechanism(mechanism, device, stream)
            _prove(mechanism, candidate)
            _proven.setdefault(mechanism, {}).setdefault(device, candidate)
    return _proven[mechanism][device]


def protect_host(mechanism: _native.Mechanism, crops: NDArray[np.uint8], device: int) -> NDArray[np.int8]:
    """Host crops to the GPU and the values back."""
    return _on_device(mechanism, device).protect_host(crops)


def protect_resident(mechanism: _native.Mechanism, crops: Any, shape: tuple[int, ...]) -> Any:
    """Queue the kernel on the caller's stream, and return a tensor of the caller's library."""
    if dtype_name(crops) != "uint8" or tuple(crops.shape[1:]) != CROP_SHAPE:
        raise InputError(
            f"Crops must be uint8 of shape (N, 112, 112, 3), not {crops.dtype} {tuple(crops.shape)}."
        )
    library = _library(crops)
    with _callers_stream(crops) as (contiguous, stream):
        on_device = _on_device(mechanism, gpu_of(crops), stream)
        place = {"device": crops.device} if library.__name__ == "torch" else {}
        values = library.empty((len(crops), *shape), dtype=library.int8, **place)
        on_device.protect(_borrow(contiguous), _borrow(values), stream)
    return values
