"""A drawing of a face, so that a benchmark needs no data and shows nobody."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

SIDE = 250
OVERSAMPLING = 4
HEAD = 65, 65, 185, 185  # about what a crop holds

# Ellipses from the back to the front: centre, radii and colour. Those off the centre line are mirrored.
SHAPES = [
    (0, 255, 100, 60, (50, 60, 95)),  # shoulders
    (0, 185, 28, 35, (180, 130, 105)),  # neck
    (0, 95, 57, 55, (55, 38, 28)),  # hair
    (49, 122, 7, 15, (195, 140, 115)),  # ears
    (0, 124, 48, 66, (200, 150, 122)),  # head
    (0, 120, 41, 58, (218, 168, 140)),
    (21, 112, 15, 9, (180, 128, 105)),  # eyes
    (22, 101, 14, 3, (70, 48, 35)),
    (21, 112, 11, 5, (70, 48, 40)),
    (21, 113, 10, 4, (235, 230, 225)),
    (21, 113, 5, 4, (45, 32, 25)),
    (0, 138, 11, 6, (180, 122, 100)),  # nose
    (0, 126, 5, 14, (232, 185, 158)),
    (6, 141, 3, 2, (90, 50, 42)),
    (0, 159, 18, 6, (175, 95, 90)),  # mouth
    (0, 158, 18, 1, (80, 35, 35)),
]


def _drawing() -> Image.Image:
    image = Image.new("RGB", (OVERSAMPLING * SIDE,) * 2, (140, 150, 160))
    pen = ImageDraw.Draw(image)
    for offset, y, across, down, colour in SHAPES:
        for x in (SIDE // 2 - offset, SIDE // 2 + offset):
            pen.ellipse(
                [OVERSAMPLING * edge for edge in (x - across, y - down, x + across, y + down)], colour
            )
    return image.reduce(OVERSAMPLING).filter(ImageFilter.GaussianBlur(0.6))


def _with_grain(image: Image.Image, count: int, channels: int = 1) -> NDArray[np.uint8]:
    """A sensor's grain, on which a JPEG's cost depends. The kernel's depends on no pixel."""
    grain = np.random.default_rng(0).integers(-4, 5, (count, image.height, image.width, channels), np.int16)
    return np.clip(np.asarray(image) + grain, 0, 255).astype(np.uint8)


def drawn_crops(count: int, *, colours_vary: bool = False) -> NDArray[np.uint8]:
    """(count, 112, 112, 3), all different."""
    return _with_grain(_drawing().resize((112, 112), box=HEAD), count, 3 if colours_vary else 1)


def drawn_photo() -> bytes:
    """A 250x250 JPEG."""
    buffer = io.BytesIO()
    Image.fromarray(_with_grain(_drawing(), 1)[0]).save(buffer, "JPEG", quality=92)
    return buffer.getvalue()
