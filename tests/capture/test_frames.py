"""A camera's raw frames, against OpenCV's conversions and the matrices of the standards."""

import pickle

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyprivface import _native, kernels, samples
from pyprivface.capture import Detector, Frame
from pyprivface.capture.photo import decode
from pyprivface.errors import UnreadablePhotoError

TEMPLATE = np.array([38.29 + 51.7j, 73.53 + 51.5j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.2j])


@pytest.fixture(scope="module")
def portrait(all_faces):
    grey = cv2.resize(decode(all_faces / "s1/1.png"), (184, 224))
    return np.pad((grey * [1, 0.85, 0.7]).astype(np.uint8), [(48, 48), (68, 68), (0, 0)], constant_values=70)


@pytest.fixture(scope="module")
def yuv(portrait):
    """Y, U and V in video range, and OpenCV's RGB of them."""
    whole = cv2.cvtColor(portrait, cv2.COLOR_RGB2YUV_I420)
    return whole[:320], *whole[320:].reshape(2, 160, 160), cv2.cvtColor(whole, cv2.COLOR_YUV2RGB_I420)


def padded(rows, stride):
    """As Android gives a plane: its last row has no padding."""
    rows = rows.reshape(len(rows), -1)
    spare = stride - rows.shape[1]
    return np.pad(rows, [(0, 0), (0, spare)], constant_values=255).tobytes()[:-spare]


def android(y, u, v):
    pairs = padded(np.dstack([v, u]), 352)
    planes = [padded(y, 384), memoryview(pairs)[1:], memoryview(pairs)[:-1]]
    return {"format": "i420", "planes": planes, "strides": [384, 352, 352], "chroma_step": 2}


LAYOUTS = {
    "i420 in one buffer": lambda *planes: {"format": "i420", "planes": b"".join(map(bytes, planes))},
    "i420 in planes": lambda *planes: {"format": "i420", "planes": planes},
    "i420 in slices": lambda y, u, v: {"format": "i420", "planes": [y, np.dstack([u, v])[..., 0], v]},
    "nv12 in one array": lambda y, u, v: {
        "format": "nv12",
        "planes": np.vstack([y, np.dstack([u, v]).reshape(160, 320)]),
    },
    "nv21 in padded planes": lambda y, u, v: {
        "format": "nv21",
        "planes": [padded(y, 333), padded(np.dstack([v, u]), 350)],
        "strides": [333, 350],
    },
    "android": android,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_of_yuv_gives_opencvs_pixels(yuv, layout, target):
    frame = Frame(width=320, height=320, video_range=True, **LAYOUTS[layout](*yuv[:3]))
    assert abs(decode(frame).astype(int) - yuv[3]).max() <= 1


@pytest.mark.parametrize(
    ("options", "red", "blue"),
    [
        ({}, (76, 85, 255), (29, 255, 107)),
        ({"video_range": True}, (81, 90, 240), (41, 240, 110)),
        ({"bt709": True}, (54, 99, 255), (18, 255, 116)),
        ({"bt709": True, "video_range": True}, (63, 102, 240), (32, 240, 118)),
    ],
)
def test_the_standards_red_and_blue_come_out_pure(options, red, blue):
    for stored, colour in (red, [255, 0, 0]), (blue, [0, 0, 255]):
        odd_sized = Frame("i420", 3, 3, np.repeat(np.uint8(stored), [9, 4, 4]), **options)
        assert abs(decode(odd_sized).astype(int) - colour).max() <= 1


def test_a_frame_goes_wherever_a_photo_does(portrait, yuv):
    detector = Detector(samples.detector())
    bgra = np.dstack([portrait[..., ::-1], np.zeros((320, 320), np.uint8)])
    frame = pickle.loads(pickle.dumps(Frame("bgra", 320, 320, padded(bgra, 1300), strides=1300)))
    assert np.array_equal(detector.crop(frame), detector.crop(portrait))
    crop = detector.crop(Frame("i420", 320, 320, yuv[:3], video_range=True))
    assert abs(crop.astype(int) - detector.crop(yuv[3])).mean() < 1


@pytest.mark.parametrize(
    ("cause", "arguments", "options"),
    [
        ("Use one of", ("yuyv", 4, 4, bytes(32)), {}),
        ("too small", ("nv12", 4, 4, bytes(23)), {}),
        ("too small", ("i420", 4, 4, [bytes(16), bytes(4), bytes(3)]), {}),
        ("missing", ("i420", 4, 4, [bytes(16), bytes(8)]), {}),
        ("more planes", ("nv12", 4, 4, [bytes(16), bytes(8), bytes(8)]), {}),
        ("shorter than a row", ("bgra", 4, 4, bytes(64)), {"strides": 4}),
        ("stride for each", ("nv12", 4, 4, [bytes(16), bytes(8)]), {"strides": 4}),
        ("apart", ("i420", 4, 4, [bytes(16)] * 3), {"chroma_step": 3}),
        ("empty", ("rgb", 0, 4, bytes(64)), {}),
        ("whole numbers", ("rgb", 4.5, 4, bytes(64)), {}),
        ("uint8", ("rgb", 4, 4, np.zeros(48)), {}),
        ("not str", ("rgb", 4, 4, "frame.rgb"), {}),
        ("is not bgr", ("bgr", 4, 4, np.zeros((4, 4, 4), np.uint8)), {}),
    ],
)
def test_a_frame_that_does_not_add_up_is_refused_with_the_cause(cause, arguments, options):
    with pytest.raises(UnreadablePhotoError, match=cause):
        Frame(*arguments, **options)


@given(st.floats(0.4, 5), st.floats(-3.2, 3.2), st.floats(0, 111), st.floats(0, 111))
def test_every_instruction_set_cuts_and_levels_the_same_crop(crops, scale, angle, x, y):
    points = (TEMPLATE - (56 + 56j)) * scale * np.exp(1j * angle) + complex(x, y)
    before, found = kernels.active_target(), set()
    for name in (name for name, runs in kernels.built_targets().items() if runs):
        kernels.force_target(name)
        crop = _native.align(crops[0], points.view(float).tolist())
        found.add(crop.tobytes() + _native.level(crop[None]).tobytes())
    kernels.force_target(before)
    assert len(found) == 1
