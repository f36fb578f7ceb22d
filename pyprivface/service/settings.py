"""What a service is started with."""

import json
import os
import re
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from pyprivface.errors import InputError
from pyprivface.thresholds import DEFAULT_RATE, check_rate

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://(\[[0-9a-f:]+\]|[a-z0-9_.-]+)(:\d+)?")
_DAY, _CENTURY = 86_400, 36_500


@dataclass(frozen=True)
class Settings:
    release: Path
    gallery: str = field(repr=False)  # a URL may hold a password
    key: Path
    _: KW_ONLY
    release_digest: str | None = None
    false_match_rate: float = DEFAULT_RATE
    thin_clients: bool = False
    origins: tuple[str, ...] = ()
    record_days: float = 30
    name_failures: int = 10
    token_failures: int = 300
    failure_seconds: float = 900  # for which a failure counts
    challenge_seconds: float = 60
    ticket_seconds: float = 300
    body_seconds: float = 10

    def __post_init__(self) -> None:
        check_rate(self.false_match_rate)
        for name in "name_failures", "token_failures":
            if not getattr(self, name) >= 1:
                raise InputError(f"{name} is 1 or more, not {getattr(self, name)!r}.")
        for name in "failure_seconds", "challenge_seconds", "ticket_seconds", "body_seconds":
            if not 0 < getattr(self, name) <= _DAY:
                raise InputError(f"{name} is above 0 and at most {_DAY:,}, not {getattr(self, name)!r}.")
        if not 0 <= self.record_days <= _CENTURY:
            raise InputError(f"The record is kept for 0 to {_CENTURY:,} days, not {self.record_days!r}.")
        object.__setattr__(self, "release", Path(self.release))
        object.__setattr__(self, "gallery", os.fspath(self.gallery))
        object.__setattr__(self, "key", Path(self.key))
        object.__setattr__(self, "origins", tuple(map(_as_browsers_send_it, self.origins)))

    def to_json(self) -> str:
        return json.dumps(vars(self), default=str)

    @classmethod
    def from_json(cls, text: str) -> Settings:
        return cls(**json.loads(text))


def _as_browsers_send_it(given: str) -> str:
    origin = given.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise InputError(
            f"{given!r:.80} is no origin. Name each in ASCII, without a path or a wildcard: https://shop.example."
        )
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin)
