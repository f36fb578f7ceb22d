"""From a photo in any form to upright RGB pixels. Nothing else of the file goes further."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from pyprivface.errors import UnreadablePhotoError

with suppress(ImportError):  # the 'heic' extra
    import pillow_heif

    pillow_heif.register_heif_opener()

Photo = str | os.PathLike[str] | bytes | Image.Image | NDArray[np.uint8]

MAX_PIXELS = 178_956_970  # where Pillow refuses too


@contextmanager
def _opened(photo: Any) -> Iterator[Image.Image]:
    in_memory = isinstance(photo, bytes | bytearray | memoryview)
    name = os.fspath(photo) if isinstance(photo, str | os.PathLike) else "The photo"
    try:
        if isinstance(photo, Image.Image):
            yield photo.copy()
        elif in_memory or isinstance(photo, str | os.PathLike):
            with Image.open(io.BytesIO(photo) if in_memory else photo) as image:
                yield image
        else:
            raise UnreadablePhotoError(
                f"A photo is a path, bytes, a PIL image or an RGB uint8 array, not {type(photo).__name__}."
            )
    except Image.DecompressionBombError:
        raise UnreadablePhotoError(f"{name} has over 178 megapixels. Scale it down first.") from None
    except UnidentifiedImageError:
        raise UnreadablePhotoError(
            f"{name} is empty or not an image. Use JPEG, PNG, WebP, AVIF, TIFF, BMP or, with the 'heic' "
            "extra, HEIC."
        ) from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # as Pillow's plugins fail
        cause = getattr(error, "strerror", None) or error
        raise UnreadablePhotoError(f"{name} cannot be read: {cause}. Check it, or copy it again.") from None


def _from_array(array: NDArray[Any], bgr: bool) -> NDArray[np.uint8]:
    if array.dtype != np.uint8:
        raise UnreadablePhotoError(
            f"This array is {array.dtype}, and a photo is uint8. Scale it to 0-255 and use astype(np.uint8)."
        )
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not 0 < pixels[..., 0].size <= MAX_PIXELS:
        raise UnreadablePhotoError(
            f"This array has the shape {array.shape}. A photo is (height, width, 3), of at most 178 "
            "megapixels."
        )
    if pixels.shape[2] == 1:
        return pixels.repeat(3, axis=2)
    return np.ascontiguousarray(pixels[..., 2::-1] if bgr else pixels[..., :3])


def decode(photo: Photo, *, bgr: bool = False) -> NDArray[np.uint8]:
    """-> (height, width, 3) RGB. `bgr` says that an array comes from OpenCV."""
    return decode_reduced(photo, MAX_PIXELS, bgr=bgr)[0]


def decode_reduced(photo: Photo, side: int, *, bgr: bool = False) -> tuple[NDArray[np.uint8], bool]:
    """-> pixels, and whether they were reduced. A JPEG decodes faster at a half, a quarter or an eighth of
    its size, and is decoded at the smallest of those whose longer side is still `side` or more."""
    if isinstance(photo, np.ndarray):
        return _from_array(photo, bgr), False
    with _opened(photo) as image:
        longer = max(image.size)
        if reduction := longer // side:
            image.draft(None, (max(1, image.width // reduction), max(1, image.height // reduction)))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow's conversion would clip to white
            wide = np.asarray(image)
            pixels = (wide >> max(int(wide.max()).bit_length() - 8, 0)).astype(np.uint8)
        else:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
        return _from_array(pixels, False), max(image.size) < longer
