"""The one blob that says which others make up a gallery."""

import json
import secrets
from dataclasses import dataclass, field, replace
from typing import Any


def new_identity() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True)
class Header:
    encoders: list[str]  # fingerprints, in hex, of all whose signatures were ever enrolled
    identity: str = ""  # the same in every copy; format 1 has none until its first change
    generation: int = 0  # counts the changes
    chunks: list[int] = field(default_factory=list)
    erasures: list[int] = field(default_factory=list)
    retired_keys: list[str] = field(default_factory=list)  # ids, in hex

    @property
    def blobs(self) -> list[int]:
        """Of every kind: what a check, a copy and a rotation go through."""
        return [*self.chunks, *self.erasures]

    @property
    def unused(self) -> bool:
        """Whether nothing has happened since the gallery was made."""
        return bool(self.identity) and not self.generation

    def next(self, **changes: Any) -> Header:
        changes.setdefault("identity", self.identity or new_identity())
        return replace(self, generation=self.generation + 1, **changes)

    def may_follow(self, seen: Header) -> bool:
        """Whether this can be the same state as `seen`, or a later one."""
        if not seen.generation:
            return True
        return self.identity == seen.identity and (self.generation > seen.generation or self == seen)

    def to_bytes(self) -> bytes:
        return json.dumps(vars(self), separators=(",", ":")).encode()

    @staticmethod
    def from_bytes(data: bytes) -> Header:
        """`data` has passed authentication."""
        fields = json.loads(data)
        if "encoder" in fields:  # format 1
            fields["encoders"] = [fields.pop("encoder")]
        return Header(**fields)
