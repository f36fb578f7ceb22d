"""What the attackers achieved on each state of what is published, and the highest of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from pyprivface.audit.pressure.measurement import Measurement

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Missing:
    """In place of a result that could not be had, so that it is never read as zero."""

    missing: str  # the reason


State = dict[str, Measurement | Missing]  # by attacker


@dataclass(frozen=True)
class Figures:
    """Each is the highest over several attackers, so they need not come from the same one."""

    estimate: float  # never below the bound, although a timid attacker's own can be
    lower_bound: float
    p_guess: float


@dataclass(frozen=True)
class Results:
    """One audit of one artifact. Ledgers store these fields, so a new one needs a default."""

    name: str
    kind: str
    deep: bool
    attackers: list[str]
    alone: State
    joint: State  # together with all that was published before

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        states: dict[str, Any] = {name: _read_state(stored[name]) for name in ("alone", "joint")}
        return cls(**stored | states)


def _read_state(stored: dict[str, Any]) -> State:
    return {
        attacker: Missing(**result) if "missing" in result else Measurement.from_json(result)
        for attacker, result in stored.items()
    }


def risk_of_entry(number: int) -> float:
    """The chance that a bound of the n-th entry may fail. However many follow, these sum to under 5%."""
    return (1 - CONFIDENCE) / (number * (number + 1))


def highest(results: Iterable[Measurement | Missing], alpha: float = 2.0) -> Figures | None:
    """None if no attacker ran."""
    found = [result.at(alpha) for result in results if isinstance(result, Measurement)]
    if not found:
        return None
    bound = max(p.lower_bound for p in found)
    return Figures(max(bound, *(p.estimate for p in found)), bound, max(p.p_guess for p in found))


def running(history: Iterable[Results], alpha: float = 2.0) -> Figures | None:
    """The pressure after these entries: an adversary may ignore whatever does not help."""
    states = (state for entry in history for state in (entry.alone, entry.joint))
    return highest((result for state in states for result in state.values()), alpha)
