"""The calls under /v1, and who may make each."""

from asyncio import to_thread
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from prometheus_client import CONTENT_TYPE_LATEST

from pyprivface.service import bodies, tickets
from pyprivface.service.callers import TICKET
from pyprivface.service.errors import ServiceError
from pyprivface.service.guard import Call, GuardedRoute, open_to
from pyprivface.service.tokens import Role

ADMIN, BACKEND, KIOSK = Role.ADMIN, Role.BACKEND, Role.KIOSK
EVERYONE = open_to(ADMIN, BACKEND, KIOSK, TICKET)
ADMINS = open_to(ADMIN)

PageSize = Annotated[int, Query(ge=1, le=bodies.MAX_PAGE)]

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


@router.post("/challenge", **EVERYONE)
async def challenge(call: Call) -> bodies.NewChallenge:
    """Text to seal one attempt with, for this caller only."""
    service = call.worker.service
    text = service.challenges.issue(call.caller.id)
    return bodies.NewChallenge(challenge=text, expires_in=service.settings.challenge_seconds)


@router.post("/verify", response_model_exclude_none=True, **open_to(ADMIN, BACKEND, KIOSK, "ticket:verify"))
async def verify(call: Call, body: bodies.Verification) -> bodies.Answer:
    """Whether this is that person. An unknown name gets the answer that a wrong face does."""
    return _counted(call, "verify", await call.worker.attempts.verify(call.caller, body))


@router.post("/identify", response_model_exclude_none=True, **open_to(ADMIN, KIOSK))
async def identify(call: Call, body: bodies.Identification) -> bodies.Answer:
    """Who this is."""
    return _counted(call, "identify", await call.worker.attempts.identify(call.caller, body))


@router.post("/enroll", **open_to(ADMIN, BACKEND, KIOSK, "ticket:enroll"))
async def enroll(call: Call, body: bodies.Enrolment) -> bodies.Enrolled:
    """Enrol a new name or, with `add`, one more device of a person."""
    return await call.worker.attempts.enroll(call.caller, body)


@router.post("/renew", response_model_exclude_none=True, **open_to(ADMIN, BACKEND, "ticket:verify"))
async def renew(call: Call, body: bodies.Renewal) -> bodies.Answer:
    """Verify under the current personal key, and replace it with a new one."""
    return _counted(call, "renew", await call.worker.attempts.renew(call.caller, body))


@router.get("/key", response_model=bodies.MatcherKey, **EVERYONE)
async def key(call: Call) -> Response:
    """The public key that clients seal to."""
    public = call.worker.service.key.public
    body = bodies.MatcherKey(public_key=str(public), hex=bytes(public).hex())
    return _cacheable(call, body.hex, body.model_dump_json().encode(), "application/json")


@router.get("/release", response_model=bodies.ReleaseList, **EVERYONE)
async def release(call: Call) -> Response:
    """The digest of the release, and the files that a client needs."""
    service = call.worker.service
    digest, digests = service.release.digest, service.release.manifest["files"]
    files = {
        name: bodies.ReleaseFile(size=len(data), sha256=digests.get(name, digest))
        for name, data in service.files.items()
    }
    body = bodies.ReleaseList(digest=digest, files=files)
    return _cacheable(call, digest, body.model_dump_json().encode(), "application/json")


@router.get("/release/{digest}/{file}", response_class=Response, **EVERYONE)
async def release_file(call: Call, digest: str, file: str) -> Response:
    """One file of the release. What is at this address never changes."""
    service = call.worker.service
    if digest != service.release.digest or file not in service.files:
        raise ServiceError(
            "not_found", "The service gives out no such file. /v1/release lists the current ones."
        )
    tag = service.release.manifest["files"].get(file, digest)
    return _cacheable(
        call, tag, service.files[file], "application/octet-stream", "max-age=31536000, immutable"
    )


