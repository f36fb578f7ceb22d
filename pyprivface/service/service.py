"""One worker's connections, and the work that is no attempt: tickets, the record and housekeeping."""

import threading
from contextlib import suppress
from datetime import datetime
from functools import partial

from pyprivface.gallery import Gallery, Match, NoGalleryError, Person, UnknownPersonError
from pyprivface.gallery.annex import Annex
from pyprivface.gallery.clock import now
from pyprivface.gallery.values import expiry_moment
from pyprivface.gallery.vault import Cipher, open_store
from pyprivface.release import Release
from pyprivface.sealing.keys import Key
from pyprivface.sealing.signature import Signature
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

_SWEPT_AT_LEISURE = 1500  # entries in one sweep, beyond which the next follows at once


class Service:
    """It connects on demand, so a worker may start while the database is down. Most methods block."""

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
        # Neither a flush nor an admin's long read may hold up a caller's first step. All writes share one
        # connection, since threads take turns faster at its lock than at the database's.
        store, cipher = open_store(settings.gallery), Cipher(self.key)
        self._annexes = self._for_callers, self._reader, self._writer = [
            Annex(store, cipher) for _ in range(3)
        ]
        self._desk = Desk(self._writer, self._record, settings)
        self._callers = Batcher[str, Caller | None](
            partial(identify_callers, self._for_callers), spacing=0.002
        )
        self.attempts = Batcher[Attempt, Verdict](self._settle, spacing=0.004)
        self.searches = Batcher[tuple[Signature, int], list[Match]](self._search)
        self.health = Batcher[None, int](lambda asked: [self.check()] * len(asked))  # anyone may ask

    def prepare(self) -> None:
        """Make the gallery and its annex if they are missing, and raise if either is unusable."""
        self._open_gallery(create=True).close()
        self._writer.create()
        self._writer.finish_rotation()  # of one that was interrupted

    def close(self) -> None:
        for batcher in self._callers, self.attempts, self.searches, self.health:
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

    async def caller(self, secret: str) -> Caller | None:
        if self._for_callers.reads_at_once:  # sooner than a thread could be woken
            return identify_callers(self._for_callers, [secret])[0]
        return await self._callers.submit(secret)

    def check(self) -> int:
        """The number of people, if both the gallery and its annex answer."""
        self._reader.get([])
        return len(self.gallery)

    def sweep(self) -> bool:
        """Erase the expired. Returns whether there is more to do."""
        # An event can be written just after its person was erased. Any call erases those who have expired.
        names = set(self._recorded)
        if gone := self.gallery.missing(names):
            self._writer.erase(gone, kind=record.KIND)  # a ticket to enrol them again stays
        self._recorded -= names
        if due := self._reader.due(record.KIND, self._record.oldest_id()):
            with self._writer.writing():
                self._writer.delete(due)
        self._reader.checkpoint()
        return len(due) > _SWEPT_AT_LEISURE

    def issue_ticket(
        self, caller: Caller, action: Action, name: str, add: bool, expires: datetime | None
    ) -> tuple[str, Ticket]:
        if expires:
            expiry_moment(expires)  # the back end hears of a past one, and not the browser
        self._erase_expired()  # now, or this ticket would go with an earlier holder of the name
        secret, id = tickets.new_secret()
        ends = now() + round(1000 * self.settings.ticket_seconds)
        ticket = Ticket(
            id, name, action, caller.id.hex(), ends, add, expires.isoformat() if expires else None
        )
        with self._writer.writing():
            self._writer.put([ticket.entry()])
        return secret, ticket

    def ticket(self, caller: Caller, id: bytes) -> Ticket:
        self._erase_expired()
        entry = self._reader.get([id]).get(id)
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
            self._writer.erase([name])  # a name that is not enrolled may have tickets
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
        events = self._record.read(self._reader, limit, before, name)
        gone = self.gallery.missing({event.name for event in events if event.name})
        following = events[-1].id if len(events) == limit else None
        return [event for event in events if event.name not in gone], following

    def _erase_expired(self) -> None:
        """Any call of the gallery does it, and takes their tickets along."""
        len(self.gallery)

    def _note(self, caller: Caller, action: Deed, name: str = "") -> None:
        with self._writer.writing():
            self._writer.put(self._record.entries(caller, action, name))
        if name:
            self._recorded.add(name)

    def _settle(self, attempts: list[Attempt]) -> list[Verdict | ServiceError]:
        with self.gallery.batch():
            results = self._desk.settle(attempts)
        self._recorded.update(
            [result.name for result in results if isinstance(result, Verdict) and result.passed]
        )
        return results

    def _search(self, queries: list[tuple[Signature, int]]) -> list[list[Match]]:
        """For each signature, so many candidates. One pass over the gallery serves them all."""
        signatures, counts = zip(*queries, strict=True)
        found = self.gallery.candidates(signatures, max(counts))
        return [matches[:count] for matches, count in zip(found, counts, strict=True)]

    def _open_gallery(self, *, create: bool) -> Gallery:
        rate = self.settings.false_match_rate
        return Gallery(self.settings.gallery, self.release, self.key, false_match_rate=rate, create=create)
