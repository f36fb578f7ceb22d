"""The C library beside Python, a followed frame, and the thin client's call.

    python bench/clients.py --library libprivface.so --release FOLDER [--faces FOLDER] [--before CHECKOUT]

The library is the full build. CHECKOUT is another version of this project, with its extension built in place
and its C library in build/c. Its `Capture.protect` and `privface_protect` then take turns with these.
"""

import argparse
import ctypes
import statistics
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_double, c_size_t, c_void_p
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--library", required=True)
parser.add_argument("--release", required=True, type=Path)
parser.add_argument("--faces", help="a folder of people whose photos are timed; by default the sample faces")
parser.add_argument("--before", type=Path)
OPTIONS = parser.parse_args()
# Before NumPy, which would bind this process to a libstdc++ that may be older than ONNX Runtime's.
LIBRARY = ctypes.CDLL(OPTIONS.library)

import cv2  # noqa: E402
import numpy as np  # noqa: E402
from pipeline import compare, framed  # noqa: E402

from pyprivface import Capture, Encoder, Key, PersonalKey, Release, kernels, samples  # noqa: E402
from pyprivface.people import list_photos  # noqa: E402

SIZE, RATE, PEOPLE, SECONDS_EACH = (640, 480), 30, 12, 2
PUBLIC, MINE, SEALED = Key.generate().public, PersonalKey.generate(), ctypes.create_string_buffer(1 << 22)

# Run in the other checkout, which may not open this release. For each file of frames that it is named, it
# prints the mean milliseconds of one.
EARLIER = """
import pathlib, sys, time, types, numpy as np
from pyprivface import Capture, Profile
read = lambda name: pathlib.Path(sys.argv[1], name).read_bytes()
capture = Capture(types.SimpleNamespace(read=read, profile=Profile.from_bytes(read("capture.profile"))))
for line in sys.stdin:
    frames = np.load(line.strip())
    capture.protect(frames[0], "central")
    start = time.perf_counter()
    for frame in frames:
        capture.protect(frame, "central")
    print(1e3 * (time.perf_counter() - start) / len(frames), flush=True)
"""


def succeed(status):
    if status:
        sys.exit(ctypes.cast(LIBRARY.privface_error(), ctypes.c_char_p).value.decode())


def image_of(frame):
    """A privface_image."""
    plane = np.array([(frame.ctypes.data, frame.size, frame.strides[0], 0)], "u8,u8,i4,i4").tobytes()
    return np.int32([*SIZE, 0, 0]).tobytes() + plane + bytes(2 * len(plane))


class CClient:
    def __init__(self):
        release, self.capture, self.guidance = c_void_p(), c_void_p(), ctypes.create_string_buffer(256)
        succeed(
            LIBRARY.privface_release_open(
                bytes(OPTIONS.release), None, kernels.thread_count(), byref(release)
            )
        )
        succeed(LIBRARY.privface_capture_new(release, 2, 0, byref(self.capture)))
        LIBRARY.privface_release_free(release)

    def seal(self, image):
        signature, room = c_void_p(), (SEALED, c_size_t(len(SEALED)), byref(c_size_t()))
        succeed(LIBRARY.privface_capture_photo(self.capture, image, self.guidance))
        succeed(LIBRARY.privface_capture_signature(self.capture, byref(signature)))
        succeed(LIBRARY.privface_seal_locked(signature, MINE.secret, bytes(PUBLIC), None, c_size_t(0), *room))
        LIBRARY.privface_signature_free(signature)

    def see(self, image, seconds):
        succeed(LIBRARY.privface_capture_frame(self.capture, image, c_double(seconds), self.guidance))


def to_sealed_signature(capture, encoder, frames):
    client = CClient()
    calls = {
        "640x480 frame to a sealed, locked signature: Python": lambda both: MINE.lock(
            encoder.encode(capture.protect(both[0], "central"))
        ).seal(PUBLIC),
        "  C": lambda both: client.seal(both[1]),
    }
    compare(calls, [(frame, image_of(frame)) for frame in frames], seconds=3)


