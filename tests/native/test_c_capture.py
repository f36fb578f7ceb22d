"""libprivface with its networks, against Python: from a frame to a sealed signature."""

import ctypes
import json
import os
import platform
import re
import shutil
from ctypes import byref, c_char_p, c_double, c_float, c_int32, c_size_t, c_void_p
from hashlib import sha256
from types import SimpleNamespace

import cv2
import nacl.public
import numpy as np
import onnx
import pytest

from pyprivface import Capture, Encoder, Gallery, Key, PersonalKey, Release, Signature
from pyprivface.capture import Frame
from pyprivface.capture.photo import decode
from pyprivface.errors import PoorPhotoError, SealError, SeveralFacesError

KEY = Key(sealing_secret=bytes(range(32)), storage_secret=bytes(32))
MINE = PersonalKey(bytes(range(32)))
BAD_ARGUMENT, BAD_FORMAT, POOR_PHOTO = 1, 2, 6


class Plane(ctypes.Structure):
    _fields_ = (("bytes", c_char_p), ("size", c_size_t), ("stride", c_int32), ("step", c_int32))


class Image(ctypes.Structure):
    _fields_ = (*((name, c_int32) for name in ("width", "height", "format", "flags")), ("planes", Plane * 3))


class Guidance(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("problem", "advice")),
        *((name, c_int32) for name in ("ready", "faces", "track")),
        *((name, c_float * count) for name, count in (("box", 4), ("landmarks", 10), ("pose", 3))),
        ("quality", c_float),
    )


def image_of(rgb):
    return Image(rgb.shape[1], rgb.shape[0], 0, 0, (Plane(rgb.tobytes(), rgb.size, rgb[0].size),))


@pytest.fixture(scope="module")
def photo(all_faces):
    def tinted(name):
        grey = cv2.resize(decode(all_faces / f"{name}.png"), (184, 224))
        return np.pad(
            (grey * [1, 0.85, 0.7]).astype(np.uint8), [(8, 8), (68, 68), (0, 0)], constant_values=70
        )

    return tinted


@pytest.fixture(scope="module")
def python(release):
    capture, encoder = Capture(release), Encoder(release)
    return SimpleNamespace(capture=capture, signature=lambda photo: encoder.encode(capture.protect(photo)))


@pytest.fixture(scope="module")
def loaded(full_library):
    """Apart from Python's libraries, whose libstdc++ may be older than ONNX Runtime's."""
    dlmopen, new_namespace = ctypes.CDLL(None).dlmopen, ctypes.c_long(-1)
    dlmopen.restype = c_void_p
    handle = dlmopen(new_namespace, bytes(full_library.library), os.RTLD_NOW)
    assert handle
    library = ctypes.CDLL(full_library.library, handle=handle)
    library.privface_error.restype = c_char_p
    return library


@pytest.fixture
def api(loaded, release):
    """The library, with a `capture` whose release has been freed already."""
    library, opened, capture = loaded, c_void_p(), c_void_p()
    assert library.privface_release_open(bytes(release.path), None, 1, byref(opened)) == 0
    assert library.privface_capture_new(opened, 0, 0, byref(capture)) == 0
    library.privface_release_free(opened)
    library.capture = capture
    yield library
    library.privface_capture_free(capture)


def test_it_exports_its_documented_functions_and_no_others(native, full_library):
    symbols = native.run("nm", "-D", "--defined-only", full_library.library).stdout.decode().split()[2::3]
    assert set(symbols) == set(
        re.findall(r"`(privface_\w+)\(\)`", (native.root / "docs/c-api.md").read_text())
    )


