import ctypes
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from pyprivface import Capture, Encoder, Gallery, Key, Packet, Profile, _native
from pyprivface.capture.photo import decode

KEY = Key.generate()
LANDMARKS = [40.3, 50.1, 70.9, 52.0, 55.0, 70.2, 42.5, 86.0, 67.0, 88.4]


class Frame(ctypes.Structure):
    _fields_ = [("pixels", ctypes.c_char_p), ("size", ctypes.c_size_t)] + [
        (name, ctypes.c_int32) for name in ("width", "height", "stride", "format")
    ]


@pytest.fixture(scope="module")
def installed(native):
    native.need_sodium()
    return native.install()


@pytest.fixture(scope="module")
def noiseless(crops):
    return Profile.calibrate(crops, epsilon_mean=1e6, keep=37044)


@pytest.fixture(scope="module")
def protect(installed, noiseless):
    """-> the status, and the sealed bytes or the error's text."""
    library, size = ctypes.CDLL(installed.library), ctypes.c_size_t
    library.privface_error.restype = ctypes.c_char_p

    def call(frame, landmarks=LANDMARKS, challenge=b"", room=0, profile=None, key=None):
        data, handle, public = (
            profile or noiseless.to_bytes(),
            ctypes.c_void_p(),
            ctypes.create_string_buffer(32),
        )
        status = library.privface_profile_load(data, size(len(data)), ctypes.byref(handle))
        status = status or library.privface_public_key_parse(
            (key or f"\ufeff{KEY.public}\r\n").encode(), public
        )
        sealed = ctypes.create_string_buffer(
            library.privface_sealed_size(handle, size(len(challenge))) + room
        )
        points = (ctypes.c_float * 10)(*landmarks)
        arguments = (
            ctypes.byref(frame),
            points,
            public,
            challenge,
            size(len(challenge)),
            sealed,
            size(len(sealed)),
        )
        status = status or library.privface_protect(handle, *arguments)
        library.privface_profile_free(handle)
        return status, library.privface_error().decode() if status else sealed.raw

    return call


def frame_of(rows, kind, width=112, height=112):
    """With 13 bytes of padding after each row but the last."""
    padded = np.pad(rows.reshape(len(rows), -1), [(0, 0), (0, 13)], constant_values=255)
    return Frame(padded.tobytes()[:-13], padded.size - 13, width, height, padded.shape[1], kind)


def test_the_library_is_small_and_needs_only_libsodium(native, installed):
    library = installed.library
    needed = re.findall(r"NEEDED\s+(?:lib)?([a-z+]+)", native.run("objdump", "-p", library).stdout.decode())
    assert library.stat().st_size < 500_000 and set(needed) - {"c", "m", "ld", "pthread"} == {"sodium"}
    assert [path.name for path in (installed.prefix / "include").iterdir()] == ["privface.h"]


def test_python_identifies_the_packet_of_a_c_client(native, installed, release, all_faces, tmp_path):
    client = installed.programs / "client"
    capture, encoder, image = Capture(release), Encoder(release), decode(all_faces / "s5/1.png")
    image.tofile(tmp_path / "frame")
    KEY.public.save(tmp_path / "key.pub")
    landmarks = np.ravel(capture.faces(image)[0].landmarks)
    files = release.path / "capture.profile", tmp_path / "key.pub", tmp_path / "frame"
    sealed = [native.run(client, *files, *image.shape[1::-1], *landmarks).stdout for _ in range(3)]
    with Gallery(tmp_path / "people.db", release, KEY) as gallery:
        for person in ("s4", "s5", "s6"):
            gallery.enroll(
                person, encoder.encode([capture.protect(all_faces / person / f"{n}.png") for n in (1, 2, 3)])
            )
        matches = [gallery.identify(encoder.encode(Packet.unseal(data, KEY))) for data in sealed]
    assert {match.name for match in matches if match} == {"s5"}


@pytest.mark.parametrize(
    ("kind", "order"), [(0, [0, 1, 2]), (1, [2, 1, 0]), (2, [0, 1, 2, 0]), (4, [2, 1, 0, 1])]
)
def test_rgb_bgr_rgba_and_bgra_frames_give_pythons_values(protect, noiseless, crops, kind, order):
    packet = Packet.unseal(protect(frame_of(crops[0][..., order], kind), challenge=b"once")[1], KEY, b"once")
    assert packet.fingerprint == noiseless.fingerprint
    assert (
        np.count_nonzero(
            packet.values != noiseless.protect(_native.level(_native.align(crops[0], LANDMARKS)[None]))
        )
        < 20
    )


def test_an_nv21_frame_gives_the_values_of_its_rgb(protect, noiseless, crops):
    ycrcb = cv2.cvtColor(crops[0] // 3 + 85, cv2.COLOR_RGB2YCrCb)
    ycrcb[..., 1:] = ycrcb[::2, ::2, 1:].repeat(2, 0).repeat(2, 1)
    sealed = protect(frame_of(np.vstack([ycrcb[..., 0], ycrcb[::2, ::2, 1:].reshape(56, 112)]), 3))[1]
    aligned = _native.align(cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB), LANDMARKS)[None]
    expected = noiseless.protect(_native.level(aligned))
    gain = _native.level(aligned).std() / aligned.std()  # by which levelling enlarges each rounding error
    error = noiseless.dequantize(Packet.unseal(sealed, KEY).values) - noiseless.dequantize(expected)
    assert np.quantile(abs(error), 0.999) < 2 * gain


def test_bad_input_gives_a_status_and_a_cause(protect, noiseless, crops):
    frame, whole = frame_of(crops[0], 0), replace(noiseless, stem=b"stem").to_bytes()
    for status, cause, outcome in [
        (1, "stride", protect(frame_of(crops[0], 2))),
        (1, "size is too small", protect(frame_of(crops[0], 0, height=113))),
        (1, "format", protect(frame_of(crops[0], 9))),
        (1, "buffer", protect(frame, room=-1)),
        (1, "255", protect(frame, challenge=bytes(256))),
        (1, "landmarks", protect(frame, [np.nan] * 10)),
        (4, "in pixels", protect(frame, [value / 112 for value in LANDMARKS])),
        (2, "cut short", protect(frame, profile=whole[:999])),
        (2, "checksum", protect(frame, profile=whole.replace(b"stem", b"stam"))),
        (2, "damaged", protect(frame, key=str(KEY.public)[:-8] + "00000000")),
        (2, "secret", protect(frame, key="pyprivface-secret-key-v1:00")),
    ]:
        assert outcome[0] == status and cause in outcome[1]
