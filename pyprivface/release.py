"""A release: a folder with everything that clients and matchers must agree on."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pyprivface.errors import FormatError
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


@dataclass(frozen=True, eq=False)
class Release:
    """Holds the bytes that it checked, so a later change to the folder does not reach it."""

    path: Path
    manifest: dict[str, Any] = field(repr=False)
    _files: dict[str, bytes] = field(repr=False)

    @classmethod
    def open(cls, path: StrPath) -> Self:
        folder = Path(path)
        try:
            manifest = json.loads(_read_inside(folder, MANIFEST, MAX_MANIFEST_BYTES))
            if manifest["format"] != FORMAT:
                raise FormatError(f"{folder} has format {manifest['format']}. Upgrade pyprivface to open it.")
            files: dict[str, bytes] = {}
            room = MAX_BYTES
            for name, digest in manifest["files"].items():
                files[name] = _read_inside(folder, name, room)
                room -= len(files[name])
                if hashlib.sha256(files[name]).hexdigest() != digest:
                    raise FormatError(f"{folder / name} was changed or damaged. Copy the release again.")
            for name in files.keys() & {DETECTOR, ENCODER}:
                require_self_contained(files[name], str(folder / name))
            if not {PROFILE, DETECTOR} <= files.keys() or (ENCODER in files and manifest["dimension"] < 1):
                raise ValueError
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise FormatError(f"{folder / MANIFEST} is damaged. Copy the release again.") from None
        return cls(folder, manifest, files)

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
