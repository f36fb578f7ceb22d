"""A camera's frame, read where it lies. csrc/capture/frame.h checks it, as it does for C."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.errors import InputError, UnreadablePhotoError

Format = Literal["rgb", "bgr", "rgba", "bgra", "nv21", "nv12", "i420"]
Plane = bytes | bytearray | memoryview | NDArray[np.uint8]


class Frame:
    """Raw pixels, which go wherever a photo does. They are not copied, so leave them alone during a call.

    `planes` is one buffer, or a list: luma and chroma for 'nv21' and 'nv12', and Y, U and V for 'i420'.
    `strides` are the bytes from one row to the next in each; by default rows have no padding, or are an
    array's. `chroma_step` is Android's pixel stride of U and V. YUV is full range and BT.601 by default.
    """

    def __init__(
        self,
        format: Format,
        width: int,
        height: int,
        planes: Plane | Sequence[Plane],
        *,
        strides: int | Sequence[int] | None = None,
        chroma_step: int = 1,
        video_range: bool = False,
        bt709: bool = False,
    ) -> None:
        formats = _native.PixelFormat.__members__
        if not isinstance(format, str) or format.lower() not in formats:
            raise UnreadablePhotoError(f"The format is {format!r:.40}. Use one of {', '.join(formats)}.")
        self.format, self.width, self.height = format.lower(), width, height
        self._pixel_bytes = _native.pixel_bytes(formats[self.format])
        given = planes if isinstance(planes, list | tuple) else [planes]
        self._planes = [_as_array(plane, may_copy=strides is None) for plane in given]
        self._colours = chroma_step, bool(video_range), bool(bt709)
        if self._planes and self._planes[0].shape[2:] not in ((), (self._pixel_bytes,)):
            raise UnreadablePhotoError(
                f"An array of shape {self._planes[0].shape} is not {self.format}. Name its own format."
            )
        try:
            self._strides = self._plain_strides() if strides is None else np.ravel(strides).tolist()
            self.native()
        except InputError as error:
            raise UnreadablePhotoError(str(error)) from None
        except TypeError, ValueError:
            raise UnreadablePhotoError("Give a frame's sizes and strides as whole numbers.") from None

    def __repr__(self) -> str:
        return f"<Frame {self.format} {self.width}x{self.height}>"

    def native(self) -> _native.Frame:
        format = _native.PixelFormat.__members__[self.format]
        return _native.Frame(format, self.width, self.height, self._planes, self._strides, *self._colours)

    def _plain_strides(self) -> list[int]:
        first = self.width * self._pixel_bytes
        chroma = (self.width + 1) // 2 * (self._colours[0] if self.format == "i420" else 2)
        return [
            plane[:1].size if plane.ndim > 1 else chroma if index else first
            for index, plane in enumerate(self._planes)
        ]


def _as_array(plane: Any, *, may_copy: bool) -> NDArray[np.uint8]:
    try:
        array = plane if isinstance(plane, np.ndarray) else np.asarray(memoryview(plane))
    except TypeError:
        raise UnreadablePhotoError(
            f"A plane is bytes or a uint8 array, not {type(plane).__name__}."
        ) from None
    if array.dtype != np.uint8:
        raise UnreadablePhotoError(f"This plane is {array.dtype}. Pass bytes or a uint8 array.")
    if not (may_copy or array.flags.c_contiguous):
        raise UnreadablePhotoError("A sliced array has strides of its own. Pass it without `strides`.")
    return np.ascontiguousarray(array)
