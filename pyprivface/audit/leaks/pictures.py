"""The rebuilt faces as one picture. It shows real people, so it never goes into a release."""

import io

import numpy as np
from PIL import Image, ImageDraw

from pyprivface.audit.leaks.channel import Crops

_FACES = 8
_CAPTION_WIDTH = 220


def contact_sheet(rows: dict[str, Crops]) -> bytes:
    """A PNG with one captioned row of the same faces for each attempt."""
    faces = np.vstack([np.hstack(list(crops[:_FACES])) for crops in rows.values()])
    sheet = Image.fromarray(np.pad(faces, ((0, 0), (_CAPTION_WIDTH, 0), (0, 0)), constant_values=255))
    for row, caption in enumerate(rows):
        ImageDraw.Draw(sheet).text((8, 112 * row + 48), caption, "black", font_size=14)
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()