@router.post("/tickets", **open_to(ADMIN, BACKEND))
async def new_ticket(call: Call, body: bodies.TicketOrder) -> bodies.NewTicket:
    """A short-lived secret with which one browser may enrol or verify one name."""
    if body.action == "verify" and (body.add or body.expires):
        raise ServiceError("invalid", "`add` and `expires` are for a ticket to enrol. Leave them out.")
    service = call.worker.service
    secret, ticket = await to_thread(
        service.issue_ticket, call.caller, body.action, body.name, body.add, body.expires
    )
    return bodies.NewTicket(ticket=secret, id=_state(ticket).id, expires_in=service.settings.ticket_seconds)


@router.get("/tickets/{id}", **open_to(ADMIN, BACKEND))
async def ticket_result(call: Call, id: Annotated[str, Path(pattern="^[0-9a-f]{48}$")]) -> bodies.TicketState:
    """What came of a ticket that this token asked for."""
    return _state(await to_thread(call.worker.service.ticket, call.caller, tickets.KIND + bytes.fromhex(id)))


@router.get("/ticket", **open_to(TICKET))
async def own_ticket(call: Call) -> bodies.TicketState:
    """What the caller's ticket is for."""
    assert call.caller.ticket
    return _state(call.caller.ticket)


@router.get("/people", **ADMINS)
async def people(
    call: Call, offset: Annotated[int, Query(ge=0)] = 0, limit: PageSize = bodies.MAX_PAGE
) -> bodies.Members:
    """The people, by name."""
    everyone = await to_thread(lambda: call.worker.service.gallery.people())
    page = [bodies.Member(**asdict(person)) for person in everyone[offset : offset + limit]]
    return bodies.Members(total=len(everyone), people=page)


@router.post("/people/expire", **ADMINS)
async def expire(call: Call, body: bodies.Expiry) -> bodies.Member:
    """Set when a person is erased. Null keeps them."""
    person = await to_thread(call.worker.service.expire, call.caller, body.name, body.expires)
    return bodies.Member(**asdict(person))


@router.post("/people/forget", **ADMINS)
async def forget(call: Call, body: bodies.Named) -> bodies.Erased:
    """Erase a person, with their part of the record."""
    return bodies.Erased(erased=await to_thread(call.worker.service.forget, call.caller, body.name))


@router.post("/keys/revoke", **ADMINS)
async def revoke(call: Call, body: bodies.Revocation) -> bodies.Erased:
    """Erase the signatures under one personal key."""
    return bodies.Erased(erased=await to_thread(call.worker.service.revoke, call.caller, body.key_id.lower()))


@router.get("/record", **ADMINS)
async def record(
    call: Call, limit: PageSize = 100, before: Annotated[str | None, Query(pattern=bodies.CURSOR)] = None
) -> bodies.Events:
    """Who enrolled, forgot or was let in, newest first."""
    events, following = await to_thread(call.worker.service.events, limit, before)
    return bodies.Events(events=events, next=following)


@router.post("/people/record", **ADMINS)
async def record_of_person(call: Call, body: bodies.RecordQuery) -> bodies.Events:
    """One person's part of the record."""
    events, following = await to_thread(call.worker.service.events, body.limit, body.before, body.name)
    return bodies.Events(events=events, next=following)


@router.get("/metrics", response_class=Response, **ADMINS)
async def metrics(call: Call) -> Response:
    """For Prometheus: the sum over this machine's workers."""
    text = await to_thread(lambda: call.worker.metrics.text(call.worker.service.check()))
    return Response(text, media_type=CONTENT_TYPE_LATEST)


def _cacheable(call: Call, tag: str, data: bytes, media_type: str, rule: str = "no-cache") -> Response:
    headers = {"ETag": f'"{tag}"', "Cache-Control": f"private, {rule}"}
    if headers["ETag"] in call.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return Response(data, headers=headers, media_type=media_type)


def _counted(call: Call, name: str, answer: bodies.Answer) -> bodies.Answer:
    call.worker.metrics.compared(name, answer.accepted)
    return answer


def _state(ticket: tickets.Ticket) -> bodies.TicketState:
    key_id = ticket.key_id if ticket.status == "accepted" else None
    return bodies.TicketState(
        id=ticket.id[1:].hex(), action=ticket.action, name=ticket.name, status=ticket.status, key_id=key_id
    )
