"""Attackers on one locked signature, who have the published encoder and known photos of everyone."""

from functools import partial

import numpy as np

from pyprivface.audit.attackers import Attacker
from pyprivface.audit.attackers.evidence import Artifact, Evidence, Features
from pyprivface.audit.attackers.probes import linear_probe
from pyprivface.audit.attackers.retrieval import retrieval
from pyprivface.audit.pressure.measurement import Scores

DESCRIPTIONS = {
    "K1": "compares what the server holds with plain signatures of known photos",
    "K2": "sorts the values, which undoes any shuffle, and trains a classifier",
    "K3": "is told the plain signatures behind other accounts, and solves for the rotation",
}


def key_attackers(known: Features) -> dict[str, Attacker]:
    """`known` are the plain signatures of the gallery photos, whose locked ones are in the evidence."""
    return {"K1": partial(_as_it_is, known), "K2": _by_sorted_values, "K3": partial(_by_known_pairs, known)}


def _against_known(known: Features, guesses: Features, evidence: Evidence) -> Scores:
    """A0, with a guess at each plain signature."""
    features = guesses.copy()
    features[evidence.split.gallery] = known
    return retrieval(Evidence([Artifact("", features)], evidence.split))


def _as_it_is(known: Features, evidence: Evidence) -> Scores:
    return _against_known(known, evidence.features, evidence)


def _by_sorted_values(evidence: Evidence) -> Scores:
    return linear_probe(Evidence([Artifact("", np.sort(evidence.features, axis=1))], evidence.split))


def _by_known_pairs(known: Features, evidence: Evidence) -> Scores:
    """The rotation that best takes the locked gallery to the plain one: orthogonal Procrustes."""
    left, _, right = np.linalg.svd(evidence.features[evidence.split.gallery].T @ known)
    return _against_known(known, evidence.features @ (left @ right), evidence)
