"""Chromium against Python, on the same photos and the manual's test vectors."""

import hashlib
import io
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from pyprivface import Capture, Encoder, Signature, testing
from pyprivface.errors import PoorPhotoError, SeveralFacesError

ORIENTATION = 0x0112


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def from_hex(text, dtype):
    return np.frombuffer(bytes.fromhex(text), dtype)


def in_a_room(*faces, size=(640, 480)):
    room = Image.new("RGB", size, (70, 90, 80))
    for place, face in enumerate(faces):
        room.paste(face, (size[0] - (place + 1) * 280, 100))
    return room


def sideways(face):
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    return saved(face.transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif, quality=92)


def cut_out(face):
    layer, opaque = face.convert("RGBA"), Image.new("L", face.size)
    ImageDraw.Draw(opaque).ellipse((0, 0, *face.size), fill=255)
    layer.putalpha(opaque)
    return saved(layer)


def hidden(face):
    layer = face.convert("RGBA")
    layer.putalpha(0)
    return saved(layer)


def masked(face):
    face = face.copy()
    ImageDraw.Draw(face).rectangle((30, 125, 154, 215), fill=(150, 190, 230))
    return saved(face)


USABLE = {
    "grey PNG": lambda face: saved(face.convert("L")),
    "JPEG": lambda face: saved(in_a_room(face), "JPEG", quality=90),
    "WebP": lambda face: saved(face, "WEBP", quality=90),
    "turned by EXIF": sideways,
    "tilted": lambda face: saved(in_a_room(face).rotate(25, Image.Resampling.BICUBIC)),
    "upside down": lambda face: saved(face.rotate(180)),
    "dim": lambda face: saved(face.point(lambda value: value // 4)),
    "cut out": cut_out,
    "across two tiles": lambda face: saved(in_a_room(face, size=(2230, 480))),
}
SPOILED = {
    "empty": lambda _: saved(in_a_room()),
    "hidden": hidden,
    "two": lambda face: saved(in_a_room(face, ImageOps.mirror(face))),
    "small": lambda face: saved(in_a_room(face.resize((26, 32)), size=(300, 160))),
    "dark": lambda face: saved(face.point(lambda value: value // 50)),
    "burnt": lambda face: saved(face.point(lambda value: min(255, 3 * value))),
    "blurred": lambda face: saved(face.filter(ImageFilter.GaussianBlur(7))),
    "masked": masked,
}


@pytest.fixture(scope="module")
def capture(release):
    return Capture(release)


@pytest.fixture(scope="module")
def faces(all_faces):
    """In colour, so that swapped channels show."""
    greys = [Image.open(all_faces / f"s{person}/1.png").resize((184, 224)) for person in (22, 30)]
    return [ImageOps.colorize(grey, (20, 5, 0), (255, 215, 180)) for grey in greys]


@pytest.fixture(scope="module")
def manual():
    """The names that the test vectors of docs/formats.md set. They assert what Python gives."""
    text = (Path(__file__).parents[2] / "docs/formats.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)), names)
    return SimpleNamespace(**names)


@pytest.mark.parametrize("kind", USABLE)
def test_crops_are_within_one_grey_level(kind, faces, capture, chromium):
    for photo in map(USABLE[kind], faces):
        expected, seen = capture.detector.choose(photo), chromium("look", photo, "only")
        assert np.abs(from_hex(seen["crop"], np.uint8) - expected.crop.ravel().astype(int)).max() <= 1
        assert seen["face"]["box"] == pytest.approx(expected.face.box._asdict(), abs=0.5)


@pytest.mark.parametrize("choice", ["largest", "central"])
def test_the_same_face_of_two_is_chosen(choice, faces, capture, chromium):
    photo = saved(in_a_room(faces[0].resize((138, 168)), faces[1]))
    crop = from_hex(chromium("look", photo, choice)["crop"], np.uint8)
    assert np.abs(crop - capture.crop(photo, choice).ravel().astype(int)).max() <= 1


@pytest.mark.parametrize("kind", SPOILED)
def test_a_photo_is_refused_for_the_same_reason(kind, faces, capture, chromium):
    photo = SPOILED[kind](faces[0])
    with pytest.raises((PoorPhotoError, SeveralFacesError)) as refusal:
        capture.protect(photo)
    assert chromium("refusal", photo) == getattr(refusal.value, "problem", "several_faces")


def test_a_signature_that_says_too_little_is_refused_on_the_device(release, people, chromium):
    crops = np.stack([np.zeros_like(people.crops[0]), people.crops[0]])
    assert release.thresholds.refused(Encoder(release).encode_crops(crops)).tolist() == [True, False]
    assert [chromium("saysTooLittle", crop.tobytes()) for crop in crops] == [True, False]


def test_the_noise_is_the_manuals_and_comes_from_the_browsers_entropy(manual, release, crops, chromium):
    def protect(profile, crops, *key):
        return from_hex(chromium("protect", profile.to_bytes(), crops.tobytes(), *key), np.int8)

    key = bytes(range(32))
    assert protect(manual.profile, manual.crop, key).tolist() == [-4, -2, -1, -1]
    assert (
        protect(release.profile, crops, key).tobytes()
        == testing.protect(release.profile, crops, key).tobytes()
    )
    assert (protect(release.profile, crops[0]) != protect(release.profile, crops[0])).any()


def test_the_encoder_gives_the_same_signature(release, people, chromium):
    values = release.profile.protect(people.crops[:2])
    expected = Encoder(release).encode_values(values).ravel()
    np.testing.assert_allclose(
        from_hex(chromium("encode", values.tobytes()), np.float32), expected, atol=1e-4
    )


def test_the_lock_gives_the_manuals_bits(manual, chromium):
    locked = bytes.fromhex(chromium("lock", manual.mine.secret, np.eye(512)[511].tolist()))
    assert hashlib.sha256(locked).hexdigest() == manual.digest


@pytest.mark.parametrize("locked", [False, True])
@pytest.mark.parametrize("count", [1, 2])
def test_envelopes_have_the_manuals_bytes(count, locked, manual, chromium):
    frames, public = manual.frames[:count], manual.key.public
    signature = Signature.pool(frames)
    expected = (manual.mine.lock(signature) if locked else signature).seal(public, b"hi")
    vectors, secret = [frame.vector.tolist() for frame in frames], manual.mine.secret if locked else None
    sealed = bytes.fromhex(chromium("seal", vectors, signature.fingerprint, bytes(public), b"hi", secret))
    assert manual.box.decrypt(sealed) == manual.box.decrypt(expected)
