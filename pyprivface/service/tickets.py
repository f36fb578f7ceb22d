"""A ticket lets one browser enrol or verify one name, and holds the result for the back end."""

import secrets
from dataclasses import asdict, dataclass
from typing import Literal

from pyprivface.gallery.annex import Entry
from pyprivface.gallery.clock import now
from pyprivface.service.tokens import hashed

KIND = b"T"
PREFIX = "pyprivface-ticket-"
_RESULT_MS = 300_000  # for which the result can be read after the ticket has ended

Action = Literal["enroll", "verify"]
Status = Literal["pending", "refused", "accepted", "expired"]


@dataclass(frozen=True)
class Ticket:
    id: bytes
    name: str
    action: Action
    issuer: str  # the token's id, in hex
    ends: int  # Unix milliseconds
    add: bool = False
    person_expires: str | None = None  # ISO 8601
    outcome: Status = "pending"
    key_id: str | None = None  # of the enrolment under way, or of the success

    @property
    def ended(self) -> bool:
        return now() >= self.ends

    @property
    def status(self) -> Status:
        return "expired" if self.ended and self.outcome != "accepted" else self.outcome

    @staticmethod
    def of(entry: Entry) -> Ticket:
        return Ticket(entry.id, entry.subject, **entry.fields)

    def entry(self) -> Entry:
        fields = asdict(self)
        return Entry(fields.pop("id"), self.ends + _RESULT_MS, fields.pop("name"), fields)


def new_secret() -> tuple[str, bytes]:
    """For the browser, and the ticket's id."""
    secret = PREFIX + secrets.token_urlsafe(32)
    return secret, hashed(KIND, secret)
