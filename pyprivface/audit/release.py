"""The audit of a face release: its pressure, and what can be rebuilt from its outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pyprivface.audit.attackers.evidence import Artifact, Features
from pyprivface.audit.attackers.tuning import onnx_tuner
from pyprivface.audit.errors import AuditError
from pyprivface.audit.leaks.channel import Crops
from pyprivface.audit.leaks.parties import Lineup, attack_parties
from pyprivface.audit.leaks.pictures import contact_sheet
from pyprivface.audit.ledger.panel import Photos
from pyprivface.audit.pressure import Missing
from pyprivface.audit.report import Report
from pyprivface.audit.report.subject import Audited
from pyprivface.audit.review import Options, Review
from pyprivface.audit.split import Indices
from pyprivface.encoder import Encoder
from pyprivface.files import StrPath, write_atomic
from pyprivface.people import People
from pyprivface.release import ENCODER, Release


def _check_pictures(path: Path, release: Release) -> None:
    if path.suffix.lower() != ".png" or not path.parent.is_dir():
        raise AuditError(f"Pictures need a .png file in a folder that exists, not {path}.")
    if path.resolve().is_relative_to(release.path.resolve()):
        raise AuditError("Pictures show faces, and a release gets shipped. Write them outside its folder.")


def audit_release(
    release: Release,
    people: People,
    *,
    name: str | None = None,
    pictures: StrPath | None = None,
    matcher: Callable[[Crops], Features] | None = None,
    stem: bytes | None = None,
    signatures: Features | None = None,
    **options: Any,
) -> Report:
    """Audit a release on labelled photos, alone and with its ledger. `options` are those of `Options`.

    `matcher` embeds unprotected crops, for comparison and to name rebuilt faces; by default the release does.
    `stem` is the encoder's, where the profile has none. `signatures` are the release's for
    `people.crops`, if the caller has them. Nothing is recorded until `report.record()`.
    """
    if pictures is not None:
        _check_pictures(Path(pictures), release)
    review = Review(Photos.aligned(people), Options(**options))
    profile, deep = release.profile, review.options.deep
    encode = partial(Encoder(release).encode_crops, label="Encoding")

    def signatures_of(rows: Indices) -> Features:
        return encode(people.crops[rows]) if signatures is None else signatures[rows]

    model, name = release.read(ENCODER), name or release.path.resolve().name
    tuner = onnx_tuner(model, lambda: review.spread(people.crops.__getitem__), profile.protect)
    artifact = Artifact(name, review.spread(signatures_of), tuner=tuner if deep else None)
    unprotected = matcher and partial(review.spread, lambda rows: matcher(people.crops[rows]))
    report = review.run(artifact, "release", (release.fingerprint + profile.fingerprint).hex(), unprotected)
    report = report.with_findings(release=Audited.of(release))

    lineup = Lineup.draw(people, review.split, review.rows, 16 if profile.layout.upsampled else 40)
    if lineup is None:
        return report.with_findings(leaks=Missing("it needs at least four people"))
    stem = stem or profile.stem
    leaks, rebuilt = attack_parties(profile, lineup, signatures_of, matcher or encode, stem, deep)
    if pictures is not None:
        write_atomic(pictures, contact_sheet(rebuilt))
    return report.with_findings(
        leaks=replace(leaks, matcher="the unprotected backbone") if matcher else leaks
    )
