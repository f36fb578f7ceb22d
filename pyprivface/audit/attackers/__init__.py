"""The attackers. Each takes the `Evidence` and returns its `Scores`, or raises `CannotAttackError`."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from pyprivface.audit.attackers.evidence import Artifact, Evidence
from pyprivface.audit.attackers.probes import linear_probe, mlp_probe
from pyprivface.audit.attackers.retrieval import bank_retrieval, graph_retrieval, retrieval, white_box
from pyprivface.audit.errors import CannotAttackError
from pyprivface.audit.pressure import Missing, State
from pyprivface.audit.pressure.measurement import Scores, measure
from pyprivface.audit.split import Split
from pyprivface.progress import track

Attacker = Callable[[Evidence], Scores]

ATTACKERS: Mapping[str, Attacker] = MappingProxyType(
    {
        "A0": retrieval,
        "A0-Graph": graph_retrieval,
        "A1": linear_probe,
        "A2": bank_retrieval,
        "A3": mlp_probe,
        "A4": white_box,
    }
)

DESCRIPTIONS = {
    "A0": "compares a photo with known photos of each person",
    "A0-Graph": "A0, helped by a published graph of similar photos",
    "A1": "trains a linear classifier on the published models' outputs",
    "A2": "compares a photo with a published prototype of each person",
    "A3": "trains a small neural network on the published models' outputs",
    "A4": "retrains a published model itself on known photos",
}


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
            state[name] = Missing(str(reason))
    for name, scores in track(ready.items(), "Measuring attackers"):
        state[name] = measure(scores, split, confidence=1 - risk / len(ready))
    return {name: state[name] for name in attackers}
