"""Challenges that any worker can check. Giving one out stores nothing; the desk stores the spent."""

import base64
import hashlib
import hmac
import os
from dataclasses import dataclass

from pyprivface.gallery.annex import Entry
from pyprivface.gallery.clock import now
from pyprivface.sealing.keys import Key
from pyprivface.service.errors import ServiceError

_KIND = b"C"
_TIME, _RANDOM, _MAC = 6, 14, 16  # bytes
_CLOCK_SKEW_MS = 60_000  # a spent challenge is kept this much longer, for a machine whose clock is behind


def stale() -> ServiceError:
    return ServiceError(
        "stale_challenge",
        "This challenge is used, has expired, or was not given to this caller. Get a new one and seal again.",
    )


@dataclass(frozen=True)
class Challenge:
    text: str
    ends: int  # Unix milliseconds
    spent: Entry


class Challenges:
    def __init__(self, key: Key, seconds: float) -> None:
        self._secret, self._life = key.derive(b"challenge", secret="storage"), round(1000 * seconds)

    def issue(self, caller: bytes) -> str:
        return self._text((now() + self._life).to_bytes(_TIME, "big") + os.urandom(_RANDOM), caller)

    def check(self, text: str, caller: bytes) -> Challenge:
        """Refuses one that is forged, another's or expired. Comparing the text leaves each one spelling."""
        try:
            body = base64.urlsafe_b64decode(text)[: _TIME + _RANDOM]
        except ValueError:
            raise stale() from None
        ends = int.from_bytes(body[:_TIME], "big")
        if not hmac.compare_digest(text, self._text(body, caller)) or now() >= ends:
            raise stale()
        return Challenge(text, ends, Entry(_KIND + body, ends + _CLOCK_SKEW_MS))

    def _text(self, body: bytes, caller: bytes) -> str:
        mac = hashlib.blake2b(body + caller, key=self._secret, digest_size=_MAC).digest()
        return base64.urlsafe_b64encode(body + mac).decode()
