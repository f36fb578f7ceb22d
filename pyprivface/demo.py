"""The whole product on the sample faces. Every figure is measured as it runs."""

import secrets
import shutil
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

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
from pyprivface.sealing.personal import PersonalKey
from pyprivface.sealing.signature import Signature
from pyprivface.timing import time_call

# Of the 40 people, thresholds and audit see the first 20. Ten more are enrolled, and ten are strangers.
MEMBERS = [f"s{n}" for n in range(21, 31)]
STRANGERS = [f"s{n}" for n in range(31, 41)]
ENROLLED_PHOTOS = ("1", "2", "3")

Enrolments = dict[str, list[Signature]]
Visits = list[tuple[str, Signature]]  # with whose face each shows


@dataclass(frozen=True)
class SignIns:
    """How many attempts of each kind got in."""

    owners: int  # of `member_photos`
    photos_without_key: int  # of `member_photos`
    thieves_with_key: int  # of `stranger_photos`


@dataclass(frozen=True)
class Outcome:
    member_photos: int
    named_rightly: int
    named_wrongly: int
    stranger_photos: int
    strangers_let_in: int
    accuracy: float
    sign_ins: SignIns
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
    crops = [capture.crop(photo, "central")[None] for photo in photos]
    return time_call(capture.profile.protect, crops, seconds=0.02).p50_us


def _on_device(gallery: Gallery, enrolments: Enrolments, visits: Visits) -> list[tuple[str, str | None]]:
    """A door: who came, and whom the gallery took them for."""
    for person, signatures in enrolments.items():
        gallery.enroll_each([person] * len(signatures), signatures)
    matches = gallery.identify([signature for _, signature in visits])
    return [
        (person, match.name if match else None) for (person, _), match in zip(visits, matches, strict=True)
    ]


def _with_personal_keys(gallery: Gallery, key: Key, enrolments: Enrolments, visits: Visits) -> SignIns:
    """A site, whose matcher gets nothing but sealed, locked signatures."""
    devices = {person: PersonalKey.generate() for person in enrolments}

    def sent(device: PersonalKey, signature: Signature) -> Signature:
        challenge = secrets.token_bytes(16)
        return Signature.unseal(device.lock(signature).seal(key.public, challenge), key, challenge)

    def signs_in(name: str, device: PersonalKey, signature: Signature) -> bool:
        return not signature.poor and bool(gallery.verify(name, sent(device, signature)))

    for person, signatures in enrolments.items():
        gallery.enroll_each([person] * len(signatures), [sent(devices[person], each) for each in signatures])
    own = [(person, signature) for person, signature in visits if person in devices]
    others = [signature for person, signature in visits if person not in devices]
    return SignIns(
        owners=sum(signs_in(person, devices[person], signature) for person, signature in own),
        photos_without_key=sum(
            signs_in(person, PersonalKey.generate(), signature) for person, signature in own
        ),
        thieves_with_key=sum(
            signs_in(victim, devices[victim], face) for victim, face in zip(cycle(devices), others)
        ),
    )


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
            precision="int8",
            ledger=scratch / "ledger",
            key=key,
        )
        marker.touch()
        if not (out / "faces").exists():
            shutil.copytree(faces, out / "faces")

        release = exported.release
        capture, encoder = Capture(release), Encoder(release)
        photos = [(person, path) for person, path in list_photos(faces) if person in MEMBERS + STRANGERS]
        enrolments, visits = defaultdict(list), []
        for person, path in track(photos, "Protecting and encoding"):
            packet = capture.protect(path, "central")
            if person in MEMBERS and path.stem in ENROLLED_PHOTOS:
                enrolments[person].append(encoder.encode(packet))
            else:
                visits.append((person, encoder.encode(packet)))
        with Gallery(scratch / "door.db", release, key) as gallery:
            answers = _on_device(gallery, enrolments, visits)
        with Gallery(scratch / "site.db", release, key) as gallery:
            sign_ins = _with_personal_keys(gallery, key, enrolments, visits)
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
        sign_ins=sign_ins,
        accuracy=(right + strangers.count(None)) / len(answers),
        epsilon_total=release.profile.epsilon_total,
        epsilon_mean=release.profile.epsilon_mean,
        packet_bytes=len(packet.seal(key.public)),
        kernel_microseconds=kernel,
        target=active_target(),
        audit=exported.audit,
        release=release.path,
        report=release.path / "audit.html",
    )
