"""Files of every depth and damage are read, or refused with a PhotoError that does not quote them."""

import base64
import io
import logging
import os
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import EpsImagePlugin, Image

from pyprivface import Capture, Key, samples
from pyprivface.capture import Detector
from pyprivface.capture.photo import decode
from pyprivface.errors import NoFaceError, PhotoError, UnreadablePhotoError

PIXELS = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)


def saved(pixels, kind, **options):
    Image.fromarray(pixels).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def finder():
    return Detector(samples.detector())


@pytest.fixture(scope="module")
def face(all_faces):
    return decode(all_faces / "s1" / "1.png")


@pytest.mark.parametrize("colours", [1, 3, 4])
@pytest.mark.parametrize(
    ("suffix", "dtype", "scale"),
    [
        *[(suffix, np.uint16, scale) for suffix in (".png", ".tiff") for scale in (1, 4, 16, 257)],
        *[(".tiff", np.float32, scale) for scale in (1 / 255, 1)],
    ],
)
def test_deep_samples_are_read_at_the_range_that_they_use(colours, suffix, dtype, scale):
    deep = np.dstack([PIXELS[..., ::-1], np.full((24, 32), 255)])[..., :colours].astype(dtype) * dtype(scale)
    data = cv2.imencode(suffix, deep, [cv2.IMWRITE_TIFF_COMPRESSION, 1] * (suffix == ".tiff"))[1].tobytes()
    assert abs(decode(data).astype(int) - (PIXELS if colours > 1 else PIXELS[..., 2:])).max() <= 1


def test_what_is_transparent_is_not_captured(finder, face):
    hidden = np.dstack([face, np.zeros(face.shape[:2], np.uint8)])
    palette = Image.fromarray(face).quantize(16)
    palette.save(keyed := io.BytesIO(), "PNG", transparency=bytes(16))
    for photo in hidden, saved(hidden, "PNG"), saved(hidden, "WEBP", exact=True, lossless=True), keyed:
        with pytest.raises(NoFaceError):
            finder.crop(photo)


def test_an_odd_exif_tag_spoils_nothing_and_is_not_logged(face, caplog):
    tags = struct.pack("<HHHII", 2, 274, 3, 1, 6) + struct.pack("<HHI4sI", 282, 2, 3, b"72\0\0", 0)
    data = saved(np.rot90(face).copy(), "JPEG", quality=95, exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    with caplog.at_level(logging.DEBUG):
        assert abs(decode(data).astype(int) - face).mean() < 3
    assert not caplog.records


@pytest.mark.parametrize("kind", ["EPS", "GIF", "PPM", "TGA", "ICO", "JPEG2000"])
def test_only_the_documented_formats_are_parsed(kind, monkeypatch):
    data = saved(PIXELS, kind)
    monkeypatch.setattr(EpsImagePlugin.EpsImageFile, "_open", lambda _: pytest.fail("the EPS parser ran"))
    with pytest.raises(UnreadablePhotoError, match="not an image"):
        decode(data)


def test_open_files_streams_and_buffers_are_photos(tmp_path):
    data = saved(PIXELS, "PNG")
    (path := tmp_path / "photo").write_bytes(data)
    (written := io.BytesIO()).write(data)
    reading, writing = os.pipe()
    os.write(writing, data)
    os.close(writing)
    with path.open("rb") as file, os.fdopen(reading, "rb") as pipe:
        for photo in file, file, written, pipe:
            np.testing.assert_array_equal(decode(photo), PIXELS)
    with path.open() as text, pytest.raises(UnreadablePhotoError, match="'rb'"):
        decode(text)
    with pytest.raises(UnreadablePhotoError, match="closed"):
        decode(file)


@pytest.mark.parametrize("prefix", ["data:image/png;base64,", ""])
def test_an_error_does_not_hold_the_photo(prefix, cli, release, tmp_path):
    text = prefix + base64.b64encode(saved(PIXELS, "PNG")).decode()
    with pytest.raises(UnreadablePhotoError, match="pass the bytes") as refused:
        decode(text)
    assert len(str(refused.value)) < 200
    Key.generate().public.save(tmp_path / "public")
    for verb in "protect", "encode":
        result = cli(verb, text, "--release", release.path, "--key", tmp_path / "public")
        assert result.code == 2 and len(result.out + result.err) < 400


@pytest.mark.parametrize("shape", [(30, 33_000), (33_000, 30), (3000, 33_000)])
def test_a_very_long_photo_is_searched_like_any_other(finder, face, shape):
    strip = np.zeros((*shape, 3), np.uint8)
    if shape[0] == 3000:
        strip[1000:2120, 32_000:32_920] = cv2.resize(face, None, fx=10, fy=10)
        assert finder.choose(strip, "largest").face.box.x > 32_000
    else:
        assert finder.find_all(strip) == []


SMALL_FILES = [
    *(saved(PIXELS, kind, exif=Image.Exif().tobytes()) for kind in ("JPEG", "PNG", "WEBP", "AVIF", "HEIF")),
    *(saved(PIXELS, kind) for kind in ("TIFF", "BMP")),
    saved(PIXELS[..., 0].astype(np.float32), "TIFF"),
    *(cv2.imencode(suffix, PIXELS.astype(np.uint16) * 16)[1].tobytes() for suffix in (".png", ".tiff")),
]


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=600)
@given(
    st.sampled_from(SMALL_FILES), st.lists(st.tuples(st.integers(-200, 400), st.integers(0, 255)), max_size=3)
)
def test_a_damaged_file_raises_nothing_but_a_photo_error(finder, data, changes):
    damaged = bytearray(data)
    for place, value in changes:
        damaged[place % len(damaged)] = value
    with pytest.MonkeyPatch.context() as patch, pytest.raises(PhotoError):
        patch.setattr(Image, "MAX_IMAGE_PIXELS", 100_000)  # a damaged size must not make the test slow
        finder.crop(damaged)


def test_a_fault_of_ours_is_not_reported_as_a_stranger(cli, release, tmp_path, monkeypatch):
    monkeypatch.setattr(Capture, "__init__", lambda *_: 1 / 0)
    result = cli("protect", tmp_path, "--release", release.path, "--key", tmp_path / "public")
    assert result.code == 2 and "ZeroDivisionError" in result.err
