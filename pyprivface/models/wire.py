"""What a client must do to an ONNX file, without the onnx package, which clients lack: csrc/core/onnx.h."""

from pyprivface import _native
from pyprivface._native import without_shapes

__all__ = ["require_self_contained", "without_shapes"]


def require_self_contained(model: bytes, name: str) -> None:
    _native.require_self_contained(model, name.encode(errors="replace"))  # a path need not be UTF-8
