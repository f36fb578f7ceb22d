"""The part of a release that clients are given, and their copy of it."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from pyprivface.errors import FormatError
from pyprivface.files import write_atomic
from pyprivface.release import DETECTOR, ENCODER, MANIFEST, MAX_BYTES, PROFILE, THRESHOLDS, Release
from pyprivface.service.transport import Transport

# Not the audit, which shows faces and names of the people that it was made with.
CLIENT_FILES = (PROFILE, DETECTOR, ENCODER, THRESHOLDS)


def client_files(release: Release) -> dict[str, bytes]:
    manifest = (release.path / MANIFEST).read_bytes()
    if hashlib.sha256(manifest).hexdigest() != release.digest:
        raise FormatError(f"{release.path} changed while it was being opened. Start again.")
    return {MANIFEST: manifest, **{name: release.read(name) for name in CLIENT_FILES}}


def download(transport: Transport, pinned: str | None) -> Release:
    """From the user's cache, where that holds it whole. Every file is checked against the digest."""
    listing = transport.call("/release")
    digest = str(listing.get("digest"))
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise FormatError("The service's answer names no release. Check its address.")
    if pinned is not None and digest != pinned.strip().lower():
        raise FormatError(
            f"The service has the release {digest}, and not the pinned one. Get the digest of the new "
            "release from whoever exported it."
        )
    folder = Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pyprivface", "releases", digest
    )
    with suppress(FormatError):
        return Release.open(folder, digest=digest, only=CLIENT_FILES)
    folder.mkdir(parents=True, exist_ok=True)
    for name in *CLIENT_FILES, MANIFEST:
        size = min(int(listing["files"][name]["size"]), MAX_BYTES)
        write_atomic(folder / name, transport.fetch(f"/release/{digest}/{name}", limit=size))
    return Release.open(folder, digest=digest, only=CLIENT_FILES)
