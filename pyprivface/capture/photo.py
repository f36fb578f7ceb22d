"""From a photo in any form to upright RGB pixels. Nothing else of the file goes further."""

import io
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from pyprivface import _native
from pyprivface.capture import depth
from pyprivface.capture.frame import Frame
from pyprivface.errors import UnreadablePhotoError

Photo = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[np.uint8] | Frame

FORMATS = ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP"]  # no other parser ever sees a file

with suppress(ImportError):  # the 'heic' extra
    import pillow_heif

    pillow_heif.register_heif_opener()
    FORMATS.append("HEIF")

logging.getLogger("PIL.TiffImagePlugin").setLevel(logging.INFO)  # its debug lines quote EXIF and GPS tags

MAX_PIXELS = 178_956_970  # where Pillow refuses too
MAX_SIDE = 1 << 20
MAX_STREAM_BYTES = 1 << 30
MAX_SHOWN_PATH = 300  # a longer text is more likely the photo itself
BACKDROP = (128, 128, 128)  # behind transparent pixels

_ORIENTATION = 0x0112
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Pixels:
    """A photo's pixels, decoded no finer than has been asked for.

    A JPEG decodes faster at a half, a quarter or an eighth of its size. `frame` is `reduction` times smaller
    than the upright photo, which is `width` by `height`.
    """

    def __init__(self, source: Any, name: str, bgr: bool, side: int, coarsest: int) -> None:
        self._source, self._name = source, name
        self.reduction = 1
        self._rgb: NDArray[np.uint8] | None = None
        if isinstance(source, Frame):
            _check_size(source.width, source.height)
            self.frame, self.width, self.height = source.native(), source.width, source.height
        elif isinstance(source, np.ndarray):
            self._hold(_from_array(source), bgr)
        else:
            self._decode(side, coarsest)

    def rgb(self) -> NDArray[np.uint8]:
        return self.frame.rgb() if self._rgb is None else self._rgb

    def _hold(self, array: NDArray[np.uint8], bgr: bool) -> None:
        self.height, self.width = array.shape[:2]
        self._rgb = None if bgr else array
        order = _native.PixelFormat.bgr if bgr else _native.PixelFormat.rgb
        self.frame = _native.Frame(order, self.width, self.height, [array], [3 * self.width], 0, False, False)

    def require(self, reduction: float) -> None:
        """Decode again if `frame` is coarser than this."""
        if self.reduction > max(reduction, 1):
            self._decode(int(max(self.width, self.height) / max(reduction, 1)))

    def _decode(self, side: int, coarsest: int = 8) -> None:
        """At the smallest size whose longer side is still `side` or more, but reduced at most so often."""
        with _explained(self._name):
            image = self._source.copy() if isinstance(self._source, Image.Image) else _open(self._source)
            width, height = image.size
            _check_size(width, height)
            if (factor := min(max(width, height) // side, coarsest)) > 1:
                image.draft(None, (max(1, width // factor), max(1, height // factor)))
            self.reduction = round(max(width, height) / max(image.size))
            image = depth.to_eight_bits(image, self._source)
            turn = _turn_upright(image)
            image = _opaque_rgb(image)
            self._hold(np.asarray(image if turn is None else image.transpose(turn)), bgr=False)
        if self.reduction > 1:
            sideways = self.height != image.height
            self.width, self.height = (height, width) if sideways else (width, height)


@contextmanager
def open_photo(
    photo: Photo, *, bgr: bool = False, side: int = MAX_SIDE, coarsest: int = 8
) -> Iterator[Pixels]:
    """`bgr` says that an array comes from OpenCV. `side` and `coarsest` bound the first decoding."""
    name, source = "The photo", photo
    with ExitStack() as stack:
        if isinstance(photo, str | os.PathLike):
            name = _path_name(photo)
            with _explained(name):
                source = _seekable(stack.enter_context(open(photo, "rb")))  # noqa: PTH123
        elif isinstance(photo, bytes | bytearray | memoryview):
            source = io.BytesIO(bytes(photo))
        elif hasattr(photo, "read"):
            with _explained(name):
                source = _seekable(photo)
        elif not isinstance(photo, np.ndarray | Image.Image | Frame):
            raise UnreadablePhotoError(
                "A photo is a path, bytes, an open file, a PIL image, a Frame or an RGB uint8 array, not "
                f"{type(photo).__name__}."
            )
        yield Pixels(source, name, bgr, side, coarsest)


def decode(photo: Photo, *, bgr: bool = False) -> NDArray[np.uint8]:
    """-> (height, width, 3) RGB."""
    with open_photo(photo, bgr=bgr) as pixels:
        return pixels.rgb()


def _path_name(path: str | os.PathLike[str]) -> str:
    name = os.fsdecode(path)
    if len(name) <= MAX_SHOWN_PATH and not name.lstrip().startswith("data:"):
        return name
    if os.path.exists(name):  # noqa: PTH110, as Path.exists raises for a long name
        return "..." + name[-MAX_SHOWN_PATH:]
    raise UnreadablePhotoError(
        "This text is not a file's path. If it is a data URL or base64, decode it and pass the bytes."
    )


def _seekable(file: Any) -> IO[bytes]:
    if isinstance(file.read(0), str):
        raise UnreadablePhotoError("This file is open as text. Open it with mode 'rb'.")
    if hasattr(file, "seekable") and file.seekable():
        return file
    copy = io.BytesIO()
    while part := file.read(1 << 20):
        copy.write(part)
        if copy.tell() > MAX_STREAM_BYTES:
            raise UnreadablePhotoError("This stream holds over 1 GiB. Scale the photo down first.")
    return copy


def _open(file: IO[bytes]) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if (size := depth.tiff_size(file)) is None:
            raise
    _check_size(*size)
    return depth.read_deep(file)  # a TIFF of floats in colour, which Pillow has no mode for


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Decoders fail with every kind of exception, whose texts may quote the file."""
    try:
        yield
    except UnreadablePhotoError:
        raise
    except Image.DecompressionBombError:
        raise UnreadablePhotoError(f"{name} has over 178 megapixels. Scale it down first.") from None
    except UnidentifiedImageError:
        raise UnreadablePhotoError(
            f"{name} is empty or not an image. Use JPEG, PNG, WebP, AVIF, TIFF, BMP or, with the 'heic' "
            "extra, HEIC."
        ) from None
    except Exception as error:
        cause = getattr(error, "strerror", None) or "it is damaged, cut short or closed"
        raise UnreadablePhotoError(f"{name} cannot be read: {cause}. Check it, or copy it again.") from None


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise UnreadablePhotoError(
            f"The photo is {width:,} by {height:,} pixels. It must have from one pixel to 178 megapixels, "
            f"and no side over {MAX_SIDE:,}."
        )


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    image.load()  # which turns a TIFF, and takes its tag away
    with suppress(Exception):  # damaged metadata spoils no pixels, and the search turns a face upright anyway
        return _UPRIGHT.get(image.getexif().get(_ORIENTATION, 1))
    return None


def _opaque_rgb(image: Image.Image) -> Image.Image:
    """What a viewer would show: what is transparent must not be captured."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    layer, backdrop = image.convert("RGBA"), Image.new("RGB", image.size, BACKDROP)
    backdrop.paste(layer, mask=layer)
    return backdrop


def _from_array(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype != np.uint8:
        raise UnreadablePhotoError(
            f"This array is {array.dtype}, and a photo is uint8. Scale it to 0-255 and use astype(np.uint8)."
        )
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4):
        raise UnreadablePhotoError(f"This array has the shape {array.shape}. A photo is (height, width, 3).")
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.shape[2] == 4:
        return np.asarray(_opaque_rgb(Image.fromarray(pixels)))
    return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels)