def swaying(frame):
    """A video in which the picture moves by up to 5 pixels a frame, leans and comes closer."""
    video = []
    for phase in np.sin(2.5 * np.arange(SECONDS_EACH * RATE) / RATE):
        matrix = cv2.getRotationMatrix2D((SIZE[0] / 2, SIZE[1] / 2), 8 * phase, 1 + 0.1 * phase)
        matrix[0, 2] += 60 * phase
        video.append(cv2.warpAffine(frame, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE))
    return np.stack(video)


def mean_after_first(see, frames):
    """Milliseconds. The scans for a second face are in it."""
    see(frames[0], 0.0)
    start = time.perf_counter()
    for number, frame in enumerate(frames[1:], 1):
        see(frame, number / RATE)
    return 1e3 * (time.perf_counter() - start) / (len(frames) - 1)


def following(capture, frames, folder):
    client, times = CClient(), {}
    if OPTIONS.before:
        command = sys.executable, "-E", "-c", EARLIER, OPTIONS.release.resolve()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        earlier = subprocess.Popen(command, cwd=OPTIONS.before, **pipes)
    for video in map(swaying, frames):
        turn = {}
        if OPTIONS.before:
            np.save(folder / "video.npy", video[::2])
            print(folder / "video.npy", file=earlier.stdin, flush=True)
            turn["Capture.protect, before"] = float(earlier.stdout.readline())
        turn["a search of each frame"] = mean_after_first(lambda frame, _: capture.faces(frame), video[::2])
        turn["a followed frame, Python"] = mean_after_first(capture.follow("central").see, video)
        turn["a followed frame, C"] = mean_after_first(client.see, [image_of(frame) for frame in video])
        for name, taken in turn.items():
            times.setdefault(name, []).append(taken)
    if OPTIONS.before:
        earlier.communicate()
    first = statistics.median(next(iter(times.values())))
    for name, taken in times.items():
        print(f"{name:58}{statistics.median(taken):10.3f} ms{statistics.median(taken) / first:7.2f}x")


def thin_call(library, profile_bytes):
    profile, public, room = c_void_p(), bytes(PUBLIC), (SEALED, c_size_t(len(SEALED)))
    succeed(library.privface_profile_load(profile_bytes, c_size_t(len(profile_bytes)), byref(profile)))
    return lambda given: succeed(library.privface_protect(profile, *given, public, None, c_size_t(0), *room))


def thin_client(release, capture, frames):
    libraries = {"privface_protect, 640x480": LIBRARY}
    if OPTIONS.before:
        libraries = {
            "privface_protect, before": ctypes.CDLL(OPTIONS.before / "build/c/libprivface.so"),
            **libraries,
        }
    inputs = []
    for frame in frames:
        described = np.array([(frame.ctypes.data, frame.size, (*SIZE, frame.strides[0], 0))], "u8,u8,(4,)i4")
        landmarks = np.float32(capture.detector.choose(frame, "central").face.landmarks)
        inputs.append((described.tobytes(), landmarks.tobytes()))
    profile = release.read("capture.profile")
    compare({name: thin_call(library, profile) for name, library in libraries.items()}, inputs)


def main():
    LIBRARY.privface_error.restype = c_void_p
    release = Release.open(OPTIONS.release)
    capture, encoder = Capture(release), Encoder(release)
    with tempfile.TemporaryDirectory() as folder:
        photos = dict(list_photos(OPTIONS.faces or samples.write_faces(Path(folder, "faces"))))
        frames = [np.asarray(framed(photo, SIZE)) for photo in list(photos.values())[:PEOPLE]]
        to_sealed_signature(capture, encoder, frames)
        following(capture, frames, Path(folder))
        thin_client(release, capture, frames)


if __name__ == "__main__":
    main()
