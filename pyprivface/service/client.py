"""A client of the service: it captures, encodes, locks, gets a challenge and seals."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, Literal, get_args
from urllib.parse import quote, urlencode

from pyprivface.capture import Capture, Photo
from pyprivface.encoder import Encoder
from pyprivface.errors import InputError
from pyprivface.files import StrPath
from pyprivface.gallery.values import Expiry, Match, Person
from pyprivface.release import Release
from pyprivface.sealing.keys import PublicKey
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.personal import PersonalKey
from pyprivface.sealing.signature import Signature
from pyprivface.service import releases
from pyprivface.service.errors import ServiceError
from pyprivface.service.record import Event
from pyprivface.service.tickets import Action, Status
from pyprivface.service.transport import Transport

type Face = Photo | Packet | Signature
type Faces = Face | Sequence[Face]
Sends = Literal["locked", "plain", "packets"]


@dataclass(frozen=True)
class Answer:
    """True if the person is let in. Only `identify` gives a name, and only an admin gets the rest."""

    accepted: bool
    name: str | None = None
    score: float | None = None
    false_match_chance: float | None = None
    candidates: tuple[Match, ...] = ()

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Issued:
    """The browser gets `ticket`, and the back end keeps `id`."""

    ticket: str = field(repr=False)
    id: str
    expires_in: float


@dataclass(frozen=True)
class Result:
    """What came of a ticket. True if its attempt succeeded."""

    id: str
    action: Action
    name: str
    status: Status
    key_id: str | None

    def __bool__(self) -> bool:
        return self.status == "accepted"


class Client:
    """`token` may be a ticket. A face is a photo, a packet or a signature, or a list of one visit's.

    Only locked signatures leave the device, unless `sends` names plain signatures, for a kiosk, or packets.
    The release and the public key come from the service unless they are given. `release` may be a digest.
    `ca` is a PEM file of the certificates to trust. Failures raise ServiceError.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        sends: Sends = "locked",
        release: Release | str | None = None,
        public_key: PublicKey | None = None,
        ca: StrPath | None = None,
        allow_http: bool = False,
        timeout: float = 60,
    ) -> None:
        if sends not in get_args(Sends):
            raise InputError(f"`sends` is one of {', '.join(get_args(Sends))}, not {sends!r:.40}.")
        if not isinstance(release, Release | str | None):
            raise InputError("`release` is an opened release, Release.open(path), or the digest of one.")
        self._transport = Transport(url, token, ca, allow_http, timeout)
        self._sends, self._release, self._public_key = sends, release, public_key

    @cached_property
    def release(self) -> Release:
        given = self._release
        return given if isinstance(given, Release) else releases.download(self._transport, given)

    @cached_property
    def public_key(self) -> PublicKey:
        return self._public_key or PublicKey.from_text(self._transport.call("/key")["public_key"])

    def enroll(
        self,
        name: str,
        faces: Faces,
        key: PersonalKey | None = None,
        *,
        add: bool = False,
        expires: Expiry | None = None,
    ) -> None:
        """A new name or, with `add`, one more device of a person. Up to 16 faces."""
        sealing = [self._to_send([face], key) for face in _as_list(faces)]
        self._attempt("/enroll", {"name": name, "add": add, "expires": _date(expires)}, sealed=sealing)

    def verify(self, name: str, faces: Faces, key: PersonalKey | None = None) -> Answer:
        return _answer(self._attempt("/verify", {"name": name}, sealed=self._to_send(_as_list(faces), key)))

    def identify(self, faces: Faces, key: PersonalKey | None = None, *, candidates: int = 0) -> Answer:
        sealing = self._to_send(_as_list(faces), key)
        return _answer(self._attempt("/identify", {"candidates": candidates}, sealed=sealing))

    def renew(self, name: str, faces: Faces, key: PersonalKey, new_key: PersonalKey) -> Answer:
        """Sign in, and replace the key by one that is enrolled with these faces. Save `new_key` first."""
        signatures = list(map(self._signature, _as_list(faces)))
        current, new = self._to_send(signatures, key), [self._to_send([each], new_key) for each in signatures]
        return _answer(self._attempt("/renew", {"name": name}, sealed=current, new=new))

    def ticket(
        self, action: Action, name: str, *, add: bool = False, expires: Expiry | None = None
    ) -> Issued:
        order = {"action": action, "name": name, "add": add, "expires": _date(expires)}
        return Issued(**self._transport.call("/tickets", order))

    def result(self, id: str) -> Result:
        return Result(**self._transport.call(f"/tickets/{quote(id, safe='')}"))

    def people(self) -> list[Person]:
        found: list[Person] = []
        while page := self._transport.call(f"/people?offset={len(found)}")["people"]:
            found += map(_person, page)
        return found

    def expire(self, name: str, expires: Expiry | None) -> Person:
        return _person(self._transport.call("/people/expire", {"name": name, "expires": _date(expires)}))

    def forget(self, name: str) -> int:
        return self._transport.call("/people/forget", {"name": name})["erased"]

    def revoke(self, key_id: bytes | str) -> int:
        text = key_id.hex() if isinstance(key_id, bytes) else key_id
        return self._transport.call("/keys/revoke", {"key_id": text})["erased"]

    def record(self, name: str | None = None, *, limit: int = 100, before: str | None = None) -> list[Event]:
        """The newest events. For the next page, give the last one's `id` as `before`."""
        page: dict[str, Any] = {"limit": limit} | ({"before": before} if before else {})
        if name is None:
            answer = self._transport.call(f"/record?{urlencode(page)}")
        else:
            answer = self._transport.call("/people/record", {"name": name, **page})
        return [
            Event(**event | {"time": datetime.fromisoformat(event["time"])}) for event in answer["events"]
        ]

    @cached_property
    def _capture(self) -> Capture:
        return Capture(self.release)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.release)

    def _packet(self, face: Face) -> Packet:
        if isinstance(face, Signature):
            raise InputError(
                "This client sends packets, and a signature gives none. Pass a photo or a packet."
            )
        return face if isinstance(face, Packet) else self._capture.protect(face)

    def _signature(self, face: Face) -> Signature:
        return face if isinstance(face, Signature) else self._encoder.encode(self._packet(face))

    def _to_send(self, faces: Sequence[Face], key: PersonalKey | None) -> Packet | Signature:
        if key is not None and not isinstance(key, PersonalKey):
            raise InputError(f"The key is the person's PersonalKey, not a {type(key).__name__}.")
        if key is None and self._sends == "packets":
            if len(faces) > 1:
                raise InputError("Packets cannot be pooled. Give one face for each attempt.")
            return self._packet(faces[0])
        signatures = list(map(self._signature, faces))
        signature = Signature.pool(signatures) if len(signatures) > 1 else signatures[0]
        if key is not None:
            return key.lock(signature)
        if not signature.locked and self._sends != "plain":
            raise InputError(
                "Without a personal key, the service would see the face. Pass the person's PersonalKey or, "
                'for a kiosk, make the client with sends="plain".'
            )
        return signature

    def _attempt(
        self, path: str, fields: dict[str, Any], **sealing: Packet | Signature | list[Packet | Signature]
    ) -> dict[str, Any]:
        public = self.public_key
        challenge: str = self._transport.call("/challenge", {})["challenge"]

        def seal(item: Packet | Signature) -> str:
            return base64.b64encode(item.seal(public, challenge.encode())).decode()

        sealed = {
            name: list(map(seal, it)) if isinstance(it, list) else seal(it) for name, it in sealing.items()
        }
        try:
            return self._transport.call(path, {**fields, "challenge": challenge, **sealed})
        except ServiceError as error:
            if error.code in ("bad_seal", "wrong_release"):  # the next attempt gets the service's new ones
                for stale in "public_key", "release", "_capture", "_encoder":
                    vars(self).pop(stale, None)
            raise


def _as_list(faces: Faces) -> list[Any]:
    found = list(faces) if isinstance(faces, list | tuple) else [faces]
    if not found:
        raise InputError("The list of faces is empty. Give one photo or more.")
    return found


def _date(expires: Expiry | None) -> str | None:
    if isinstance(expires, timedelta):
        expires = datetime.now(UTC) + expires
    if not isinstance(expires, datetime | None):
        raise InputError(f"An expiry is a datetime or a timedelta, not {expires!r:.60}.")
    return None if expires is None else expires.astimezone(UTC).isoformat()


def _answer(fields: dict[str, Any]) -> Answer:
    candidates = tuple(Match(**match) for match in fields.get("candidates", ()))
    name, score, chance = map(fields.get, ["name", "score", "false_match_chance"])
    return Answer(fields.get("accepted") is True, name, score, chance, candidates)


def _person(fields: dict[str, Any]) -> Person:
    expires = fields["expires"] and datetime.fromisoformat(fields["expires"])
    return Person(fields["name"], fields["signatures"], expires, tuple(fields["keys"]))
