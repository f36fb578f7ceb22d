"""Photos as people really have them give the same identity as the clean one."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from pyprivface import Capture, Encoder, Gallery, Key, samples
from pyprivface.capture.photo import decode
from pyprivface.errors import NoFaceError, SeveralFacesError, SmallFaceError, UnreadablePhotoError
from pyprivface.models.backbone import load_backbone
from pyprivface.models.graph import face_matcher

# The turn that each EXIF orientation undoes.
STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def portrait(folder, person="s1"):
    """In skin tones, so that a swap of channels shows."""
    grey = np.asarray(Image.open(folder / person / "1.png").resize((276, 336), Image.Resampling.BICUBIC))
    return Image.fromarray((grey[..., None] * [1, 0.85, 0.7]).astype(np.uint8))


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def turned(image, orientation, kind="JPEG"):
    (exif := Image.Exif())[0x0112] = orientation
    return saved(
        image.transpose(STORED[orientation]) if orientation > 1 else image, kind, exif=exif.tobytes()
    )


def scene(size, *placed):
    canvas = Image.new("RGB", size, (60, 55, 50))
    for image, corner in placed:
        canvas.paste(image, corner)
    return canvas


FORMS = {
    **{f"orientation {n}": lambda image, n=n: turned(image, n) for n in range(1, 9)},
    **{
        f"turned {kind}": lambda image, kind=kind: turned(image, 6, kind)
        for kind in ("PNG", "WEBP", "TIFF", "AVIF", "HEIF")
    },
    **{
        f"mode {mode}": lambda image, mode=mode: saved(image.convert(mode), "PNG")
        for mode in ("L", "LA", "P", "RGBA")
    },
    "16-bit grey": lambda image: saved(
        Image.fromarray(np.asarray(image.convert("L")) * np.uint16(257)), "PNG"
    ),
    "CMYK": lambda image: saved(image.convert("CMYK"), "JPEG"),
    "progressive": lambda image: saved(image, "JPEG", progressive=True),
    "BMP": lambda image: saved(image, "BMP"),
    "50 megapixels": lambda image: turned(scene((6144, 8192), (image.resize((2760, 3360)), (1500, 2000))), 6),
    "small in 12 megapixels": lambda image: saved(scene((4000, 3000), (image, (900, 700))), "JPEG"),
    "close-up": lambda image: saved(image.crop((25, 85, 255, 320)).resize((1400, 1430)), "JPEG"),
    "at the edge": lambda image: saved(scene((640, 480), (image, (-40, 165))), "PNG"),
}


@pytest.fixture(scope="module")
def clean(all_faces):
    return portrait(all_faces)


@pytest.fixture(scope="module")
def capture(release):
    return Capture(release)


@pytest.fixture(scope="module")
def is_the_same_person(capture, clean, people):
    """Judged without noise, and well inside the distance to the nearest stranger."""
    embed = face_matcher(load_backbone(samples.backbone()))
    known = embed(capture.crop(clean)[None])
    stranger = np.linalg.norm(
        embed(people.crops[people.labels != people.names.index("s1")]) - known, axis=1
    ).min()
    return lambda crop: np.linalg.norm(embed(crop[None]) - known) < 0.6 * stranger


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_photo_shows_the_same_person(form, clean, capture, is_the_same_person):
    assert is_the_same_person(capture.crop(FORMS[form](clean)))


def test_an_aligned_crop_is_a_photo_too(clean, capture, is_the_same_person):
    assert is_the_same_person(capture.crop(capture.crop(clean)))


def test_the_command_identifies_every_form_whatever_its_name(
    release, clean, capture, all_faces, cli, tmp_path
):
    key = Key.generate()
    key.save(tmp_path / "key")
    with Gallery(tmp_path / "people.db", release, key) as gallery:
        for name, person in (("Zoë 李", "s1"), ("other", "s2"), ("third", "s3")):
            gallery.enroll(
                name,
                Encoder(release).encode([capture.protect(portrait(all_faces, person)) for _ in range(3)]),
            )
    files = [tmp_path / f"{form} é 写真{('.JPG', '.png', '')[n % 3]}" for n, form in enumerate(FORMS)]
    for file, make in zip(files, FORMS.values(), strict=True):
        file.write_bytes(make(clean))
    places = "--release", release.path, "--gallery", tmp_path / "people.db", "--key", tmp_path / "key"
    rows = cli("identify", *files, *places, "--top", 1, "--json").json
    assert [row["candidates"][0]["name"] for row in rows] == ["Zoë 李"] * len(files)


def test_arrays_of_any_strides_and_order_give_the_same_crop(clean, capture):
    rgb = np.array(clean)
    expected = capture.crop(rgb)
    backwards = rgb[::-1, ::-1].copy()[::-1, ::-1]
    backwards.flags.writeable = False
    for photo in (clean, backwards, np.asfortranarray(rgb), np.array(clean.convert("RGBA"))):
        np.testing.assert_array_equal(capture.crop(photo), expected)
    np.testing.assert_array_equal(capture.crop(rgb[..., ::-1], bgr=True), expected)


def test_a_pil_image_is_turned_upright_but_not_changed(clean):
    image = Image.open(io.BytesIO(turned(clean, 6, "PNG")))
    assert np.array_equal(decode(image), clean) and image.size == clean.size[::-1]


def test_several_faces_need_a_choice(clean, capture, all_faces, is_the_same_person):
    large, small = portrait(all_faces, "s2").resize((368, 448)), portrait(all_faces, "s3").resize((138, 168))
    group = scene((1100, 500), (large, (0, 20)), (clean, (412, 80)), (small, (900, 100)))
    with pytest.raises(SeveralFacesError, match="3 faces"):
        capture.protect(group)
    assert is_the_same_person(capture.crop(group, "central"))
    assert not is_the_same_person(capture.crop(group, "largest"))
    assert [is_the_same_person(crop) for _, crop in capture.detector.find_all(group)] == [False, True, False]
    assert len(capture.protect_all(group)) == 3 and capture.protect_all(scene((300, 200))) == []


@pytest.mark.parametrize("size", [(400, 300), (1, 1), (5000, 2)])
def test_a_photo_without_a_face_says_so(capture, size):
    with pytest.raises(NoFaceError):
        capture.protect(scene(size))


def test_a_face_too_small_to_match_says_so(clean, capture):
    with pytest.raises(SmallFaceError, match="too small"):
        capture.protect(scene((160, 120), (clean.resize((26, 32)), (60, 40))))


def huge_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 20000, 9000, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        *[
            (lambda image, kind=kind: saved(image, kind)[:900], "read|not an image")
            for kind in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF", "BMP")
        ],
        (lambda image: b"", "empty"),
        (lambda image: "no such photo.jpg", "No such file"),
        (lambda image: huge_header(), "178 megapixels"),
        (lambda image: np.asarray(image) / 255, "float64"),
        (lambda image: np.asarray(image).transpose(2, 0, 1), "shape"),
        (lambda image: None, "NoneType"),
    ],
)
def test_an_unusable_photo_gets_a_named_error(spoil, cause, clean, capture):
    with pytest.raises(UnreadablePhotoError, match=cause):
        capture.protect(spoil(clean))


def test_no_metadata_reaches_a_packet(clean, capture):
    (exif := Image.Exif())[0x010E] = "taken at home " * 50
    tagged, key = saved(clean, "PNG", exif=exif.tobytes()), Key.generate()
    assert np.array_equal(capture.crop(tagged), capture.crop(clean))
    assert len(capture.protect(tagged).seal(key.public)) == 48 + 28 + capture.profile.span.size
