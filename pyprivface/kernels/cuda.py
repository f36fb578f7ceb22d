"""The CUDA kernels, and tensors that live on a GPU."""

import secrets
import sys
import threading
from collections.abc import Sequence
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
    if hasattr(array, "is_cuda"):  # torch's, and quicker to ask
        return array.is_cuda
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA


def gpu_of(tensor: Any) -> int:
    return tensor.__dlpack_device__()[1]


def dtype_name(array: Any) -> str:
    return str(getattr(array, "dtype", "")).removeprefix("torch.")


class _Torch:
    """The caller's own library allocates our results and names the stream that the caller works on."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def borrow(self, tensor: Any) -> _native.Tensor:
        return _native.Tensor(self.module.utils.dlpack.to_dlpack(tensor.contiguous()))

    def empty(self, beside: Any, shape: tuple[int, ...]) -> Any:
        return beside.new_empty(shape, dtype=self.module.int8)

    def stream(self, gpu: int) -> int:
        return self.module.cuda.current_stream(gpu).cuda_stream

    def wait(self, gpu: int) -> None:
        self.module.cuda.current_stream(gpu).synchronize()

    def to_host(self, tensor: Any) -> NDArray[Any]:
        return tensor.cpu().numpy()


class _CuPy:
    """As `_Torch`."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def borrow(self, array: Any) -> _native.Tensor:
        with array.device:  # -1 asks for no synchronisation: our work goes on the caller's stream
            return _native.Tensor(self.module.ascontiguousarray(array).__dlpack__(stream=-1))

    def empty(self, beside: Any, shape: tuple[int, ...]) -> Any:
        with beside.device:
            return self.module.empty(shape, dtype=self.module.int8)

    def stream(self, gpu: int) -> int:
        return self.module.cuda.get_current_stream(gpu).ptr

    def wait(self, gpu: int) -> None:
        self.module.cuda.get_current_stream(gpu).synchronize()

    def to_host(self, array: Any) -> NDArray[Any]:
        return array.get()


def _library(tensor: Any) -> _Torch | _CuPy:
    if (torch := sys.modules.get("torch")) and isinstance(tensor, torch.Tensor):
        return _Torch(torch)
    if (cupy := sys.modules.get("cupy")) and isinstance(tensor, cupy.ndarray):
        return _CuPy(cupy)
    raise InputError(
        f"A GPU tensor must be torch's or CuPy's, not {type(tensor)}. Convert it by from_dlpack."
    )


def to_host(array: Any) -> NDArray[Any]:
    return _library(array).to_host(array) if on_gpu(array) else np.asarray(array)


def like(values: NDArray[Any], given: Any) -> Any:
    """Host values as a torch tensor, for a caller who passed one."""
    torch = sys.modules.get("torch")
    return torch.from_numpy(values) if torch and isinstance(given, torch.Tensor) else values


def stack(rows: Sequence[Any]) -> Any:
    """On the GPU if all rows are there."""
    if all(map(on_gpu, rows)):
        return _library(rows[0]).module.stack(rows)
    return np.stack([to_host(row) for row in rows])


def settled(tensor: Any) -> _native.Tensor:
    """Holds the tensor's memory, once the caller's stream has finished writing it."""
    library = _library(tensor)
    borrowed = library.borrow(tensor)
    library.wait(borrowed.device)
    return borrowed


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
    if proven := _proven.get(mechanism, {}).get(device):
        return proven
    require()
    with _proving:
        candidate = _native.CudaMechanism(mechanism, device, stream)
        _prove(mechanism, candidate)
        return _proven.setdefault(mechanism, {}).setdefault(device, candidate)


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
    borrowed = library.borrow(crops)
    stream = library.stream(borrowed.device) or _LEGACY_STREAM
    on_device = _on_device(mechanism, borrowed.device, stream)
    values = library.empty(crops, (crops.shape[0], *shape))
    on_device.protect(borrowed, library.borrow(values), stream)
    return values