def test_photos_give_pythons_crops_and_refusals(c_client, python, release, photo):
    face, problems = photo("s1/1"), set()
    spoiled = (
        np.rot90(face),
        face // 80,
        cv2.GaussianBlur(face, (0, 0), 7),
        cv2.resize(face, None, fx=0.15, fy=0.15),
    )
    for rgb in face, photo("s7/2"), *spoiled, face * 0, np.hstack([face, photo("s3/1")]):
        found = c_client(release, KEY.public, rgb, crop=True)
        problems.add(found.problem)
        try:
            assert abs(python.capture.crop(rgb).astype(int) - found.crop).max() <= 1 and found.sealed
        except PoorPhotoError as error:
            assert (found.problem, found.error) == (error.problem, str(error))
        except SeveralFacesError:
            assert found.problem == "several_faces" and not found.sealed
    assert problems >= {None, "no_face", "several_faces", "small", "blurred"}


@pytest.mark.parametrize("personal", [None, MINE], ids=["plain", "locked"])
def test_someone_enrolled_by_c_or_python_is_verified_through_the_other(
    c_client, python, release, photo, personal, tmp_path
):
    def from_c(name):
        sealed = c_client(release, KEY.public, photo(name), personal=personal, challenge="once").sealed
        with pytest.raises(SealError, match="challenge"):
            Signature.unseal(sealed, KEY, b"twice")
        return Signature.unseal(sealed, KEY, b"once")

    def from_python(name):
        signature = python.signature(photo(name))
        return personal.lock(signature) if personal else signature

    for enrolling, visiting in (from_c, from_python), (from_python, from_c):
        with Gallery(tmp_path / f"{enrolling.__name__}.db", release, KEY) as gallery:
            enrolled = [enrolling("s5/1") for _ in range(3)]
            gallery.enroll("Ada", enrolled)
            assert enrolled[0].key_id == (personal and personal.id)
            assert any(gallery.verify("Ada", visiting("s5/1")) for _ in range(2))
            assert not gallery.verify("Ada", visiting("s14/1"))


def test_a_video_pools_only_the_person_who_stayed(c_client, python, release, photo):
    frames = [photo("s2/1")] * 5 + [np.roll(photo("s1/1"), step, 1) for step in range(12)]
    pooled = Signature.unseal(c_client(release, KEY.public, *frames).sealed, KEY)
    stayed, left = (python.signature(frame).vector @ pooled.vector for frame in (frames[-1], frames[0]))
    assert pooled.pooled > 1 and pooled.coherence < 1 and stayed > left


def test_phone_frames_give_pythons_guidance_and_crops(api, python, photo):
    follower, guidance, crop = python.capture.follow(), Guidance(), np.empty((112, 112, 3), np.uint8)
    for number in range(9):
        whole = cv2.cvtColor(np.roll(photo("s1/1"), 3 * number, 1), cv2.COLOR_RGB2YUV_I420)
        y, (u, v) = whole[:240], whole[240:].reshape(2, 120, 160)
        name, kind, planes = [("i420", 6, [y, u, v]), ("nv12", 5, [y, np.dstack([u, v])])][number % 2]
        image = Image(
            320, 240, kind, 1, tuple(Plane(plane.tobytes(), plane.size, plane[0].size) for plane in planes)
        )
        assert (
            api.privface_capture_frame(api.capture, byref(image), c_double(number / 30), byref(guidance)) == 0
        )
        assert api.privface_capture_crop(api.capture, crop.ctypes) == 0
        seen = follower.see(Frame(name, 320, 240, planes, video_range=True), number / 30)
        assert (guidance.problem, guidance.faces, guidance.track, guidance.ready) == (None, 1, 1, number == 8)
        told = [*guidance.box, *guidance.landmarks, *guidance.pose, guidance.quality]
        face = seen.face
        assert np.allclose(told, [*face.box, *np.ravel(face.landmarks), *face.pose, face.quality], atol=0.05)
        assert abs(seen.native.sighting()[0].astype(int) - crop).max() <= 1


