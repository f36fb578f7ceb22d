"""The record: who enrolled, forgot or was let in, and when."""

import os
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from pyprivface.gallery.annex import Annex, Entry
from pyprivface.gallery.clock import now
from pyprivface.service.callers import Caller

KIND = b"R"

Deed = Literal["enroll", "verify", "identify", "renew", "expire", "forget", "revoke"]


@dataclass(frozen=True)
class Event:
    id: str
    time: datetime
    action: Deed
    name: str | None  # None where the person is erased by it
    token: str  # the label
    role: str
    key_id: str | None
    score: float | None


class Record:
    """An event's id begins with its time, so the ids are in order, and a shorter retention is a range."""

    def __init__(self, days: float) -> None:
        self._life = round(days * 86_400_000)

    def entries(
        self,
        caller: Caller,
        action: Deed,
        name: str = "",
        key_id: str | None = None,
        score: float | None = None,
    ) -> list[Entry]:
        """One, or none if no record is kept."""
        if not self._life:
            return []
        fields = {"action": action, "token": caller.token.label, "role": caller.role}
        id = _first_id(time.time_ns()) + os.urandom(7)
        return [Entry(id, now() + self._life, name, fields | {"key_id": key_id, "score": score})]

    def oldest_id(self) -> bytes:
        return _first_id(max(0, now() - self._life) * 1_000_000)

    def read(self, annex: Annex, limit: int, before: str | None, name: str | None) -> list[Event]:
        entries = annex.latest(
            KIND, limit, before=KIND + bytes.fromhex(before) if before else None, subject=name
        )
        oldest = self.oldest_id()
        return [_event(entry) for entry in entries if entry.fields and entry.id >= oldest]


def _first_id(nanoseconds: int) -> bytes:
    return KIND + nanoseconds.to_bytes(8, "big")


def _event(entry: Entry) -> Event:
    moment = datetime.fromtimestamp(int.from_bytes(entry.id[1:9], "big") / 1e9, UTC)
    return Event(entry.id[1:].hex(), moment, name=entry.subject or None, **entry.fields)
