"""The attackers. Each takes the `Evidence` and returns its `Scores`, or raises `CannotAttackError`."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

from pyprivface.audit.attackers.probes import linear_probe, mlp_probe
from pyprivface.audit.attackers.retrieval import bank_retrieval, graph_retrieval, retrieval, white_box
from pyprivface.audit.evidence import Evidence
from pyprivface.audit.measurement import Scores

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
