"""The ways in which bench/doorway.py spoils a 250x250 LFW photo, each at several strengths, mildest first."""

import cv2
import numpy as np

SIDE = 250
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE, :1][:2].astype(np.float32)


def scaled(photo, factor, back):
    small = cv2.resize(photo, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (SIDE, SIDE), interpolation=back)


def turned(photo, degrees):
    return cv2.warpAffine(photo, cv2.getRotationMatrix2D((124.5, 124.5), degrees, 1), (SIDE, SIDE))


def shaken(photo, length):
    kernel = cv2.line(np.zeros((length, length)), (0, length // 3), (length - 1, 2 * length // 3), 1)
    return cv2.filter2D(photo, -1, kernel / kernel.sum())


def grainy(photo, deviation):
    return photo + np.random.default_rng(int(photo.sum())).normal(0, deviation, photo.shape)


def compressed(photo, quality):
    return cv2.imdecode(cv2.imencode(".jpg", photo, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def masked(photo, height):
    return cv2.ellipse(photo.copy(), (125, 186 - height), (44, height), 0, 0, 360, (170, 200, 230), -1)


def in_dark_glasses(photo, radius):
    photo = photo.copy()
    for eye in (104, 146):
        cv2.ellipse(photo, (eye, 114), (radius, 3 * radius // 4), 0, 0, 360, (15, 15, 20), -1)
    return photo


def against_the_light(photo, share):
    head = 1 / (1 + np.exp(20 * (np.hypot((COLUMNS - 125) / 62, (ROWS - 120) / 90) - 1)))
    return head * share * photo + (1 - head) * (photo / 2 + 128)


def half_covered(photo, edge):
    return cv2.rectangle(photo.copy(), (60, 90), (edge, SIDE), (190, 140, 115), -1)


def rippled(photo, depth):
    across, down = COLUMNS + depth * np.sin(ROWS / 5), ROWS + depth * np.sin(COLUMNS / 6)
    return cv2.remap(photo, across, down, cv2.INTER_LINEAR)


def squashed(photo, share):
    return cv2.resize(photo, None, fx=share, fy=1, interpolation=cv2.INTER_AREA)


# The constants of capture and export were chosen with these, on other people than LFW's test ones.
TUNED = {
    "dim": (lambda photo, share: photo * share, (0.25, 0.1, 0.04)),
    "hazy": (lambda photo, share: photo * share + 200 * (1 - share), (0.5, 0.3, 0.1)),
    "burnt out": (lambda photo, gain: photo * float(gain), (1.7, 2.5, 4)),
    "against the light": (against_the_light, (0.4, 0.2, 0.08)),
    "blurred": (lambda photo, sigma: cv2.GaussianBlur(photo, (0, 0), sigma), (2, 3, 4, 6)),
    "shaken": (shaken, (9, 15, 25)),
    "coarse": (lambda photo, factor: scaled(photo, factor, cv2.INTER_LINEAR), (4, 6, 10)),
    "pixelated": (lambda photo, factor: scaled(photo, factor, cv2.INTER_NEAREST), (4, 6, 10)),
    "grainy": (grainy, (15, 30, 60)),
    "compressed": (compressed, (10, 5, 2)),
    "masked": (masked, (20, 27, 34)),
    "dark glasses": (in_dark_glasses, (14, 19, 24)),
    "glare": (
        lambda photo, radius: photo + 255 * np.exp(-((COLUMNS - 140) ** 2 + (ROWS - 115) ** 2) / radius**2),
        (15, 30, 50),
    ),
    "half covered": (half_covered, (100, 115, 130)),
    "leaning": (turned, (15, 27, 45, 135)),
    "on its side": (turned, (90, 180, 270)),
}

# No constant was chosen with these.
HELD_OUT = {
    "banded": (lambda photo, depth: photo * (1 + depth * np.sin(ROWS / 3.5)), (0.15, 0.3, 0.6)),
    "ghosted": (lambda photo, shift: photo / 2 + np.roll(photo, (shift // 2, shift), (0, 1)) / 2, (5, 9, 16)),
    "posterised": (lambda photo, step: photo // step * step + step // 2, (32, 64, 128)),
    "coloured light": (lambda photo, share: photo * np.array([share**2, share, 1]), (0.7, 0.4, 0.15)),
    "squashed": (squashed, (0.8, 0.65, 0.5)),
    "behind wet glass": (rippled, (1.5, 3, 5)),
    "behind a grille": (lambda photo, bar: photo * (bar <= COLUMNS % 24) * (bar <= ROWS % 24), (1, 2, 4)),
    "oversharpened": (
        lambda photo, gain: photo + gain * (photo - cv2.GaussianBlur(photo * 1.0, (0, 0), 3)),
        (2, 5, 12),
    ),
}


def spoil(photo, way, strength):
    spoiled = (TUNED | HELD_OUT)[way][0](photo, strength)
    return np.clip(np.rint(spoiled), 0, 255).astype(np.uint8)