def test_no_face_is_signed_twice_or_after_a_bad_frame(api, photo):
    face, guidance, signature = image_of(photo("s1/1")), Guidance(), c_void_p()

    def show(image):
        return api.privface_capture_photo(api.capture, byref(image), byref(guidance)), guidance.ready

    def take():
        status = api.privface_capture_signature(api.capture, byref(signature))
        api.privface_signature_free(signature)
        return status

    assert (take(), show(face), take(), take()) == (POOR_PHOTO, (0, 1), 0, POOR_PHOTO)
    assert (show(face), show(Image()), take()) == ((0, 1), (BAD_ARGUMENT, 0), POOR_PHOTO)
    assert (show(face), show(image_of(photo("s1/1") * 0)), take()) == ((0, 1), (0, 0), POOR_PHOTO)


def test_personal_keys_are_pythons_and_bad_arguments_name_their_cause(api, photo):
    key, text, key_id, sealed = (ctypes.create_string_buffer(size) for size in (32, 100, 32, 4096))
    assert api.privface_personal_key_generate(key) == api.privface_personal_key_text(key, text) == 0
    assert api.privface_personal_key_id(key, key_id) == 0
    same = PersonalKey.from_text(text.value.decode())
    assert (same.secret, same.id) == (key.raw, key_id.raw)

    signature, size = c_void_p(), c_size_t()
    api.privface_capture_photo(api.capture, byref(image_of(photo("s1/1"))), byref(Guidance()))
    assert api.privface_capture_signature(api.capture, byref(signature)) == 0
    room = api.privface_signature_capacity(signature)

    def seal(key=key, public=bytes(KEY.public), challenge=bytes(255), room=room):
        sizes = c_size_t(len(challenge)), sealed, c_size_t(room), byref(size)
        return api.privface_seal_locked(signature, key, public, challenge, *sizes)

    assert seal() == 0 and size.value == room
    for status, cause, call in [
        (BAD_ARGUMENT, "buffer", lambda: seal(room=room - 1)),
        (BAD_ARGUMENT, "255", lambda: seal(challenge=bytes(256))),
        (BAD_ARGUMENT, "not set", lambda: seal(key=bytes(32))),
        (BAD_ARGUMENT, "not set", lambda: seal(key=None)),
        (BAD_FORMAT, "usable", lambda: seal(public=bytes(32))),
        (
            BAD_FORMAT,
            "not a personal",
            lambda: api.privface_personal_key_parse(str(KEY.public).encode(), key),
        ),
        (BAD_FORMAT, "damaged", lambda: api.privface_personal_key_parse(text.value[:-2], key)),
    ]:
        assert call() == status and cause in api.privface_error().decode() and size.value == 0
    api.privface_signature_free(signature)


def edited(release, folder, files=(), **facts):
    """A release with other files or facts, under a manifest that fits them. A file of None is left out."""
    shutil.copytree(release.path, folder)
    digests = dict(release.manifest["files"])
    for name, data in dict(files).items():
        if data is None:
            del digests[name]
        else:
            (folder / name).write_bytes(data)
            digests[name] = sha256(data).hexdigest()
    (folder / "manifest.json").write_text(json.dumps(release.manifest | {"files": digests} | facts))
    return folder


def thresholds_with(release, **fields):
    return {"thresholds.json": json.dumps(json.loads(release.read("thresholds.json")) | fields).encode()}


