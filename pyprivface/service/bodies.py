"""What the calls take and give."""

import base64
from datetime import datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    WithJsonSchema,
)

from pyprivface.gallery.names import MAX_NAME, as_given, clean_name
from pyprivface.service.record import Event
from pyprivface.service.tickets import Action, Status

MAX_SEALED = 16
MAX_PAGE = 1000
CURSOR = "^[0-9a-f]{30}$"


def _name(text: str) -> str:
    try:
        clean_name(text)
    except ValueError:  # its own message quotes the name
        raise ValueError(
            f"a name is 1 to {MAX_NAME} characters of visible text without control codes"
        ) from None
    return as_given(text)


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError, TypeError:
        raise ValueError("sealed bytes are sent as text, in standard base64 with its padding") from None


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), AfterValidator(_name)]
Sealed = Annotated[bytes, BeforeValidator(_decoded), WithJsonSchema({"type": "string", "format": "byte"})]
SealedList = Annotated[list[Sealed], Field(min_length=1, max_length=MAX_SEALED)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Challenged(Body):
    challenge: Annotated[str, Field(max_length=255)]


class Terms(Body):
    add: StrictBool = False
    expires: AwareDatetime | None = None


class Enrolment(Challenged, Terms):
    name: Name | None = None
    sealed: SealedList


class Verification(Challenged):
    name: Name | None = None
    sealed: Sealed


class Renewal(Verification):
    new: SealedList


class Identification(Challenged):
    sealed: Sealed
    candidates: Annotated[StrictInt, Field(ge=0, le=100)] = 0


class TicketOrder(Terms):
    action: Action
    name: Name


class Named(Body):
    name: Name


class Expiry(Named):
    expires: AwareDatetime | None


class RecordQuery(Named):
    limit: Annotated[StrictInt, Field(ge=1, le=MAX_PAGE)] = 100
    before: Annotated[str, Field(pattern=CURSOR)] | None = None


class Revocation(Body):
    key_id: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


class Problem(BaseModel):
    error: str
    message: str


class Health(BaseModel):
    status: str


class MatcherKey(BaseModel):
    public_key: str
    hex: str


class ReleaseFile(BaseModel):
    size: int
    sha256: str


class ReleaseList(BaseModel):
    digest: str
    files: dict[str, ReleaseFile]


class NewChallenge(BaseModel):
    challenge: str
    expires_in: float


class Enrolled(BaseModel):
    name: str
    key_id: str | None


class Candidate(BaseModel):
    name: str
    score: float
    false_match_chance: float
    extrapolated: bool
    accepted: bool


class Answer(BaseModel):
    accepted: bool
    name: str | None = None
    score: float | None = None
    false_match_chance: float | None = None
    candidates: list[Candidate] | None = None


class NewTicket(BaseModel):
    ticket: str
    id: str
    expires_in: float


class TicketState(BaseModel):
    id: str
    action: Action
    name: str
    status: Status
    key_id: str | None


class Member(BaseModel):
    name: str
    signatures: int
    expires: datetime | None
    keys: list[str] = []


class Members(BaseModel):
    total: int
    people: list[Member]


class Erased(BaseModel):
    erased: int


class Events(BaseModel):
    events: list[Event]
    next: str | None
