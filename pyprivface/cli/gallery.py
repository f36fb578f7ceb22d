"""keygen, enroll, identify, verify, forget, and the care of a gallery.

The exit status is 0 for yes, 1 for no (a stranger, or nobody of that name) and 2 for an error.
"""

import math
import os
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyprivface.cli.options import (
    ChallengeOption,
    DigestOption,
    FaceChoice,
    FaceOption,
    GalleryOption,
    JsonOption,
    KeyOption,
    PersonalKeyOption,
    ReleaseOption,
    each_item,
    files_in,
    show,
)
from pyprivface.errors import InputError

if TYPE_CHECKING:
    from pyprivface.gallery import Gallery
    from pyprivface.gallery.folder import Enrolment
    from pyprivface.intake import Intake

RateOption = Annotated[
    float, typer.Option("--false-match-rate", help="The chance that one search lets a stranger in.")
]
FILES_HELP = "Photos, sealed packets or sealed signatures, or folders of them."

care = typer.Typer(
    help="List, check, back up, restore, copy or re-encrypt a gallery, or revoke a key.", no_args_is_help=True
)


def register(app: typer.Typer) -> None:
    for command in (keygen, enroll, identify, verify, forget):
        app.command()(command)
    app.add_typer(care, name="gallery")


def keygen(
    key: KeyOption,
    personal: Annotated[
        bool, typer.Option("--personal", help="Make one person's key, not a matcher's.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make a key, and beside it KEY.pub for clients. Keep the key apart from the gallery."""
    from pyprivface import Key, PersonalKey

    if personal:
        (mine := PersonalKey.generate()).save(key)
        text = f"Wrote {key}: keep it on this person's device, for one service.\nIts id is {mine.id.hex()}."
        return show({"key": key, "id": mine.id.hex()}, text, as_json)
    new, public = Key.generate(), Path(f"{key}.pub")
    if public.exists() and not key.exists():
        raise InputError(f"{public} exists, and belongs to another key. Choose another path.")
    new.save(key)
    new.public.save(public)
    text = f"Wrote {key}: back it up, since no gallery opens without it.\nWrote {public}: give it to clients."
    show({"key": key, "public_key_file": public, "public_key": str(new.public)}, text, as_json)


def enroll(
    who: Annotated[str, typer.Argument(help="A name; or alone, a folder with a subfolder for each person.")],
    release: ReleaseOption,
    gallery: GalleryOption,
    key: KeyOption,
    files: Annotated[list[Path] | None, typer.Argument(help=FILES_HELP)] = None,
    expires_in_days: Annotated[
        float | None,
        typer.Option(min=0, max=1e6, help="Erase this person, or a folder's new people, after so many days."),
    ] = None,
    insist: Annotated[bool, typer.Option("--insist", help="Compare no faces, as for a twin.")] = False,
    face: FaceOption = FaceChoice.only,
    challenge: ChallengeOption = "",
    personal_key: PersonalKeyOption = None,
    digest: DigestOption = None,
    as_json: JsonOption = False,
) -> None:
    """Enrol a person, or a folder of people. A folder adds no duplicates, and nobody who was erased."""
    from pyprivface.gallery.folder import enroll_files, enroll_folder
    from pyprivface.people import list_photos

    if personal_key and not files:
        raise InputError("A personal key is for one person. Give a name and that person's files.")
    named = [(who, path) for path in files_in(files)] if files else list_photos(who)
    if math.isnan(expires_in_days or 0):
        raise InputError("--expires-in-days takes a number.")
    opened, intake = _matcher(
        release, digest, gallery, key, personal_key, face, challenge, len(named), create=True
    )
    with opened:
        expires = None if expires_in_days is None else timedelta(expires_in_days)
        if files:
            report = enroll_files(opened, intake, named, expires=expires, insist=insist, by_name=True)
        else:
            report = enroll_folder(opened, intake, who, expires=expires, insist=insist)
        people = len(opened)
    skipped = [{"file": path, "error": reason} for path, reason in report.skipped]
    lines = [*_enrolment_lines(report), f"People enrolled: {people}."]
    show(asdict(report) | {"skipped": skipped, "people": people}, "\n".join(lines), as_json)
    raise typer.Exit(2 if skipped else 0)


def _enrolment_lines(report: Enrolment) -> list[str]:
    lines = [f"Skipped {path}: {reason}" for path, reason in report.skipped]
    lines += [f"Left out {path}: it is in no person's folder. Move it into one." for path in report.outside]
    if report.erased:
        names = ", ".join(map(repr, report.erased))
        lines.append(f"Left out as forgotten or expired, until enrolled by name: {names}.")
    if report.without_signature:
        lines.append(
            f"Not enrolled, for want of a usable photo: {', '.join(map(repr, report.without_signature))}."
        )
    return [*lines, f"{report.added} added, {report.known} already there, {len(report.skipped)} skipped."]


def identify(
    files: Annotated[list[Path], typer.Argument(help=FILES_HELP)],
    release: ReleaseOption,
    gallery: GalleryOption,
    key: KeyOption,
    top: Annotated[int, typer.Option(min=0, max=1000, help="Also list this many nearest people.")] = 0,
    rate: RateOption = 0.001,
    face: FaceOption = FaceChoice.only,
    challenge: ChallengeOption = "",
    personal_key: PersonalKeyOption = None,
    digest: DigestOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say who each file shows. Exits with 1 if any is a stranger."""
    files = files_in(files)
    opened, intake = _matcher(
        release, digest, gallery, key, personal_key, face, challenge, len(files), false_match_rate=rate
    )

    def search(path: Path) -> dict[str, Any]:
        signature, faces = intake.read(path)
        found = [asdict(match) for match in opened.candidates(signature, top or 1)]
        best = found[0] if found and found[0]["accepted"] else None
        return {"match": best, "candidates": found[:top], "faces": [seen.to_json() for seen in faces]}

    with opened:
        _report(each_item(files, search, "Identifying"), as_json)


def verify(
    name: str,
    files: Annotated[list[Path], typer.Argument(help=FILES_HELP)],
    release: ReleaseOption,
    gallery: GalleryOption,
    key: KeyOption,
    rate: RateOption = 0.001,
    face: FaceOption = FaceChoice.only,
    challenge: ChallengeOption = "",
    personal_key: PersonalKeyOption = None,
    digest: DigestOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say whether each file shows this person. Exits with 0 only if all do."""
    files = files_in(files)
    opened, intake = _matcher(
        release, digest, gallery, key, personal_key, face, challenge, len(files), false_match_rate=rate
    )

    def compare(path: Path) -> dict[str, Any]:
        signature, faces = intake.read(path)
        match = opened.verify(name, signature)
        return {"match": asdict(match) if match else None, "faces": [seen.to_json() for seen in faces]}

    with opened:
        _report(each_item(files, compare, "Verifying"), as_json)


def forget(names: list[str], gallery: GalleryOption, key: KeyOption, as_json: JsonOption = False) -> None:
    """Erase people for good. Exits with 1 if any of them was not enrolled."""
    with _open(gallery, key) as opened:
        unknown = [name for name in names if name not in opened]
        erased = opened.forget(names)
    lines = [f"Signatures erased: {erased}.", *(f"Nobody was enrolled as {name!r}." for name in unknown)]
    show({"erased": erased, "unknown": unknown}, "\n".join(lines), as_json)
    raise typer.Exit(1 if unknown else 0)


@care.command("list")
def list_people(
    gallery: GalleryOption,
    key: KeyOption,
    not_in: Annotated[
        str | None, typer.Option(help="Only those who have yet to move to this other gallery.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Each person's name, number of signatures, expiry and personal keys."""
    with _open(gallery, key) as opened:
        people = opened.people()
    if not_in is not None:
        with _open(not_in, key) as other:
            people = [p for p in people if p.name not in other and not other.was_erased(p.name)]
    lines = [
        f"{p.name}\t{p.signatures}"
        + (f"\tuntil {p.expires:%F %R} UTC" if p.expires else "")
        + "".join(f"\tkey {key}" for key in p.keys)
        for p in people
    ]
    show(
        [vars(person) for person in people],
        "\n".join(lines) or f"Nobody is {'left' if not_in else 'enrolled'}.",
        as_json,
    )


@care.command()
def revoke(
    key_id: Annotated[str, typer.Argument(help="As `gallery list` shows it.")],
    gallery: GalleryOption,
    key: KeyOption,
    as_json: JsonOption = False,
) -> None:
    """Erase what one personal key locked, as for a lost device. Exits with 1 if it was not enrolled."""
    with _open(gallery, key) as opened:
        erased = opened.revoke(key_id)
    show(
        {"erased": erased}, f"Signatures erased: {erased}." if erased else "No such key is enrolled.", as_json
    )
    raise typer.Exit(0 if erased else 1)


@care.command()
def check(gallery: GalleryOption, key: KeyOption, as_json: JsonOption = False) -> None:
    """Authenticate every stored byte, and erase whoever has expired."""
    with _open(gallery, key) as opened:
        opened.check()
        lines = ["The gallery is sound."]
        if overdue := opened.overdue:
            lines.append(f"It is read-only, so people who have expired are hidden but not erased: {overdue}.")
        _summarise("\n".join(lines), opened, as_json)


@care.command("backup")
@care.command()
def copy(destination: str, gallery: GalleryOption, key: KeyOption, as_json: JsonOption = False) -> None:
    """Copy the gallery, while in use, to a new file or database."""
    with _open(gallery, key) as opened:
        opened.copy(destination)
        _summarise(
            "Copied. The same key opens the copy, and later erasures do not reach it.", opened, as_json
        )


@care.command()
def restore(
    backup: str,
    gallery: GalleryOption,
    key: KeyOption,
    live: Annotated[
        str | None,
        typer.Option(help="The gallery whose erasures apply, even if damaged. Default: $PYPRIVFACE_GALLERY."),
    ] = None,
    no_live: Annotated[bool, typer.Option("--no-live", help="Apply no gallery's erasures.")] = False,
    backup_key: Annotated[Path | None, typer.Option(help="For a backup from before a rotation.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a new gallery from a backup, without those whom the live gallery has erased since."""
    from pyprivface import Key
    from pyprivface import gallery as galleries

    if no_live and live is not None:
        raise InputError("Give only one of --live and --no-live.")
    usual = os.environ.get("PYPRIVFACE_GALLERY")
    if live is None and not no_live and usual and usual not in (gallery, backup):
        live = usual if galleries.exists(usual) else None
    old = Key.load(backup_key) if backup_key else None
    restored = galleries.restore(backup, gallery, Key.load(key), live=live, backup_key=old)
    lines = [
        f"Restored. Left out as forgotten or expired since the backup: {restored.erased}."
        if live is not None
        else "Restored without --live, so forget again whoever was forgotten since the backup.",
        f"People: {restored.people}. Signatures: {restored.signatures}.",
    ]
    show(asdict(restored), "\n".join(lines), as_json)


@care.command()
def rotate(new_key: Path, gallery: GalleryOption, key: KeyOption, as_json: JsonOption = False) -> None:
    """Re-encrypt under the key in NEW_KEY, and write NEW_KEY.pub. If interrupted, run it again.

    After a breach, make NEW_KEY with keygen first, so that both secrets change. If there is no such file,
    it is made with the same public key, and clients need no change.
    """
    from pyprivface import Key
    from pyprivface.gallery import WrongKeyError

    try:
        with _open(gallery, key) as opened:
            opened.rotate(new_key)
    except WrongKeyError:
        if not new_key.exists():  # else an earlier run may have finished unheard
            raise
    lines = [
        f"Now only {new_key} opens it. First take a new backup of the gallery, since the older ones need the "
        f"old key, and back up {new_key} as it is now. Only then destroy {key}.",
        f"The public key is the same, so {key} still opens what clients seal. If it was stolen, make a key "
        "with `pyprivface keygen` and rotate to that."
        if Key.load(new_key).public == Key.load(key).public
        else f"Give {new_key}.pub to every client: what they seal to the old one no longer opens here.",
    ]
    with _open(gallery, new_key) as opened:
        _summarise("\n".join(lines), opened, as_json)


def _open(gallery: str, key: Path) -> Gallery:
    from pyprivface import Gallery, Key

    return Gallery(gallery, None, Key.load(key))


def _matcher(
    release: Path,
    digest: str | None,
    gallery: str,
    key: Path,
    personal_key: Path | None,
    face: FaceChoice,
    challenge: str,
    files: int,
    **options: Any,
) -> tuple[Gallery, Intake]:
    from pyprivface import Gallery, Key, PersonalKey, Release
    from pyprivface.intake import Intake

    secret, opened = Key.load(key), Release.open(release, digest=digest)
    mine = PersonalKey.load(personal_key) if personal_key else None
    intake = Intake(
        opened, secret, face=face.value, challenge=challenge.encode(), personal_key=mine, files=files
    )
    return Gallery(gallery, opened, secret, **({"create": False} | options)), intake


def _summarise(what: str, gallery: Gallery, as_json: bool) -> None:
    people, signatures = len(gallery), gallery.size
    show(
        {"people": people, "signatures": signatures},
        f"{what}\nPeople: {people}. Signatures: {signatures}.",
        as_json,
    )


def _describe(match: dict[str, Any] | None) -> str:
    if not match:
        return "no match"
    chance = f"{match['false_match_chance']:.1g}{', extrapolated' * match['extrapolated']}"
    return f"{match['name']} (score {match['score']:.3f}, false-match chance {chance})"


def _report(results: list[dict[str, Any]], as_json: bool) -> None:
    lines = []
    for result in results:
        lines.append(f"{result['file']}: {result.get('error') or _describe(result['match'])}")
        lines += [f"  candidate {_describe(match)}" for match in result.get("candidates", [])]
    show(results, "\n".join(lines), as_json)
    raise typer.Exit(max(2 if "error" in result else int(not result["match"]) for result in results))
