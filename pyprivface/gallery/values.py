"""What goes into a gallery, checked as it enters, and what comes out."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime, timedelta

from pyprivface.errors import InputError
from pyprivface.gallery.clock import now

MAX_NAME = 1000
_LAST_MOMENT = 253_402_000_000_000  # in the year 9999
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")

Expiry = datetime | timedelta


@dataclass(frozen=True)
class Match:
    name: str
    score: float
    false_match_chance: float  # that a stranger scores this high in this search
    extrapolated: bool  # that chance is below what the release's calibration data could measure
    accepted: bool  # the chance is within the gallery's rate; False only among `candidates`


@dataclass(frozen=True)
class Person:
    name: str
    signatures: int
    expires: datetime | None


def clean_name(name: str) -> str:
    """One spelling for each name: a folder from macOS and a keyboard encode accents differently."""
    if isinstance(name, str) and len(name) <= MAX_NAME:
        clean = unicodedata.normalize("NFC", name).strip()
        if clean and not _NOT_TEXT.search(clean):
            return clean
    raise InputError(f"A name is 1 to {MAX_NAME} characters of text without control codes, not {name!r:.60}.")


def source_digest(source: bytes) -> int:
    return int.from_bytes(hashlib.sha256(source).digest()[:8], "little")


def expiry_moment(expires: Expiry) -> int:
    if isinstance(expires, timedelta):
        moment = now() + expires // timedelta(milliseconds=1)
    elif isinstance(expires, datetime):
        moment = int(expires.timestamp() * 1000)
    else:
        raise InputError(f"An expiry is a datetime or a timedelta, not {expires!r:.60}.")
    if moment <= now():
        raise InputError(f"The expiry {expires} is in the past. To erase someone now, use forget.")
    return min(moment, _LAST_MOMENT)
