"""Photos of more than eight bits a channel.

Cameras store 10, 12 or 14 bits in 16, and floats run to 1 or to 255, so the range in use is read from the
pixels. Pillow keeps only the high byte of deep colour, and so OpenCV decodes those PNG and TIFF files.
"""

import math
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin

_BITS_PER_SAMPLE, _WIDTH, _HEIGHT = 258, 256, 257


def to_eight_bits(image: Image.Image, file: Any) -> Image.Image:
    """`file` is what `image` was opened from, if it has not been loaded."""
    if image.mode.startswith(("I", "F")):
        narrow = Image.fromarray(_narrowed(np.asarray(image)))
    elif _has_deep_colour(image):
        narrow = read_deep(file)
    else:
        return image
    if "exif" in image.info:
        narrow.info["exif"] = image.info["exif"]
    return narrow


def tiff_size(file: IO[bytes]) -> tuple[int, int] | None:
    """The width and height of a TIFF of deep samples, from its tags alone."""
    file.seek(0)
    header = file.read(8)
    if header[:4] not in (b"II*\0", b"MM\0*") or len(header) < 8:
        return None
    tags = TiffImagePlugin.ImageFileDirectory_v2(header)
    file.seek(tags.next or 0)
    tags.load(file)
    return (tags[_WIDTH], tags[_HEIGHT]) if _is_deep(tags) else None


def read_deep(file: IO[bytes]) -> Image.Image:
    import cv2

    file.seek(0)
    wide = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if wide is None:
        raise ValueError
    if wide.ndim == 2:
        return Image.fromarray(_narrowed(wide))
    image = Image.fromarray(_narrowed(wide[..., 2::-1]))
    if wide.shape[2] == 4:
        image.putalpha(Image.fromarray(_narrowed(wide[..., 3])))
    return image


def _is_deep(tags: Any) -> bool:
    return max(tags.get(_BITS_PER_SAMPLE, (1,))) > 8


def _has_deep_colour(image: Any) -> bool:
    if image.format == "PNG":
        return ";16" in image.tile[0].args
    return image.format == "TIFF" and image.mode in ("RGB", "RGBA") and _is_deep(image.tag_v2)


def _narrowed(wide: NDArray[Any]) -> NDArray[np.uint8]:
    """White is the next power of two above the values, a few hot pixels aside."""
    values = np.nan_to_num(wide.astype(np.float32), copy=False, posinf=0, neginf=0)
    np.clip(values, -1e30, 1e30, out=values)
    low, high = np.quantile(values[::4, ::4], [0.001, 0.999])
    values -= min(low, 0)
    peak = float(values.max())
    if high > low:
        peak = min(peak, 2 * float(high - min(low, 0)))
    white = 2.0 ** math.ceil(math.log2(max(peak, 1e-30)))
    values *= 256 / white
    return np.clip(values, 0, 255, out=values).astype(np.uint8)
