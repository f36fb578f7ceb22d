"""What a badly lit or badly mounted camera gives is mended or refused."""

import json
import pickle

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image

from pyprivface import Capture, Encoder, Gallery, Key, Packet, samples
from pyprivface.capture import Detector, detector, network
from pyprivface.errors import PoorPhotoError, PoorSignatureError, SeveralFacesError
from pyprivface.models.wire import without_shapes

PEOPLE = "s1", "s5", "s22", "s32"


@pytest.fixture(scope="module")
def finder():
    return Detector(samples.detector())


@pytest.fixture(scope="module")
def portraits(all_faces):
    """300 pixels square, in skin tones, with the eyes near y = 146 and the mouth near y = 200."""
    greys = [np.asarray(Image.open(all_faces / person / "1.png").resize((138, 168))) for person in PEOPLE]
    padded = [np.pad(grey, ((66, 66), (81, 81)), constant_values=60) for grey in greys]
    return [(grey[..., None] * [1, 0.85, 0.7]).astype(np.uint8) for grey in padded]


def pasted(size, *placed):
    scene = np.full((*size, 3), 110, np.uint8)
    for photo, side, y, x in placed:
        scene[y : y + side, x : x + side] = cv2.resize(photo, (side, side), interpolation=cv2.INTER_AREA)
    return scene


@pytest.mark.parametrize("degrees", [14, 27, -45, 70, 90, 135, 180, -90, -160])
def test_a_face_at_any_tilt_is_marked_as_it_is_upright(finder, portraits, degrees):
    turn = cv2.getRotationMatrix2D((150, 150), -degrees, 1)
    for photo in portraits:
        upright, tilted = (
            finder.choose(photo).face,
            finder.choose(cv2.warpAffine(photo, turn, (300, 300))).face,
        )
        expected = np.array(upright.landmarks) @ turn[:, :2].T + turn[:, 2]
        assert np.linalg.norm(tilted.landmarks - expected, axis=1).mean() < 3.5
        assert abs((tilted.pose.roll - upright.pose.roll - degrees + 180) % 360 - 180) < 5


@pytest.mark.parametrize(("gain", "haze"), [(0.25, 0), (0.1, 0), (0.3, 150)])
def test_a_dim_or_hazy_photo_gives_the_crop_of_a_clear_one(finder, portraits, gain, haze):
    for photo in portraits:
        faint = np.rint(photo * gain + haze).astype(np.uint8)
        assert abs(finder.crop(faint).astype(int) - finder.crop(photo)).mean() < 8


def test_a_face_that_fills_the_frame_is_marked_as_any_other(finder, portraits):
    for photo in portraits:
        face = finder.choose(photo).face
        x, y = np.mean(face.landmarks, axis=0).astype(int) - 50
        close = finder.choose(cv2.resize(photo[y : y + 100, x : x + 100], (1200, 1200))).face
        assert np.linalg.norm(np.array(close.landmarks) / 12 + (x, y) - face.landmarks, axis=1).mean() < 5


def test_small_faces_in_a_large_photo_are_found_and_placed(release, portraits):
    corners = [(400 + 500 * row, 300 + 410 * column + 90 * row) for column in range(6) for row in range(3)]
    scene = pasted((2200, 3300), *((portraits[n % 4], 130, *corner) for n, corner in enumerate(corners)))
    packets = Capture(release).protect_all(scene)
    assert len(packets) == len(corners)
    for packet, (y, x) in zip(packets, corners, strict=True):
        box = packet.face.box
        assert x < box.x < box.x + box.width < x + 130 and y < box.y < box.y + box.height < y + 130


@pytest.mark.parametrize(("size", "large", "small"), [((1080, 1920), 130, 130), ((1500, 2600), 1400, 140)])
@pytest.mark.parametrize("turns", [0, 1, 2])
def test_whatever_protect_all_sees_is_a_second_face(release, portraits, size, large, small, turns):
    scene = np.rot90(pasted(size, (portraits[0], large, 50, 50), (portraits[1], small, 900, 1700)), turns)
    capture = Capture(release)
    assert len(capture.protect_all(scene)) == 2
    with pytest.raises(SeveralFacesError) as refused:
        capture.protect(scene)
    assert len(refused.value.faces) == 2


def covered(photo, centre, axes, colour):
    return cv2.ellipse(photo.copy(), centre, axes, 0, 0, 360, colour, -1)


def blocks(photo):
    small = cv2.resize(photo, (30, 30), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, (300, 300), interpolation=cv2.INTER_NEAREST)


