"""Where attempts are settled: one transaction spends the challenges, applies the limits and keeps the record.

Faces are compared first, since that changes nothing, and nobody hears the result before the transaction has
admitted the attempt. So guesses that are sent all at once, to any workers, are limited as exactly as those
that come one by one, and honest attempts that are under way never count against anyone.
"""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pyprivface.gallery.annex import Annex, Entry
from pyprivface.gallery.clock import now
from pyprivface.gallery.names import visible_part
from pyprivface.gallery.values import Match
from pyprivface.service.callers import Caller
from pyprivface.service.challenges import Challenge, stale
from pyprivface.service.errors import ServiceError, unauthorized
from pyprivface.service.record import Deed, Record
from pyprivface.service.settings import Settings
from pyprivface.service.tickets import Ticket

_FAILURE = b"F"


@dataclass(frozen=True)
class Verdict:
    passed: bool | None  # None admits a change, whose own verdict follows
    name: str = ""
    matches: Sequence[Match] = ()  # best first


@dataclass(frozen=True)
class Attempt:
    caller: Caller
    action: Deed
    challenge: Challenge | None  # None for the verdict of a change that was admitted
    decide: Callable[[], Verdict]
    claimed: str | None = None  # the name that a failure counts against
    key_id: str | None = None


class Desk:
    def __init__(self, annex: Annex, record: Record, settings: Settings) -> None:
        self._annex, self._record, self._settings = annex, record, settings

    def settle(self, attempts: list[Attempt]) -> list[Verdict | ServiceError]:
        verdicts = [attempt.decide() for attempt in attempts]
        ids = [attempt.challenge.spent.id for attempt in attempts if attempt.challenge]
        ids += [attempt.caller.id for attempt in attempts if attempt.caller.ticket]
        results: list[Verdict | ServiceError] = []
        with self._annex.writing(ids) as stored:
            subjects = {subject for attempt in attempts for subject in self._limits(attempt)}
            books = _Books(dict(stored), self._annex.count(_FAILURE, subjects), [])
            for attempt, verdict in zip(attempts, verdicts, strict=True):
                try:
                    self._admit(attempt, books)
                    self._enter(attempt, verdict, books)
                    results.append(verdict)
                except ServiceError as refusal:
                    results.append(refusal)
            self._annex.put(books.new)
        return results

    def _limits(self, attempt: Attempt) -> dict[str, int]:
        """By subject. A ticket has a limit of its own, so that no browser can shut out its back end."""
        limits = {f"\0{attempt.caller.id.hex()}": self._settings.token_failures}  # no name holds a NUL
        if attempt.claimed:
            limits[visible_part(attempt.claimed)] = self._settings.name_failures
        return limits

    def _admit(self, attempt: Attempt, books: _Books) -> None:
        if attempt.challenge is None:
            return
        if attempt.challenge.spent.id in books.entries or now() >= attempt.challenge.spent.expires:
            raise stale()
        books.add(attempt.challenge.spent)
        if attempt.caller.ticket:
            ticket = books.ticket(attempt.caller)
            if ticket is None:
                raise unauthorized()
            if ticket.outcome == "accepted" or ticket.key_id not in (None, attempt.key_id):
                raise ServiceError("ticket_used", "This ticket is used. Get a new one from the back end.")
        for subject, limit in self._limits(attempt).items():
            count, first_expiry = books.failures.get(subject, (0, 0))
            if count >= limit:
                seconds = max(1, math.ceil((first_expiry - now()) / 1000))
                whose = "for this name" if subject[0] != "\0" else "by this caller"
                message = f"There were too many failed attempts {whose}. Try again in {seconds} seconds."
                raise ServiceError("too_many_failures", message, seconds)

    def _enter(self, attempt: Attempt, verdict: Verdict, books: _Books) -> None:
        ticket = books.ticket(attempt.caller)
        if verdict.passed:
            score = verdict.matches[0].score if verdict.matches else None
            books.add(
                *self._record.entries(attempt.caller, attempt.action, verdict.name, attempt.key_id, score)
            )
            ticket = ticket and replace(ticket, outcome="accepted", key_id=attempt.key_id)
        elif verdict.passed is None:
            ticket = ticket and replace(ticket, key_id=attempt.key_id)  # no second key gets in meanwhile
        else:
            for subject in self._limits(attempt):
                books.add_failure(subject, now() + round(1000 * self._settings.failure_seconds))
            if ticket and ticket.outcome != "accepted":
                held = ticket.key_id if attempt.challenge else None  # only the change's own verdict frees it
                ticket = replace(ticket, outcome="refused", key_id=held)
        if ticket:
            books.add(ticket.entry())


@dataclass(frozen=True)
class _Books:
    """The annex as the attempts so far have left it."""

    entries: dict[bytes, Entry]
    failures: dict[str, tuple[int, int]]  # by subject: how many, and when the first stops counting
    new: list[Entry]

    def add(self, *entries: Entry) -> None:
        self.entries.update((entry.id, entry) for entry in entries)
        self.new.extend(entries)

    def add_failure(self, subject: str, expires: int) -> None:
        count, first_expiry = self.failures.get(subject, (0, expires))
        self.failures[subject] = count + 1, first_expiry
        self.add(Entry(_FAILURE + expires.to_bytes(6, "big") + os.urandom(9), expires, subject))

    def ticket(self, caller: Caller) -> Ticket | None:
        entry = self.entries.get(caller.id) if caller.ticket else None
        return Ticket.of(entry) if entry and entry.fields else None
