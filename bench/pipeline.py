"""Every public call and verb, small and large, beside dlib, OpenCV and the same models without protection.

    python bench/pipeline.py [--faces FOLDER] [--only calls peers verbs frames]
    python bench/pipeline.py [--faces FOLDER] [--only PART ...] [--earlier CHECKOUT]

Two parts run only by name: `earlier` compares with another commit, and `frames` watches memory over 50,000.
"""

import argparse
import io
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from opencv_pipeline import OpenCvPipeline
from PIL import Image

import pyprivface
from pyprivface import Capture, Encoder, Gallery, Key, Packet, Profile, Release, Signature, samples
from pyprivface.audit import vrpi
from pyprivface.capture.photo import decode
from pyprivface.export import export_release
from pyprivface.kernels import block_dct
from pyprivface.models import graph
from pyprivface.models.backbone import load_backbone
from pyprivface.models.runtime import open_session
from pyprivface.people import list_photos

WORKER = Path(__file__).with_name("version_worker.py")
RUN = 10  # photos
VERBS = [
    "--help",
    "doctor",
    "keygen",
    "protect faces/s1/1.png --out one.packet",
    "protect large.jpg --face central",
    "protect faces --out packets",
    "encode one.packet",
    "encode packets --out signatures",
    "enroll s1 faces/s1/1.png",
    "enroll faces",
    "identify faces/s1/2.png",
    "identify large.jpg --face central",
    "verify s1 faces/s1/2.png",
    "forget s1",
    "gallery list",
    "gallery check",
    "evaluate few",
    "evaluate faces",
    "export --samples --faces few --out small",
    "export --samples --faces faces --out large",
    "audit release --faces faces",
    "train quick.toml --out run",
    "demo",
]
RECIPE = """
data = { train = ["faces"], detector = "sample" }
budget = { epsilon_total = 10_000, keep = 1000 }
adapt = { backbone = "sample", statistics_crops = 2048, importance_crops = 64 }
optimizer = { steps = 10 }
"""


def compare(calls, inputs=(None,), seconds=0.5):
    """Median milliseconds of each call. They take turns, so that a busy moment hits them alike."""
    times, deadline = {name: [] for name in calls}, time.perf_counter() + seconds * len(calls)
    for turn, item in enumerate(itertools.cycle(inputs)):
        if turn >= 3 and time.perf_counter() > deadline:
            break
        for name, call in calls.items():
            start = time.perf_counter()
            call(item)
            times[name].append(1e3 * (time.perf_counter() - start))
    medians = {name: statistics.median(found[1:]) for name, found in times.items()}
    for name, median in medians.items():
        ratio = f"{median / next(iter(medians.values())):7.2f}x" if len(calls) > 1 else ""
        print(f"{name:58}{median:10.3f} ms{ratio}", flush=True)


def ask(worker, photo):
    print(photo, file=worker.stdin, flush=True)
    assert worker.stdout.readline(), "the worker failed"


def each(call, photos):
    for photo in photos:
        call(photo)


def jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def framed(path, size):
    """The photo, two thirds as high as a frame with a sensor's grain, which sets a JPEG's cost."""
    photo, frame = Image.fromarray(decode(path)), Image.new("RGB", size, (110, 100, 90))
    height = 2 * size[1] // 3
    frame.paste(photo.resize((photo.width * height // photo.height, height)), (size[0] // 4, size[1] // 6))
    grain = np.random.default_rng(0).integers(-6, 7, (size[1], size[0], 1), np.int16)
    return Image.fromarray(np.clip(np.asarray(frame) + grain, 0, 255).astype(np.uint8))


class Bench:
    def __init__(self, folder, options):
        self.folder, self.key = folder, Key.generate()
        self.checkout = options.earlier
        self.samples = samples.write_faces(folder / "faces")
        self.photos = [path for _, path in list_photos(options.faces or self.samples)][:64]
        self.few = shutil.copytree(self.samples, folder / "few", ignore=shutil.ignore_patterns("s[1-4]?"))
        self.release = self.export("release")
        self.capture, self.encoder = Capture(self.release), Encoder(self.release)
        self.packets = [self.capture.protect(photo, "central") for photo in self.photos]
        self.signatures = self.encoder.encode(self.packets)
        self.gallery = Gallery(folder / "people.db", self.release, self.key)
        self.gallery.enroll_many([str(n) for n in range(len(self.signatures))], self.signatures, insist=True)
        self.large = jpeg(framed(self.photos[0], (4000, 3000)))

    def export(self, name, **options):
        models = {"backbone": samples.backbone(), "detector": samples.detector()}
        return export_release(self.folder / name, faces=self.few, **models, **options).release

    def match(self, photo):
        sealed = self.capture.protect(photo, "central").seal(self.key.public)
        return self.gallery.identify(self.encoder.encode(Packet.unseal(sealed, self.key)))

    def calls(self):
        capture, profile, key, gallery = self.capture, self.release.profile, self.key, self.gallery
        crops = np.stack([capture.crop(photo, "central") for photo in self.photos])
        packet, signature = self.packets[0], self.signatures[0]
        frame = np.asarray(framed(self.photos[0], (640, 480)))
        sealed, sealed_signature = packet.seal(key.public), signature.seal(key.public)
        posteriors = np.random.default_rng(0).dirichlet(np.ones(1000), 10_000)
        for name, call in {
            "Release.open": lambda _: Release.open(self.release.path),
            "Profile.load": lambda _: Profile.load("balanced"),
            "Profile.calibrate, 64 crops, compact": lambda _: Profile.calibrate(crops, epsilon_mean=10),
            "Profile.calibrate, 64 crops, dctdp": lambda _: Profile.calibrate(
                crops, layout="dctdp", epsilon_mean=1
            ),
            "Profile.protect, 1 crop": lambda _: profile.protect(crops[:1]),
            "Profile.protect, 64 crops": lambda _: profile.protect(crops),
            "block_dct, 64 crops": lambda _: block_dct(crops),
            "Capture() and its first photo": lambda _: Capture(self.release).protect(frame, "central"),
            "Capture.protect, small file": lambda _: capture.protect(self.photos[0], "central"),
            "Capture.protect, 640x480 array": lambda _: capture.protect(frame, "central"),
            "Capture.protect_all, 640x480 array": lambda _: capture.protect_all(frame),
            "Capture.protect_all, 12-megapixel JPEG": lambda _: capture.protect_all(self.large),
            "Packet.seal": lambda _: packet.seal(key.public),
            "Packet.unseal": lambda _: Packet.unseal(sealed, key),
            "Signature.seal": lambda _: signature.seal(key.public),
            "Signature.unseal": lambda _: Signature.unseal(sealed_signature, key),
            "Key.generate": lambda _: Key.generate(),
            "Encoder()": lambda _: Encoder(self.release),
            "Encoder.encode, 1 packet": lambda _: self.encoder.encode(packet),
            "Encoder.encode, 64 packets": lambda _: self.encoder.encode(self.packets),
            "Gallery.identify, 1 of 64": lambda _: gallery.identify(signature),
            "Gallery.identify, 64 of 64": lambda _: gallery.identify(self.signatures),
            "Gallery.verify": lambda _: gallery.verify("0", signature),
            "Gallery.enroll and forget": lambda _: (
                gallery.enroll("new", signature, insist=True),
                gallery.forget("new"),
            ),
            "vrpi, 10,000 queries of 1,000 people": lambda _: vrpi(posteriors, np.arange(10_000) % 1000),
        }.items():
            compare({name: call}, seconds=0.25)

    def peers(self):
        import dlib

        plain = open_session(graph.unprotected(load_backbone(samples.backbone()), mirror=True))
        finder, network = (
            dlib.get_frontal_face_detector(),
            dlib.face_recognition_model_v1(str(samples.backbone())),
        )
        marks = dlib.shape_predictor(
            str(samples.backbone().with_name("shape_predictor_5_face_landmarks.dat"))
        )
        known = np.asarray(self.signatures)

        def unprotected(photo):
            crop = self.capture.crop(photo, "central").transpose(2, 0, 1)[None].astype(np.float32)
            return self.gallery.identify(
                Signature(plain.run(None, {"crop": crop})[0][0], self.release.fingerprint)
            )

        def with_dlib(photo):
            """Without upsampling or mirroring, its fastest setting."""
            image = decode(photo)
            found = [
                network.compute_face_descriptor(image, marks(image, box))
                for box in list(finder(image, 0))[:1]
            ]
            return [(known @ np.array(vector)).argmax() for vector in found]

        frames = [jpeg(framed(photo, (640, 480))) for photo in self.photos[:16]]
        for label, photos in (("small file", self.photos), ("640x480 JPEG", frames)):
            compare(
                {f"photo to match, {label}: unprotected": unprotected, "  protected and sealed": self.match},
                photos,
                2,
            )
            compare({f"photo to match, {label}: ours": self.match, "  dlib": with_dlib}, photos, 1.5)
        decoding = {
            "12-megapixel JPEG: decoding it in full": lambda data: Image.open(io.BytesIO(data)).load()
        }
        compare(
            decoding | {"  protecting it": lambda data: self.capture.protect(data, "central")},
            [self.large],
            1,
        )
        encoders = {"fp32": self.encoder} | {
            p: Encoder(self.export(p, precision=p)) for p in ("fp16", "int8")
        }
        compare(
            {
                f"Encoder.encode, {p}, {len(e.release.read('encoder.onnx')) / 1e6:.1f} MB": e.encode
                for p, e in encoders.items()
            },
            self.packets,
            1,
        )

    def opencv(self):
        backbone = load_backbone(samples.backbone())
        theirs = OpenCvPipeline(samples.detector(), backbone, self.release.manifest["mirror"])
        small = [photo.read_bytes() for photo in self.photos]
        crop = self.capture.crop(small[0], "central")[None]
        agreement = theirs(small[0]) @ graph.face_matcher(backbone, mirror=theirs.mirror)(crop)[0]
        assert agreement > 0.95, "cv2.dnn must compute the same embedding"
        int8 = Encoder(self.export("opencv-int8", precision="int8"))
        calls = {
            "ours in int8": lambda photo: int8.encode(self.capture.protect(photo, "central")),
            "ours in fp32": lambda photo: self.encoder.encode(self.capture.protect(photo, "central")),
            "OpenCV, unprotected": theirs,
        }
        frames = [jpeg(framed(photo, (640, 480))) for photo in self.photos[:16]]
        for label, photos in (("small file", small), ("640x480 JPEG", frames)):
            compare(
                {f"photo to signature, {label}: {name}": call for name, call in calls.items()}, photos, 1.5
            )

    def earlier(self):
        """Each version runs in a process of its own, and so pays the same for the pipe."""
        here = Path(pyprivface.__file__).parents[1]
        versions = {
            "ours in int8": (here, ["int8"]),
            "ours in fp32": (here, []),
            "earlier": (self.checkout, []),
        }
        with ExitStack() as workers:
            calls = {}
            for name, (package, precision) in versions.items():
                command = [sys.executable, WORKER, self.few, self.folder / name, *precision]
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
                worker = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(package)}, **pipes)
                calls[f"photo to signature: {name}"] = partial(ask, workers.enter_context(worker))
            for call in calls.values():  # wait for the exports
                call(self.photos[0])
            compare(calls, self.photos, 2)  # each photo then finds the caches cold
            runs = [self.photos[start : start + RUN] for start in range(0, len(self.photos) - RUN + 1, RUN)]
            compare({f"{name}, {RUN} in a row": partial(each, call) for name, call in calls.items()}, runs, 2)

    def verbs(self):
        (self.folder / "large.jpg").write_bytes(self.large)
        places = {
            "PYPRIVFACE_RELEASE": "release",
            "PYPRIVFACE_GALLERY": "cli.db",
            "PYPRIVFACE_KEY": "keys/key",
        }
        (self.folder / "quick.toml").write_text(RECIPE)
        for line in VERBS:
            start = time.perf_counter()
            command = [sys.executable, "-m", "pyprivface", *line.split()]
            result = subprocess.run(
                command, cwd=self.folder, env=os.environ | places, capture_output=True, text=True
            )
            finished = result.returncode in (0, 1) or result.stdout  # of 400 photos, a few may be refused
            assert finished and "Traceback" not in result.stderr, result
            print(f"pyprivface {line:47}{time.perf_counter() - start:10.2f} s", flush=True)

    def frames(self):
        frames = [np.asarray(framed(photo, (160, 160))) for photo in self.photos[:8]]
        for count, frame in zip(range(1, 50_001), itertools.cycle(frames)):
            self.match(frame)
            if count == 1000 or count % 10_000 == 0:
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                print(
                    f"after {count:6,} frames: {pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.1f} MB resident",
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--faces", help="a folder of people whose photos are timed; by default the sample faces"
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=["calls", "peers", "opencv", "earlier", "verbs", "frames"],
        default=["calls", "peers", "opencv", "verbs"],
    )
    parser.add_argument("--earlier", type=Path, help="a checkout of another commit, built in place")
    options = parser.parse_args()
    if "earlier" in options.only and not (options.earlier and (options.earlier / "pyprivface").is_dir()):
        parser.error("`--only earlier` needs --earlier with a built checkout")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_DATA_HOME"] = os.environ["XDG_CONFIG_HOME"] = (
            f"{folder}/home"  # not the user's ledger
        )
        bench = Bench(Path(folder), options)
        with bench.gallery:
            for part in options.only:
                getattr(bench, part)()


if __name__ == "__main__":
    main()
