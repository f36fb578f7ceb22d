"""Spoiled copies of crops, from which export learns how a poor photo shows in a signature."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.encoder import Encoder
from pyprivface.people import People
from pyprivface.profile import Profile
from pyprivface.progress import track
from pyprivface.thresholds.damage import MIN_PEOPLE, Spoiled

Crops = NDArray[np.uint8]
Rng = np.random.Generator
Spoil = Callable[[Crops], Any]  # of one crop; the result is clipped and rounded

GROUP = 12  # people whose photos are spoiled alike
STRENGTHS = (3, 28)  # of each way: the fewest and the most, by the size of the folder

SIZE = (112, 112)
ROWS, COLUMNS = np.mgrid[:112, :112, :1][:2]


def _between(mild: float, severe: float, strength: float) -> float:
    return mild * (severe / mild) ** strength


def _blurred(strength: float, rng: Rng) -> Spoil:
    return lambda crop: cv2.GaussianBlur(crop, (0, 0), _between(1.3, 6, strength))


def _shaken(strength: float, rng: Rng) -> Spoil:
    end = np.exp(1j * rng.uniform(0, np.pi)) * _between(3, 14, strength)
    x, y = round(end.real), round(end.imag)
    kernel = cv2.line(np.zeros((29, 29)), (14 - x, 14 - y), (14 + x, 14 + y), (1,))
    return lambda crop: cv2.filter2D(crop, -1, kernel / kernel.sum())


def _pixelated(strength: float, rng: Rng) -> Spoil:
    def spoil(crop: Crops) -> Any:
        blocks = round(112 / _between(3, 10, strength) + rng.uniform(-1, 1))  # no two grids are alike
        small = cv2.resize(crop, (blocks, blocks), interpolation=cv2.INTER_AREA)
        return cv2.resize(small, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)

    return spoil


def _grainy(strength: float, rng: Rng) -> Spoil:
    softness = rng.uniform(0.3, 1.5)  # a camera smooths its noise, and the face with it

    def spoil(crop: Crops) -> Any:
        noise = rng.normal(0, _between(20, 100, strength), crop.shape)
        return cv2.GaussianBlur(crop + noise, (0, 0), softness)

    return spoil


def _compressed(strength: float, rng: Rng) -> Spoil:
    options = [cv2.IMWRITE_JPEG_QUALITY, round(_between(10, 1, strength))]

    def spoil(crop: Crops) -> Any:
        shift = int(rng.integers(8))  # in a photo, the blocks lie anywhere on the face
        padded = np.pad(crop, ((shift, 0), (shift, 0), (0, 0)), "edge")
        decoded: Any = cv2.imdecode(cv2.imencode(".jpg", padded, options)[1], cv2.IMREAD_COLOR)
        return decoded[shift:, shift:]

    return spoil


def _burnt_out(strength: float, rng: Rng) -> Spoil:
    return lambda crop: crop * _between(1.6, 4, strength)


def _in_glare(strength: float, rng: Rng) -> Spoil:
    x, y = rng.uniform(25, 87), rng.uniform(35, 95)
    glow = 255 * np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / _between(12, 45, strength) ** 2)
    return lambda crop: crop + glow


def _behind(covered: NDArray[np.bool_], colour: Any, rng: Rng) -> Spoil:
    folds = cv2.resize(rng.normal(0, rng.uniform(0, 15), (12, 4)), SIZE)[..., None]
    return lambda crop: np.where(covered, colour + folds, crop)


def _oval(x: float, y: float, across: float, down: float) -> NDArray[np.bool_]:
    return np.hypot((COLUMNS - x) / across, (ROWS - y) / down) < 1


def _any_colour(rng: Rng) -> Any:
    return rng.uniform(0, 255) + rng.normal(0, 25, 3)


def _masked(strength: float, rng: Rng) -> Spoil:
    top, down = _between(84, 58, strength), rng.uniform(18, 36)
    return _behind(_oval(56, top + down, rng.uniform(32, 55), down), _any_colour(rng), rng)


def _in_dark_glasses(strength: float, rng: Rng) -> Spoil:
    across = _between(11, 22, strength)
    down = across * rng.uniform(0.5, 0.9)
    return _behind(_oval(38, 52, across, down) | _oval(74, 52, across, down), rng.uniform(0, 50), rng)


def _partly_covered(strength: float, rng: Rng) -> Spoil:
    """By something that comes in from one side."""
    angle = rng.uniform(0, 2 * np.pi)
    reach = (COLUMNS - 56) * np.cos(angle) + (ROWS - 68) * np.sin(angle)
    return _behind(reach > 24 - 28 * strength, _any_colour(rng), rng)


def _misaligned(strength: float, rng: Rng) -> Spoil:
    degrees = rng.choice([-1, 1]) * _between(15, 180, strength)
    matrix = cv2.getRotationMatrix2D((56, 64), degrees, rng.uniform(0.85, 1.15))
    return lambda crop: cv2.warpAffine(crop, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)


# Each gives a spoiler for a strength from 0 to 1.
WAYS = (
    _blurred,
    _shaken,
    _pixelated,
    _grainy,
    _compressed,
    _burnt_out,
    _in_glare,
    _masked,
    _in_dark_glasses,
    _partly_covered,
    _misaligned,
)


def _as_crops(pictures: Any) -> Crops:
    return np.clip(np.rint(pictures), 0, 255).astype(np.uint8)


def _faceless_packets(profile: Profile, count: int, rng: Rng) -> Iterator[NDArray[np.int8]]:
    """Batches of `count` packets that a client which checks nothing could send, each batch of one kind."""
    shape = (count, *profile.shape)
    yield profile.protect(_as_crops(np.ones((*SIZE, 3)) * rng.uniform(0, 255, (count, 1, 1, 3))))
    for cells, deviation in (2, 80), (6, 60), (20, 50), (112, 8), (112, 80):
        fields = [cv2.resize(rng.normal(128, deviation, (cells, cells, 3)), SIZE) for _ in range(count)]
        yield profile.protect(_as_crops(fields))
    for reach in 1, 3, 127:
        yield rng.integers(-reach, reach + 1, shape, np.int8)
    yield np.rint(rng.uniform(-0.5, 0.5, shape) * profile.span).astype(np.int8)


def spoiled_signatures(encoder: Encoder, people: People) -> tuple[list[Spoiled], list[NDArray[np.float32]]]:
    """Signatures of spoiled copies, in groups spoiled alike, and of each kind of faceless packet."""
    rng = np.random.default_rng(0)
    packets = _faceless_packets(encoder.release.profile, GROUP, rng)
    faceless = [encoder.encode_values(values) for values in packets]
    if len(people.names) < MIN_PEOPLE:
        return [], faceless
    size = min(GROUP, len(people.names))
    strengths = int(np.clip(len(people.crops) // (2 * size), *STRENGTHS))
    groups = []
    for way, step in track(list(product(range(len(WAYS)), range(strengths))), "Spoiling copies"):
        chosen = rng.choice(len(people.names), size, replace=False)
        rows = np.array([rng.choice(np.flatnonzero(people.labels == person)) for person in chosen])
        spoil = WAYS[way]((step + 0.5) / strengths, rng)
        crops = _native.level(_as_crops([spoil(crop) for crop in people.crops[rows]]))
        groups.append(Spoiled(way, rows, encoder.encode_crops(crops)))
    return groups, faceless
