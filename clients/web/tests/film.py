"""film.py OUT [PHOTO...]: a 640x480 film for Chromium's fake camera, of these faces side by side."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

WIDTH, HEIGHT, FRAMES, ZOOM = 640, 480, 30, 2.5


def write_film(out, photos):
    """The faces sway by a few pixels, in a sensor's noise."""
    faces = [Image.open(photo).convert("L") for photo in photos]
    faces = [face.resize((int(ZOOM * face.width), int(ZOOM * face.height))) for face in faces]
    rng = np.random.default_rng(0)
    no_colour = bytes([128]) * (WIDTH * HEIGHT // 2)
    with Path(out).open("wb") as film:
        film.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F30:1 Ip A1:1 C420jpeg\n".encode())
        for angle in np.linspace(0, 2 * np.pi, FRAMES, endpoint=False):
            scene = Image.new("L", (WIDTH, HEIGHT), 50)
            for place, face in enumerate(faces):
                left = (place + 0.5) * WIDTH / len(faces) - face.width / 2 + 8 * np.sin(angle)
                scene.paste(face, (int(left), int((HEIGHT - face.height) / 2 + 4 * np.cos(angle))))
            video_range = 16 + np.asarray(scene) * (219 / 255) + rng.normal(0, 1.5, (HEIGHT, WIDTH))
            film.write(b"FRAME\n" + video_range.clip(0, 255).astype(np.uint8).tobytes() + no_colour)


if __name__ == "__main__":
    write_film(sys.argv[1], sys.argv[2:])
