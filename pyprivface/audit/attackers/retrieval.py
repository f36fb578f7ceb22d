"""Attackers that compare a query with known photos or prototypes: A0, A0-Graph, A2 and A4."""

import numpy as np

from pyprivface.audit.attackers.evidence import Evidence, Features, unit
from pyprivface.audit.attackers.pooling import Pooling
from pyprivface.audit.errors import CannotAttackError
from pyprivface.audit.pressure.measurement import Scores, best_on_validation, validation_photos
from pyprivface.audit.pressure.metrics import LOG_FLOOR
from pyprivface.audit.split import GALLERY, Split

_SOFTNESS = (0.125, 0.25, 0.5, 1.0, 2.0)  # pooling temperatures, in standard deviations of cosine
_SMOOTHING = (0.25, 0.5, 1.0, 2.0)


def gallery_scores(features: Features, split: Split, temperature: float) -> Scores:
    """Log-mean-exp of cosine / temperature over each person's gallery photos."""
    pooling = Pooling(split)
    gallery = features[pooling.gallery] / temperature
    small = 1 / temperature < -LOG_FLOOR  # as the features have unit length
    return lambda photos: pooling(features[photos] @ gallery.T, small=small)


def _retrieve(features: Features, split: Split) -> Scores:
    cosines = features[validation_photos(split)[:256]] @ features[split.gallery].T
    spread = float(cosines.std()) + 1e-6
    return best_on_validation((gallery_scores(features, split, s * spread) for s in _SOFTNESS), split)


def _against(features: Features, prototypes: Features) -> Scores:
    return lambda photos: features[photos] @ prototypes.T


def retrieval(evidence: Evidence) -> Scores:
    """A0: cosine to the gallery."""
    return _retrieve(evidence.features, evidence.split)


def graph_retrieval(evidence: Evidence) -> Scores:
    """A0-Graph: A0 with each gallery photo drawn toward its neighbours in the graphs.

    Only edges between gallery photos count: a query stands for a new photo, which no graph holds.
    """
    graphs = [a.graph for a in evidence.artifacts if a.graph is not None]
    if not graphs:
        raise CannotAttackError("no kNN graph is among these artifacts")
    features, split = evidence.features, evidence.split
    pull = np.zeros_like(features)
    for neighbours in np.hstack(graphs)[split.gallery].T:
        known = (neighbours >= 0) & (split.roles[neighbours] == GALLERY)
        pull[split.gallery[known]] += features[neighbours[known]]
    pull = unit(pull)
    smoothed = (_retrieve(unit(features + s * pull), split) for s in (0, *_SMOOTHING))
    return best_on_validation(smoothed, split)


def bank_retrieval(evidence: Evidence) -> Scores:
    """A2: cosine to a published prototype of each person."""
    encoders = {a.name: a.features for a in evidence.artifacts if a.features is not None}
    banks = [(a.bank_encoder, a.bank) for a in evidence.artifacts if a.bank is not None]
    if not banks:
        raise CannotAttackError("no prototype bank is among these artifacts")
    usable = [_against(unit(encoders[name]), unit(bank)) for name, bank in banks if name in encoders]
    if not usable:
        raise CannotAttackError("the bank's encoder is not among these artifacts")
    return best_on_validation(usable, evidence.split)


def white_box(evidence: Evidence) -> Scores:
    """A4: fine-tune each backbone at hand on the gallery; use its classifier or its features."""
    tuned = [a.tuner(evidence.split) for a in evidence.artifacts if a.tuner]
    if not tuned:
        raise CannotAttackError("it needs the backbone itself, the 'train' extra and --deep")
    candidates = [
        scores
        for features, classifier in tuned
        for scores in (_against(features, classifier), _retrieve(features, evidence.split))
    ]
    return best_on_validation(candidates, evidence.split)
