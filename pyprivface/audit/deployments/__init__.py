"""What the server could learn in each deployment, from what it holds there."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NoReturn

import numpy as np

from pyprivface.audit.attackers import ATTACKERS, Attacker, attack
from pyprivface.audit.attackers.evidence import Artifact, Features, unit
from pyprivface.audit.deployments import holdings
from pyprivface.audit.deployments.comparing import linked, recognised
from pyprivface.audit.deployments.gathering import Gathered, attack_gathered
from pyprivface.audit.deployments.unlocking import key_attackers
from pyprivface.audit.errors import AuditError
from pyprivface.audit.pressure import CONFIDENCE, Figures, State, highest
from pyprivface.audit.split import Split
from pyprivface.sealing.personal import CAPTURES_PER_KEY

_ON_FEATURES = {name: ATTACKERS[name] for name in ("A0", "A1", "A3")}
_RISK = 1 - CONFIDENCE
# With n validation records, luck alone gives a fitted attacker an estimate of a few nats / n.
_MIN_RECORDS = 1000


class Deployment(StrEnum):
    ON_DEVICE = "on-device"
    PERSONAL_KEY = "personal-key"
    EDGE = "edge"
    THIN_CLIENT = "thin-client"

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise AuditError(f"There is no deployment {value!r:.40}. Choose one of: {', '.join(cls)}.")

    @property
    def shows_signatures(self) -> bool:
        """Whether its server has plain signatures, and so can do all that the ledger measures."""
        return self in (Deployment.EDGE, Deployment.THIN_CLIENT)


@dataclass(frozen=True)
class Exposure:
    """What attackers achieved with what one kind of server holds."""

    attackers: State  # on one capture
    linked: float  # the share of records that were matched to their person's at another service
    gathered: list[Gathered] = field(default_factory=list)  # on many captures under one personal key

    @property
    def figures(self) -> Figures:
        """The highest on one capture, raised to what is certified for any number that one key may lock.

        Estimates for many captures stay out: they rest on one account a person, or on a simulation that
        favours the attacker. Reports give them beside this.
        """
        single = highest(self.attackers.values())
        if single is None:
            raise AuditError("No attacker could run on what this deployment's server holds.")
        in_use = highest(found.result for found in self.gathered if found.captures <= CAPTURES_PER_KEY)
        bound = max(single.lower_bound, in_use.lower_bound if in_use else 0.0)
        return Figures(max(single.estimate, bound), bound, single.p_guess)


@dataclass(frozen=True)
class Servers:
    exposures: dict[Deployment, Exposure]
    unprotected: Exposure  # a server that holds the photos
    controls: dict[str, State]  # the attackers on a personal key, where they must succeed
    recognised: float  # the share of pairs of one person that match
    recognised_unprotected: float | None


class Trial:
    """The split's signatures, with those that are asked about repeated, each time under a new key."""

    def __init__(self, signatures: Features, split: Split) -> None:
        # A photo without a face has a row of zeros, which no key can lock.
        usable = np.linalg.norm(signatures, axis=1) > 0
        self._signatures = unit(np.where(usable[:, None], signatures, signatures[usable.argmax()]))
        self._photos = split
        repeated = [
            np.tile(part, math.ceil(_MIN_RECORDS / len(part))) for part in (split.validation, split.query)
        ]
        rows = np.concatenate([split.gallery, *repeated])
        self._plain = self._signatures[rows]
        self._records = Split(split.labels[rows], split.roles[rows], split.groups[rows])
        self._unlockers = key_attackers(self._signatures[split.gallery])

    def on_device(self, more: Mapping[str, Attacker]) -> Exposure:
        return self._exposure(holdings.encrypted, {**_ON_FEATURES, **more}, _RISK)

    def personal_key(self, more: Mapping[str, Attacker]) -> Exposure:
        single = self._exposure(holdings.locked, {**_ON_FEATURES, **self._unlockers, **more}, _RISK / 2)
        return replace(single, gathered=attack_gathered(self._signatures, self._photos, _RISK / 2))

    def controls(self) -> dict[str, State]:
        weaker: dict[str, holdings.Protection] = {
            "no lock": unit,
            "a shuffle": holdings.shuffled,
            "one key for all": holdings.under_one_key,
        }
        return {name: self._exposure(lock, self._unlockers, _RISK).attackers for name, lock in weaker.items()}

    def _exposure(
        self, protect: holdings.Protection, attackers: Mapping[str, Attacker], risk: float
    ) -> Exposure:
        held = protect(self._plain)
        return Exposure(
            attack([Artifact("", held)], self._records, attackers, risk), linked(held, self._records)
        )


def attack_servers(
    signatures: Features,
    split: Split,
    *,
    plain: State,
    unprotected: Features | None,
    own_attackers: Mapping[Deployment, Mapping[str, Attacker]],
) -> Servers:
    """`plain` is what attackers achieved with the signatures; `unprotected`, the backbone's features."""
    trial = Trial(signatures, split)
    # A thin client's server runs the encoder itself, and so can one that holds the photos.
    edge = photos = Exposure(plain, linked(unit(signatures), split))
    if unprotected is not None:
        state = attack([Artifact("", unprotected)], split, _ON_FEATURES, _RISK)
        photos = Exposure(state, linked(unit(unprotected), split))
    exposures = {
        Deployment.ON_DEVICE: trial.on_device(own_attackers.get(Deployment.ON_DEVICE, {})),
        Deployment.PERSONAL_KEY: trial.personal_key(own_attackers.get(Deployment.PERSONAL_KEY, {})),
        Deployment.EDGE: edge,
        Deployment.THIN_CLIENT: edge,
    }
    without = None if unprotected is None else recognised(unit(unprotected), split)
    return Servers(exposures, photos, trial.controls(), recognised(unit(signatures), split), without)