SPOILED = {
    "dark": lambda photo: photo // 45,
    "burnt_out": lambda photo: np.clip(photo * (310 / photo[130:210, 120:180].mean()), 0, 255).astype(
        np.uint8
    ),
    "blurred": lambda photo: cv2.GaussianBlur(photo, (0, 0), 6),
    "shaken": lambda photo: cv2.blur(photo, (1, 21)),
    "coarse": blocks,
    "covered": lambda photo: covered(photo, (150, 200), (58, 38), (170, 200, 230)),
    "small": lambda photo: cv2.resize(photo, None, fx=0.17, fy=0.17, interpolation=cv2.INTER_AREA),
}


@pytest.mark.parametrize("problem", SPOILED)
def test_a_poor_face_is_refused_with_its_cause(finder, portraits, problem):
    causes = []
    for photo in portraits:
        try:
            assert finder.choose(SPOILED[problem](photo)).face.quality < 0.3
        except PoorPhotoError as error:
            causes.append(pickle.loads(pickle.dumps(error)).problem)
            assert all(face.quality == 0 and face.advice == str(error) for face in error.faces)
    assert causes.count(problem) >= 2 and len(causes) >= 3, causes


def test_no_sample_face_is_refused(people):
    assert not people.skipped


def test_pose_follows_the_mirror(finder, all_faces):
    photos = [np.asarray(Image.open(all_faces / "s1" / f"{n}.png")) for n in range(1, 11)]
    yaws = np.array([[finder.choose(view).face.pose.yaw for view in (p, p[:, ::-1])] for p in photos])
    assert np.ptp(yaws[:, 0]) > 30 and abs(yaws.sum(1)).max() < 10


def test_opencv_gives_the_same_faces_as_onnx_runtime(finder, portraits, monkeypatch):
    monkeypatch.setattr(detector, "fastest_network", network.OpenCvNetwork)
    plain = Detector(samples.detector())
    banner = pasted((120, 1280), (portraits[0][70:230, 70:230], 120, 0, 600))
    for photo in (portraits[1], np.rot90(portraits[2]), banner, banner):
        np.testing.assert_allclose(
            plain.choose(photo).face.landmarks, finder.choose(photo).face.landmarks, atol=0.1
        )


def test_json_says_what_was_seen_and_ties_packets_to_faces(cli, release, portraits, tmp_path):
    Key.generate().public.save(tmp_path / "public")
    blurred = SPOILED["blurred"](portraits[1])
    scene = pasted((300, 900), (portraits[0], 300, 0, 0), (blurred, 300, 0, 300), (portraits[2], 300, 0, 600))
    for name, photo in ("three.png", scene), ("one.png", blurred):
        Image.fromarray(photo).save(tmp_path / name)
    places = "--release", release.path, "--key", tmp_path / "public", "--json"
    one, three = cli("protect", tmp_path, "--all", *places).json[::2]
    assert (one["kind"], one["faces"][0]["problem"]) == ("PoorPhotoError", "blurred")
    assert [face["out"] for face in three["faces"]] == [three["out"][0], None, three["out"][1]]
    assert [face["box"]["x"] // 300 for face in three["faces"]] == [0, 1, 2]
    assert json.dumps(Capture(release).faces(scene)[0].to_json())[:-1] in json.dumps(three)


def test_a_gallery_takes_no_signature_of_a_faceless_packet(release, people, tmp_path):
    profile, rng = release.profile, np.random.default_rng(7)
    flat = np.ones((4, 112, 112, 3), np.uint8) * np.array([0, 0, 90, 255], np.uint8)[:, None, None, None]
    noise = profile.protect(rng.integers(0, 256, (4, 112, 112, 3), np.uint8))
    values = [*profile.protect(flat), *noise, *rng.integers(-128, 128, (4, *profile.shape), np.int8)]
    encoder = Encoder(release)
    faceless = encoder.encode([Packet(packet, profile.fingerprint) for packet in values])
    with Gallery(tmp_path / "people.db", release, Key.generate(), false_match_rate=0.5) as gallery:
        gallery.enroll(
            "s1", encoder.encode(Packet(profile.protect(people.crops[:1])[0], profile.fingerprint))
        )
        for signature in faceless:
            with pytest.raises(PoorSignatureError):
                gallery.enroll("nobody", signature, insist=True)
        assert gallery.identify(faceless) == [None] * len(faceless)
    assert not release.thresholds.refused(encoder.encode_crops(people.crops)).any()


def test_the_detector_keeps_its_channels_and_takes_any_size():
    model = onnx.load_from_string(without_shapes(samples.detector().read_bytes()))
    (picture,) = model.graph.input
    assert [dim.dim_value for dim in picture.type.tensor_type.shape.dim] == [1, 3, 0, 0]
    assert not model.graph.value_info
