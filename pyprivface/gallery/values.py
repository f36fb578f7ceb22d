"""What goes into a gallery, checked as it enters, and what comes out."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pyprivface.errors import InputError
from pyprivface.gallery.clock import now
from pyprivface.gallery.rows import NEVER

_LAST_MOMENT = 253_402_000_000_000  # in the year 9999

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
    keys: tuple[str, ...] = ()  # the ids of their personal keys, in hex


def source_digest(source: bytes) -> int:
    return int.from_bytes(hashlib.sha256(source).digest()[:8], "little")


def expiry_date(moment: int) -> datetime | None:
    return None if moment == NEVER else datetime.fromtimestamp(moment / 1000, UTC)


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
