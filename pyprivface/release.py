"""A release: a folder with everything that clients and matchers must agree on."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pyprivface.errors import FormatError, InputError
from pyprivface.files import StrPath, write_atomic
from pyprivface.models.wire import require_self_contained
from pyprivface.profile import Profile
from pyprivface.thresholds import Thresholds

FORMAT = 1
MANIFEST = "manifest.json"
PROFILE = "capture.profile"
DETECTOR = "detector.onnx"
ENCODER = "encoder.onnx"
THRESHOLDS = "thresholds.json"
MAX_BYTES = 1 << 31  # for all files together
MAX_MANIFEST_BYTES = 1 << 24


def _read_inside(folder: Path, name: str, limit: int) -> bytes:
    path = (folder / name).resolve()
    if Path(name).name != name or not path.is_relative_to(folder.resolve()):
        raise FormatError(f"{name} leads out of the release {folder}. Use a release as it was exported.")
    if not path.is_file():
        raise FormatError(f"{folder} has no {name}. Pass a whole folder as `pyprivface export` wrote it.")
    if path.stat().st_size > limit:
        raise FormatError(f"{name} is too large for a release, which holds 2 GiB. Export a smaller model.")
    return path.read_bytes()


def _require_pinned(folder: Path, found: str, pinned: str) -> None:
    if not isinstance(pinned, str) or not re.fullmatch("[0-9a-f]{64}", pinned := pinned.strip().lower()):
        raise InputError(f"A release's digest is the 64 hex digits that export printed, not {pinned!r:.80}.")
    if found != pinned:
        raise FormatError(
            f"{folder} is not the pinned release: its digest is {found}. Get the release again, or the "
            "digest of the new one from whoever exported it."
        )


def describe_profile(profile: Profile) -> dict[str, Any]:
    """What a manifest states about its profile."""
    names = "layout", "epsilon_total", "epsilon_mean", "delta", "card"
    facts = {name: getattr(profile, name) for name in names}
    return {"fingerprint": profile.fingerprint.hex(), "values": profile.span.size, **facts}


@dataclass(frozen=True, eq=False)
class Release:
    """Holds the bytes that it checked, so a later change to the folder does not reach it."""

    path: Path
    manifest: dict[str, Any] = field(repr=False)
    _files: dict[str, bytes] = field(repr=False)
    digest: str = field(repr=False)  # SHA-256 of the manifest, which holds that of every other file

    @classmethod
    def open(cls, path: StrPath, *, digest: str | None = None, only: Collection[str] | None = None) -> Self:
        """With the `digest` that export printed, no other release opens. `only` names the files to read."""
        folder = Path(path)
        text = _read_inside(folder, MANIFEST, MAX_MANIFEST_BYTES)
        found = hashlib.sha256(text).hexdigest()
        if digest is not None:
            _require_pinned(folder, found, digest)
        try:
            manifest = json.loads(text)
            if manifest["format"] != FORMAT:
                raise FormatError(f"{folder} has format {manifest['format']}. Upgrade pyprivface to open it.")
            files: dict[str, bytes] = {}
            room = MAX_BYTES
            for name, expected in manifest["files"].items():
                if only is not None and name not in only:
                    continue
                files[name] = _read_inside(folder, name, room)
                room -= len(files[name])
                if hashlib.sha256(files[name]).hexdigest() != expected:
                    raise FormatError(f"{folder / name} was changed or damaged. Copy the release again.")
            for name in files.keys() & {DETECTOR, ENCODER}:
                require_self_contained(files[name], str(folder / name))
            if not {PROFILE, DETECTOR} <= files.keys() or (ENCODER in files and manifest["dimension"] < 1):
                raise ValueError
            release = cls(folder, manifest, files, found)
            release._check()
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            raise FormatError(f"{folder / MANIFEST} is damaged. Copy the release again.") from None
        return release

    def _check(self) -> None:
        """What the manifest states must be what the files do, and the files must be of known formats."""
        if "profile" in self.manifest:
            actual = describe_profile(self.profile)
            for name, stated in self.manifest["profile"].items():
                if name != "card" and stated != actual.get(name, stated):
                    raise FormatError(
                        f"{self.path / MANIFEST} states {name} {stated!r:.40}, but its profile has "
                        f"{actual[name]}. Do not use this release: get it again, or export it again."
                    )
        if THRESHOLDS in self._files:
            _ = self.thresholds
        if ENCODER in self._files:
            _ = self.comparable

    @classmethod
    def write(cls, folder: Path, files: dict[str, bytes], facts: dict[str, Any]) -> Self:
        """Write files and their manifest into an existing folder, and open the result."""
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        manifest = json.dumps({"format": FORMAT, **facts, "files": digests}, indent=2) + "\n"
        for name, data in {**files, MANIFEST: manifest.encode()}.items():
            write_atomic(folder / name, data)
        return cls.open(folder)

    def read(self, name: str) -> bytes:
        self._require(name)
        return self._files[name]

    @cached_property
    def profile(self) -> Profile:
        return Profile.from_bytes(self.read(PROFILE))

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds.from_bytes(self.read(THRESHOLDS))

    @property
    def fingerprint(self) -> bytes:
        """Of the encoder. Signatures carry it; packets carry `profile.fingerprint`."""
        self._require(ENCODER)
        return bytes.fromhex(self.manifest["files"][ENCODER])[:16]

    @cached_property
    def comparable(self) -> frozenset[bytes]:
        """The fingerprints of all signatures that its thresholds hold for: its own, and those it succeeds."""
        earlier = (bytes.fromhex(entry["fingerprint"]) for entry in self.manifest.get("succeeds", []))
        return frozenset([self.fingerprint, *earlier])

    @property
    def dimension(self) -> int:
        """Of a signature."""
        self._require(ENCODER)
        return int(self.manifest["dimension"])

    def _require(self, name: str) -> None:
        if name not in self._files:
            raise FormatError(
                f"{self.path} has no {name}. A client-only release can only protect: use the full release."
            )
