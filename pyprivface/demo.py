"""The whole product on the sample faces. Every figure is measured as it runs."""

import shutil
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyprivface import samples
from pyprivface.capture import Capture
from pyprivface.encoder import Encoder
from pyprivface.export import export_release
from pyprivface.files import StrPath
from pyprivface.gallery import Gallery
from pyprivface.kernels import active_target
from pyprivface.people import list_photos
from pyprivface.progress import track
from pyprivface.sealing.keys import Key
from pyprivface.sealing.packet import Packet

# Of the 40 people, thresholds and audit see the first 20. Ten more are enrolled, and ten are strangers.
MEMBERS = [f"s{n}" for n in range(21, 31)]
STRANGERS = [f"s{n}" for n in range(31, 41)]
ENROLLED_PHOTOS = ("1", "2", "3")


@dataclass(frozen=True)
class Outcome:
    member_photos: int
    named_rightly: int
    named_wrongly: int
    stranger_photos: int
    strangers_let_in: int
    accuracy: float
    epsilon_total: float
    epsilon_mean: float
    packet_bytes: int
    kernel_microseconds: float
    target: str
    audit: dict[str, Any]
    release: Path
    report: Path


def _kernel_microseconds(capture: Capture, photos: list[Path]) -> float:
    """The median over calls on one crop each."""
    times = []
    for crop in [capture.crop(photo, "central")[None] for photo in photos] * 50:
        start = time.perf_counter()
        capture.profile.protect(crop)
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1e6


def run_demo(out: StrPath) -> Outcome:
    """Leaves out/release and, to try it on, out/faces."""
    out = Path(out)
    marker = out / ".made-by-demo"  # only then is the release there ours to replace
    if marker.exists():
        shutil.rmtree(out / "release", ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        scratch, key = Path(name), Key.generate()
        faces = samples.write_faces(scratch / "faces")
        shutil.copytree(faces, scratch / "calibration", ignore=shutil.ignore_patterns(*MEMBERS, *STRANGERS))
        exported = export_release(
            out / "release",
            faces=scratch / "calibration",
            backbone=samples.backbone(),
            detector=samples.detector(),
            ledger=scratch / "ledger",
            key=key,
        )
        marker.touch()
        if not (out / "faces").exists():
            shutil.copytree(faces, out / "faces")

        release = exported.release
        capture, encoder = Capture(release), Encoder(release)
        photos = [(person, path) for person, path in list_photos(faces) if person in MEMBERS + STRANGERS]
        queries = []
        with Gallery(scratch / "people.db", release, key) as gallery:
            for person, path in track(photos, "Protecting and encoding"):
                sealed = capture.protect(path, "central").seal(key.public)
                signature = encoder.encode(Packet.unseal(sealed, key))
                if person in MEMBERS and path.stem in ENROLLED_PHOTOS:
                    gallery.enroll(person, signature)
                else:
                    queries.append((person, signature))
            answers = [
                (person, match and match.name)
                for person, query in queries
                for match in [gallery.identify(query)]
            ]
        kernel = _kernel_microseconds(capture, [path for _, path in photos[::10]])

    members = [(person, answer) for person, answer in answers if person in MEMBERS]
    strangers = [answer for person, answer in answers if person in STRANGERS]
    right = sum(answer == person for person, answer in members)
    return Outcome(
        member_photos=len(members),
        named_rightly=right,
        named_wrongly=sum(answer not in (person, None) for person, answer in members),
        stranger_photos=len(strangers),
        strangers_let_in=len(strangers) - strangers.count(None),
        accuracy=(right + strangers.count(None)) / len(answers),
        epsilon_total=release.profile.epsilon_total,
        epsilon_mean=release.profile.epsilon_mean,
        packet_bytes=len(sealed),
        kernel_microseconds=kernel,
        target=active_target(),
        audit=exported.audit,
        release=release.path,
        report=release.path / "audit.html",
    )
