"""Run every attacker on one state of what is published, and take the highest results."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from pyprivface.audit.attackers import Attacker
from pyprivface.audit.errors import CannotAttackError
from pyprivface.audit.evidence import Artifact, Evidence
from pyprivface.audit.measurement import measure
from pyprivface.audit.split import Split
from pyprivface.progress import track

CONFIDENCE = 0.95
FIGURES = ("estimate", "lower_bound", "p_guess")

State = dict[str, dict[str, Any]]
"""For each attacker, its `Measurement` as JSON, or {"missing": the reason}."""


def risk_of_entry(number: int) -> float:
    """The chance that a bound of the n-th entry may fail. However many follow, these sum to under 5%."""
    return (1 - CONFIDENCE) / (number * (number + 1))


def attack(
    artifacts: Sequence[Artifact], split: Split, attackers: Mapping[str, Attacker], risk: float
) -> State:
    """At each order, the chance that any of the lower bounds is too high is at most `risk`."""
    evidence = Evidence(artifacts, split)
    state: State = {}
    ready = {}
    for name, attacker in track(attackers.items(), "Training attackers"):
        try:
            ready[name] = attacker(evidence)
        except CannotAttackError as reason:
            state[name] = {"missing": str(reason)}
    for name, scores in track(ready.items(), "Measuring attackers"):
        state[name] = asdict(measure(scores, split, confidence=1 - risk / len(ready)))
    return {name: state[name] for name in attackers}


def highest(states: Iterable[State], alpha: float = 2.0) -> dict[str, float] | None:
    """Each figure's maximum over attackers and states; None if no attacker ran."""
    results = [result for state in states for result in state.values()]
    found = [p for result in results for p in result.get("pressures", ()) if p["alpha"] == alpha]
    return {figure: max(p[figure] for p in found) for figure in FIGURES} if found else None


def running(history: Iterable[dict[str, Any]], alpha: float = 2.0) -> dict[str, float] | None:
    """The pressure after these entries: an adversary may ignore whatever does not help."""
    return highest((entry[state] for entry in history for state in ("alone", "joint")), alpha)
