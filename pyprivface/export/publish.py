"""The steps of an export, ending in a release that appears whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pyprivface.audit import audit_release
from pyprivface.capture import Detector
from pyprivface.encoder import Encoder
from pyprivface.errors import InputError
from pyprivface.export import checks, succession
from pyprivface.export.assemble import assemble, choose_stem
from pyprivface.export.spoiling import spoiled_signatures
from pyprivface.files import StrPath, sync_folder
from pyprivface.models import graph, hub
from pyprivface.models.backbone import describe_backbone, load_backbone, takes_packets
from pyprivface.models.builder import item_shape
from pyprivface.models.images import Pixels
from pyprivface.models.wire import require_self_contained
from pyprivface.people import list_photos, load_people
from pyprivface.profile import Profile
from pyprivface.release import DETECTOR, ENCODER, PROFILE, THRESHOLDS, Release, describe_profile
from pyprivface.thresholds import Thresholds
from pyprivface.timing import time_call


@dataclass(frozen=True)
class Exported:
    release: Release
    audit: dict[str, Any]  # the summary
    skipped: list[tuple[Path, str]]  # photos that could not be used, and why
    size_bytes: int  # of all of its files
    encode_ms: float  # one packet through the full release's encoder, on this machine
    takeover: list[str]  # sentences on the earlier releases whose signatures it takes, or has had to drop


@contextmanager
def _draft(out: Path) -> Iterator[Path]:
    """A folder that becomes `out` when the block ends well, and is gone otherwise."""
    out.parent.mkdir(parents=True, exist_ok=True)
    folder = out.with_name(f".release-{secrets.token_hex(6)}.tmp")
    folder.mkdir()
    try:
        yield folder
        folder.rename(out)  # replaces nothing but an empty folder
        sync_folder(out.parent)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def export_release(
    out: StrPath,
    *,
    faces: StrPath,
    profile: Profile | StrPath = "balanced",
    backbone: Any = hub.BACKBONE,
    detector: StrPath = hub.DETECTOR,
    pixels: Pixels | None = None,
    mirror: bool = True,
    precision: str = "fp32",
    client_only: bool = False,
    succeeds: StrPath | Sequence[StrPath] = (),
    **audit: Any,
) -> Exported:
    """Write a release to the new folder `out`, with thresholds set on `faces` and an audit run on them.

    `faces` has a subfolder of photos for each person. `backbone` and `detector` are files or hub ids,
    and `backbone` may also be a torch.nn.Module.
    `succeeds` names earlier releases whose signatures and galleries it must take.
    `audit` goes to `audit_release`: ledger, key, max_vrpi, deployment, pictures, deep, trained_on, attackers.
    """
    target = Path(out).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{out} exists already, and galleries may depend on it. Export to a new folder.")
    if precision not in checks.TOLERANCE:
        raise InputError(f"There is no precision {precision!r}. Choose fp32, fp16 or int8.")
    if audit.get("pictures") and Path(audit["pictures"]).resolve().is_relative_to(target):
        raise InputError("Pictures show faces, and a release gets shipped. Write them outside its folder.")
    predecessors = succession.open_predecessors(succeeds)
    list_photos(faces)  # fail before any download
    profile = profile if isinstance(profile, Profile) else Profile.load(profile)
    files = {PROFILE: profile.to_bytes(), DETECTOR: hub.locate(detector).read_bytes()}
    require_self_contained(files[DETECTOR], str(detector))
    model = load_backbone(backbone, pixels)
    people = load_people(faces, Detector(files[DETECTOR]))
    checks.require_pairs(people.labels)

    stem = choose_stem(profile, model, people.crops)
    files[ENCODER] = assemble(profile, stem, model, people.crops, precision=precision, mirror=mirror)
    facts: dict[str, Any] = {
        "profile": describe_profile(profile),
        "backbone": describe_backbone(backbone, model),
        "dimension": item_shape(model.graph.output[0])[0],
        "precision": precision,
        "mirror": mirror and not takes_packets(model),
    }
    matcher = None if takes_packets(model) else graph.face_matcher(model)

    with _draft(target) as folder:
        encoder = Encoder(Release.write(folder, files, facts))
        vectors = encoder.encode_crops(people.crops, label="Setting thresholds")
        encode_ms = time_call(encoder.encode_values, [profile.protect(people.crops[:1])], 0.1).p50_us / 1e3
        equal_error = checks.require_distinct(vectors, people.labels)
        spoiled, faceless = ([], []) if client_only else spoiled_signatures(encoder, people)
        thresholds = Thresholds.fit(vectors, people.labels, spoiled, faceless)
        thresholds, facts["succeeds"] = succession.succeed(predecessors, thresholds, vectors, people)
        files[THRESHOLDS] = thresholds.to_bytes()
        facts["calibration"] = {
            "people": len(people.names),
            "photos": len(vectors),
            "equal_error_rate": equal_error,
        }
        draft = Release.write(folder, files, facts)
        report = audit_release(
            draft,
            people,
            name=target.name,
            matcher=matcher,
            signatures=vectors,
            stem=stem and stem.SerializeToString(),
            **audit,
        )
        if client_only:  # a stem is a decoder, which a client has no use for
            files = {PROFILE: replace(profile, stem=None).to_bytes(), DETECTOR: files[DETECTOR]}
            for name in (ENCODER, THRESHOLDS):
                (folder / name).unlink()
        written = Release.write(folder, files | report.files(), facts)
        report.record()  # first: after a kill, the ledger may count a release too many, but never too few
        size = sum(file.stat().st_size for file in folder.iterdir())
    takeover = [] if client_only else succession.describe(written, predecessors)
    return Exported(
        replace(written, path=Path(out)), report.summary, people.skipped, size, encode_ms, takeover
    )
