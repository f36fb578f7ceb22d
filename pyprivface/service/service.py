"""One worker's connections, and the work that is no attempt: tickets, the record and housekeeping."""

from __future__ import annotations

import threading
from contextlib import suppress
from datetime import datetime

from pyprivface.gallery import Gallery, NoGalleryError, Person, UnknownPersonError
from pyprivface.gallery.annex import Annex
from pyprivface.gallery.clock import now
from pyprivface.gallery.values import expiry_moment
from pyprivface.gallery.vault import Cipher, open_store
from pyprivface.release import Release
from pyprivface.sealing.keys import Key
from pyprivface.service import record, tickets
from pyprivface.service.batcher import Batcher
from pyprivface.service.callers import Caller, identify_callers
from pyprivface.service.challenges import Challenges
from pyprivface.service.desk import Attempt, Desk, Verdict
from pyprivface.service.errors import ServiceError
from pyprivface.service.record import Deed, Event, Record
from pyprivface.service.releases import client_files
from pyprivface.service.settings import Settings
from pyprivface.service.tickets import Action, Ticket


class Service:
    """It connects on demand, so a worker may start while the database is down. Its methods block."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.release = Release.open(settings.release, digest=settings.release_digest)
        self.files = client_files(self.release)
        self.key = Key.load(settings.key)
        self.challenges = Challenges(self.key, settings.challenge_seconds)
        self._record = Record(settings.record_days)
        self._gallery: Gallery | None = None
        self._opening = threading.Lock()
        self._recorded: set[str] = set()  # the names that the record has gained since the last sweep
        # A connection each, so that neither a flush nor an admin's long read holds up a caller's first step.
        store, cipher = open_store(settings.gallery), Cipher(self.key)
        self._annexes = self._annex, for_callers, for_desk = [Annex(store, cipher) for _ in range(3)]
        self._desk = Desk(for_desk, self._record, settings)
        self.callers = Batcher[str, Caller | None](lambda secrets: identify_callers(for_callers, secrets))
        self.attempts = Batcher[Attempt, Verdict](self._settle)
        self.health = Batcher[None, int](lambda asked: [self.check()] * len(asked))  # anyone may ask

    def prepare(self) -> None:
        """Make the gallery and its annex if they are missing, and raise if either is unusable."""
        self._open_gallery(create=True).close()
        self._annex.create()
        self._annex.finish_rotation()  # of one that was interrupted

    def close(self) -> None:
        for batcher in self.callers, self.attempts, self.health:
            batcher.close()
        if self._gallery is not None:
            self._gallery.close()
        for annex in self._annexes:
            annex.close()

    @property
    def gallery(self) -> Gallery:
        with self._opening:
            if self._gallery is None:
                self._gallery = self._open_gallery(create=False)
            return self._gallery

    def check(self) -> int:
        """The number of people, if both the gallery and its annex answer."""
        self._annex.get([])
        return len(self.gallery)

    def sweep(self) -> bool:
        """Erase the expired. Returns whether there is more to do."""
        # An event can be written just after its person was erased. Any call erases those who have expired.
        names = set(self._recorded)
        if gone := self.gallery.missing(names):
            self._annex.erase(gone)
        self._recorded -= names
        return self._annex.sweep(record.KIND, self._record.oldest_id())

    def issue_ticket(
        self, caller: Caller, action: Action, name: str, add: bool, expires: datetime | None
    ) -> tuple[str, Ticket]:
        if expires:
            expiry_moment(expires)  # the back end hears of a past one, and not the browser
        secret, id = tickets.new_secret()
        ends = now() + round(1000 * self.settings.ticket_seconds)
        ticket = Ticket(
            id, name, action, caller.id.hex(), ends, add, expires.isoformat() if expires else None
        )
        with self._annex.writing():
            self._annex.put([ticket.entry()])
        return secret, ticket

    def ticket(self, caller: Caller, id: bytes) -> Ticket:
        len(self.gallery)  # a person who has expired takes their tickets along
        entry = self._annex.get([id]).get(id)
        if entry and entry.fields and (ticket := Ticket.of(entry)).issuer == caller.id.hex():
            return ticket
        raise ServiceError(
            "not_found", "This token has no such ticket, or its result is no longer kept. Get a new ticket."
        )

    def expire(self, caller: Caller, name: str, expires: datetime | None) -> Person:
        self.gallery.expire(name, expires)
        person = self.gallery.person(name)
        if person is None:
            raise UnknownPersonError(name)
        self._note(caller, "expire", person.name)
        return person

    def forget(self, caller: Caller, name: str) -> int:
        erased = 0
        with suppress(NoGalleryError):  # nobody was ever enrolled
            erased = self.gallery.forget(name)
        if not erased:
            self._annex.erase([name])  # a name that is not enrolled may have tickets
        else:
            self._note(caller, "forget")
        return erased

    def revoke(self, caller: Caller, key_id: str) -> int:
        erased = 0
        with suppress(NoGalleryError):
            erased = self.gallery.revoke(key_id)
        if erased:
            self._note(caller, "revoke")
        return erased

    def events(
        self, limit: int, before: str | None, name: str | None = None
    ) -> tuple[list[Event], str | None]:
        """A page of the record, and where the next begins. It never shows someone who is not enrolled."""
        events = self._record.read(self._annex, limit, before, name)
        gone = self.gallery.missing({event.name for event in events if event.name})
        following = events[-1].id if len(events) == limit else None
        return [event for event in events if event.name not in gone], following

    def _note(self, caller: Caller, action: Deed, name: str = "") -> None:
        with self._annex.writing():
            self._annex.put(self._record.entries(caller, action, name))
        if name:
            self._recorded.add(name)

    def _settle(self, attempts: list[Attempt]) -> list[Verdict | ServiceError]:
        results = self._desk.settle(attempts)
        self._recorded.update(
            [result.name for result in results if isinstance(result, Verdict) and result.passed]
        )
        return results

    def _open_gallery(self, *, create: bool) -> Gallery:
        rate = self.settings.false_match_rate
        return Gallery(self.settings.gallery, self.release, self.key, false_match_rate=rate, create=create)