def test_a_release_that_is_not_what_it_should_be_is_refused(c_client, release, photo, tmp_path):
    outside = onnx.load_from_string(release.read("detector.onnx"))
    outside.graph.initializer[0].external_data.add(key="location", value="weights")
    (changed := edited(release, tmp_path / "changed")).joinpath("encoder.onnx").write_bytes(b"")
    (linked := edited(release, tmp_path / "linked")).joinpath("detector.onnx").unlink()
    (linked / "detector.onnx").symlink_to(release.path / "detector.onnx")
    changes = {
        "Upgrade": {"format": 2},
        "epsilon_total": {"profile": release.manifest["profile"] | {"epsilon_total": 1.0}},
        "is damaged": {"dimension": "many"},
        "leads out": {"files": {"../outside": b""}},
        "other files": {"files": {"detector.onnx": outside.SerializeToString()}},
        "cannot run the encoder": {"files": {"encoder.onnx": release.read("detector.onnx")}},
        "unknown format": {"files": thresholds_with(release, version=99)},
        "another encoder's": {"files": thresholds_with(release, refusals=[[0, 1]])},
        "says too little": {"files": thresholds_with(release, refusals=[[0] * release.dimension + [1]])},
        "client-only": {"files": {"encoder.onnx": None, "thresholds.json": None}},
    }
    cases = [
        (cause, edited(release, tmp_path / str(n), **change))
        for n, (cause, change) in enumerate(changes.items())
    ]
    for cause, folder in (
        *cases,
        ("was changed", changed),
        ("leads out", linked),
        ("has no", tmp_path / "none"),
    ):
        assert cause in c_client(folder, KEY.public, photo("s1/1"), personal=MINE).error


def test_only_the_pinned_release_opens(c_client, release, photo):
    found = [
        c_client(release, KEY.public, photo("s1/1"), digest=d)
        for d in (release.digest.upper(), "0" * 64, "abc")
    ]
    assert found[0].sealed and release.digest in found[1].error and "64 hex digits" in found[2].error


def test_a_release_with_thresholds_of_version_1_opens(c_client, release, photo, tmp_path):
    fields = json.loads(release.read("thresholds.json"))
    old = {
        name: fields[name]
        for name in ("format", "measured_rate", "scores", "rates", "means", "floor", "weight")
    }
    folder = edited(release, tmp_path / "old", {"thresholds.json": json.dumps(old | {"version": 1}).encode()})
    signature = Signature.unseal(c_client(folder, KEY.public, photo("s1/1")).sealed, KEY)
    assert signature.fingerprint == Release.open(folder).fingerprint


def check_envelopes(native, command, folder):
    """For the test vectors of docs/formats.md, to which tests/test_docs.py holds Python."""
    box = nacl.public.SealedBox(nacl.public.PrivateKey(KEY.sealing_secret))
    (folder / "fingerprint").write_bytes(bytes(range(16)))
    for vectors in [[0.6, -0.8, 0, 0], [0, -0.8, 0.6, 0]], [np.eye(512)[511]]:
        np.float32(vectors).tofile(folder / "vectors")
        arguments = MINE.to_text(), KEY.public, "hi", folder / "fingerprint", folder / "vectors", len(vectors)
        pooled = Signature.pool(Signature(vector, bytes(range(16))) for vector in vectors)
        expected = [
            box.decrypt(signature.seal(KEY.public, b"hi")) for signature in (pooled, MINE.lock(pooled))
        ]
        assert native.run(*command, *arguments).stdout == b"".join(expected)


def test_pooling_lock_and_envelope_give_pythons_bytes(native, full_library, tmp_path):
    check_envelopes(native, [full_library.built / "tests/native/run_sealing"], tmp_path)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")
def test_on_aarch64_a_photo_gives_the_same_crop_and_person(native, python, release, photo, tmp_path):
    libraries = native.c_libraries("aarch64")
    settings = "PRIVFACE_ONNXRUNTIME=ON", "PRIVFACE_CHECKS=ON", f"CMAKE_PREFIX_PATH={libraries}"
    arm = native.install(*settings, toolchain=native.for_arm())
    qemu = "qemu-aarch64", "-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu"
    check_envelopes(native, [*qemu, arm.built / "tests/native/run_sealing"], tmp_path)
    found = native.client_of(*qemu, arm.programs / "seal_face")(
        release, KEY.public, photo("s5/1"), personal=MINE, crop=True
    )
    assert abs(python.capture.crop(photo("s5/1")).astype(int) - found.crop).max() <= 1
    signature = Signature.unseal(found.sealed, KEY)
    same, other = (
        MINE.lock(python.signature(photo(name))).vector @ signature.vector for name in ("s5/1", "s14/1")
    )
    assert same > other
