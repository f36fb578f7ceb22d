"""Enrol, verify, renew and identify: what each caller may send, and what each is told."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from pyprivface.encoder import Encoder
from pyprivface.errors import FormatError, InputError, MismatchError, PoorSignatureError, SealError
from pyprivface.gallery import RefusedFaceError, UnknownPersonError
from pyprivface.gallery.matching import vectors_of
from pyprivface.gallery.names import clean_name, visible_part
from pyprivface.sealing import unseal_any
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.signature import Signature
from pyprivface.service import bodies
from pyprivface.service.callers import Caller
from pyprivface.service.desk import Attempt, Verdict
from pyprivface.service.errors import ServiceError
from pyprivface.service.record import Deed
from pyprivface.service.service import Service
from pyprivface.service.tokens import Role

_FAILED, _ADMITTED = Verdict(False), Verdict(None)
_REFUSED = (
    "This enrolment is refused: the name is taken, the face or the personal key belongs to another name, or "
    "the photos show different people. Try again with new photos and a new key, or ask an admin."
)


class Attempts:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._encoder = Encoder(service.release, threads=1) if service.settings.thin_clients else None

    async def verify(self, caller: Caller, body: bodies.Verification) -> bodies.Answer:
        name = _claimed(caller, body.name)
        attempt, (signature,) = await self._begin(caller, "verify", body.challenge, [body.sealed])
        return _answer(caller, await self._compare(attempt, name, signature))

    async def identify(self, caller: Caller, body: bodies.Identification) -> bodies.Answer:
        if body.candidates and not caller.is_admin:
            raise ServiceError("forbidden", "Only an admin sees candidates. Leave that field out.")
        attempt, (signature,) = await self._begin(caller, "identify", body.challenge, [body.sealed])
        top = await self._service.searches.submit((signature, max(1, body.candidates)))
        found = Verdict(True, top[0].name, top) if top and top[0].accepted else Verdict(False, matches=top)
        verdict = await self._settle(attempt, lambda: found)
        answer = _answer(caller, verdict)
        answer.name = verdict.name or None
        if body.candidates:
            answer.candidates = [bodies.Candidate(**vars(match)) for match in verdict.matches]
        return answer

    async def enroll(self, caller: Caller, body: bodies.Enrolment) -> bodies.Enrolled:
        name = _claimed(caller, body.name)
        add, expires = _terms(caller, body)
        attempt, signatures = await self._begin(caller, "enroll", body.challenge, body.sealed)
        key_id = _one_key(signatures)
        await self._settle(attempt, lambda: _ADMITTED)

        def change() -> Verdict:
            gallery = self._service.gallery
            sets_expiry = caller.is_admin or name not in gallery  # or a back end could erase anyone
            gallery.enroll(name, signatures, expires=expires if sets_expiry else None, add=add)
            return Verdict(True, clean_name(name))

        await self._change(attempt, change)
        return bodies.Enrolled(name=clean_name(name), key_id=key_id)

    async def renew(self, caller: Caller, body: bodies.Renewal) -> bodies.Answer:
        name = _claimed(caller, body.name)
        attempt, (current, *new) = await self._begin(
            caller, "renew", body.challenge, [body.sealed, *body.new]
        )
        new_key = _one_key(new)
        if not current.locked or new_key in (None, attempt.key_id):
            raise ServiceError(
                "invalid", "Lock `sealed` with the current personal key, and `new` with a new one."
            )
        attempt = replace(attempt, key_id=new_key)
        verdict = await self._compare(attempt, name, current, then_changes=True)
        if verdict.passed is False:
            return _answer(caller, verdict)

        def change() -> Verdict:
            try:
                match = self._service.gallery.renew(name, current, new)
            except UnknownPersonError:
                match = None
            return Verdict(True, match.name, [match]) if match else _FAILED

        return _answer(caller, await self._change(attempt, change))

    async def _begin(
        self, caller: Caller, action: Deed, challenge: str, sealed: list[bytes]
    ) -> tuple[Attempt, list[Signature]]:
        """Bytes that are not taken spend the challenge too, and count against the caller."""
        checked = self._service.challenges.check(challenge, caller.id)
        attempt = Attempt(caller, action, checked, lambda: _FAILED)

        def open_all() -> list[Signature]:
            return [self._open(caller, data, checked.text.encode()) for data in sealed]

        try:
            signatures = await asyncio.to_thread(open_all) if self._encoder else open_all()
        except ServiceError:
            await self._service.attempts.submit(attempt)
            raise
        key_id = signatures[0].key_id
        return replace(attempt, key_id=key_id.hex() if key_id else None), signatures

    def _open(self, caller: Caller, data: bytes, challenge: bytes) -> Signature:
        release = self._service.release
        try:
            opened = unseal_any(data, self._service.key, challenge)
        except (SealError, FormatError, InputError) as error:
            raise ServiceError("bad_seal", f"{error} The service never takes a photo.") from None
        try:
            if isinstance(opened, Packet):
                opened = self._encoder_for(caller).encode(opened)
            elif not opened.locked and caller.role != Role.KIOSK:
                message = "A plain signature is taken only from a kiosk's token. Lock it with a personal key."
                raise ServiceError("not_taken", message)
            vectors = vectors_of([opened], release)
            if not opened.locked:
                release.thresholds.require_informative(vectors)
        except MismatchError, InputError:
            message = (
                "This was made with another release than the service's. Get /v1/release and capture again."
            )
            raise ServiceError("wrong_release", message) from None
        except PoorSignatureError as error:
            raise ServiceError("poor_signature", str(error)) from None
        return opened

    def _encoder_for(self, caller: Caller) -> Encoder:
        if self._encoder is None:
            raise ServiceError(
                "not_taken",
                "A packet shows the face, and this service takes none. Encode it on the device, or start the "
                "service with --thin-clients.",
            )
        if caller.ticket and caller.ticket.action == "enroll":  # a refusal would tell whose face is enrolled
            message = "A ticket enrols only locked signatures. Let the back end send a thin client's packets."
            raise ServiceError("not_taken", message)
        return self._encoder

    async def _compare(
        self, attempt: Attempt, name: str, signature: Signature, *, then_changes: bool = False
    ) -> Verdict:
        def compare() -> Verdict:
            try:
                match = self._service.gallery.verify(name, signature)
            except UnknownPersonError:
                match = None
            if match is None:
                return _FAILED
            return _ADMITTED if then_changes else Verdict(True, match.name, [match])

        return await self._settle(replace(attempt, claimed=name), compare)

    async def _change(self, admitted: Attempt, change: Callable[[], Verdict]) -> Verdict:
        attempt = replace(admitted, challenge=None)
        try:
            verdict = await asyncio.to_thread(change)
        except RefusedFaceError as error:
            await self._settle(attempt, lambda: _FAILED)
            raise ServiceError("refused", str(error) if attempt.caller.is_admin else _REFUSED) from None
        return await self._settle(attempt, lambda: verdict)

    async def _settle(self, attempt: Attempt, decide: Callable[[], Verdict]) -> Verdict:
        return await self._service.attempts.submit(replace(attempt, decide=decide))


def _claimed(caller: Caller, name: str | None) -> str:
    if caller.ticket:
        if name is not None and visible_part(name) != visible_part(caller.ticket.name):
            raise ServiceError("forbidden", "This ticket is for another name. Leave the name out.")
        return caller.ticket.name
    if name is None:
        raise ServiceError("invalid", "The field `name` is missing. Only a ticket may leave it out.")
    return name


def _terms(caller: Caller, body: bodies.Enrolment) -> tuple[bool, datetime | None]:
    if ticket := caller.ticket:
        if body.add or body.expires:
            raise ServiceError(
                "forbidden", "The back end sets `add` and `expires` in the ticket. Leave them out."
            )
        return ticket.add, datetime.fromisoformat(ticket.person_expires) if ticket.person_expires else None
    if body.add and caller.role == Role.KIOSK:
        raise ServiceError("forbidden", "A kiosk enrols only new names. Add photos with `pyprivface enroll`.")
    return body.add, body.expires


def _one_key(signatures: list[Signature]) -> str | None:
    key_id, *others = {signature.key_id for signature in signatures}
    if others:
        raise ServiceError(
            "invalid", "These signatures are not under one personal key. Send one key's at a time."
        )
    return key_id.hex() if key_id else None


def _answer(caller: Caller, verdict: Verdict) -> bodies.Answer:
    """Scores would let a caller climb to a signature."""
    if not (verdict.passed and caller.is_admin):
        return bodies.Answer(accepted=bool(verdict.passed))
    best = verdict.matches[0]
    return bodies.Answer(accepted=True, score=best.score, false_match_chance=best.false_match_chance)
