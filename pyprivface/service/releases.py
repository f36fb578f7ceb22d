"""The part of a release that clients are given."""

from __future__ import annotations

import hashlib

from pyprivface.errors import FormatError
from pyprivface.release import DETECTOR, ENCODER, MANIFEST, PROFILE, THRESHOLDS, Release

# Not the audit, which shows faces and names of the people that it was made with.
CLIENT_FILES = (PROFILE, DETECTOR, ENCODER, THRESHOLDS)


def client_files(release: Release) -> dict[str, bytes]:
    manifest = (release.path / MANIFEST).read_bytes()
    if hashlib.sha256(manifest).hexdigest() != release.digest:
        raise FormatError(f"{release.path} changed while it was being opened. Start again.")
    return {MANIFEST: manifest, **{name: release.read(name) for name in CLIENT_FILES}}
