"""What has been published, as an attacker sees it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyprivface.audit.attackers.pooling import Pooling
from pyprivface.audit.errors import CannotAttackError
from pyprivface.audit.pressure.measurement import validation_loss, validation_photos
from pyprivface.audit.pressure.metrics import Floats
from pyprivface.audit.split import QUERY, Indices, Split

Features = NDArray[np.float32]
Tuner = Callable[[Split], tuple[Features, Features]]
"""Fine-tunes a backbone on the gallery: every photo's features, and the classifier (people, d)."""

_MIXTURES = (0.1, 0.3, 0.5)
_COMPONENTS, _JOINT_COMPONENTS = 256, 1024


@dataclass(frozen=True)
class Artifact:
    """One published thing. Rows follow the photos and the people of the audit's split."""

    name: str
    features: Features | None = None  # (photos, d): what an encoder makes of each
    bank: Features | None = None  # (people, d): a prototype of each
    bank_encoder: str = ""  # the name of the artifact whose features the bank is comparable with
    graph: Indices | None = None  # (photos, k): nearest photos; -1 for none
    tuner: Tuner | None = None  # present while the backbone itself is at hand


def unit(vectors: Floats) -> Features:
    """Rows of length 1. A row of zeros stays so."""
    rows = np.asarray(vectors, np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-20))


def _components(features: Features, split: Split, count: int) -> Features:
    """Unit rows of every photo's leading principal components, as the gallery defines them."""
    features = features - features[split.gallery].mean(0)
    if features.shape[1] > count:
        gallery = features[split.gallery]
        sketch = np.random.default_rng(0).standard_normal((features.shape[1], count), "f")
        for _ in range(3):  # subspace iteration: no d x d matrix, however wide the features
            sketch = np.linalg.qr(gallery.T @ (gallery @ sketch))[0]
        features = features @ sketch
    return unit(features)


class Evidence:
    """The artifacts of one state, and a split in which every query's label is -1."""

    def __init__(self, artifacts: Sequence[Artifact], split: Split) -> None:
        self.artifacts = artifacts
        self.split = replace(split, labels=np.where(split.roles == QUERY, -1, split.labels))

    @cached_property
    def encoders(self) -> list[Features]:
        """The unit features of each artifact that has any."""
        encoders = [unit(a.features) for a in self.artifacts if a.features is not None]
        if not encoders:
            raise CannotAttackError("no encoder or feature array is among these artifacts")
        return encoders

    @cached_property
    def features(self) -> Features:
        """Unit features of all encoders side by side, each weighted as validation prefers.

        Starting from the best, each encoder is mixed in at the share that lowers the log loss
        most, or left out. The cost is linear in the number of encoders.
        """
        encoders = self.encoders
        if len(encoders) == 1:
            return encoders[0]
        pooling, photos = Pooling(self.split), validation_photos(self.split)

        def cosines(index: int) -> Floats:
            return encoders[index][photos] @ encoders[index][pooling.gallery].T

        def loss(similarity: Floats) -> float:
            return validation_loss(pooling(2 * similarity), self.split)

        # Encoders differ tenfold in how widely their cosines spread.
        scale = np.array([1 / (cosines(i).std() + 1e-6) for i in range(len(encoders))], np.float32)
        alone = [loss(cosines(i) * scale[i]) for i in range(len(encoders))]
        first, *others = np.argsort(alone).tolist()
        shares = np.eye(len(encoders), dtype=np.float32)[first]
        fused, best = cosines(first) * scale[first], alone[first]
        for index in others:
            change = cosines(index) * scale[index] - fused
            best, mix = min((best, 0.0), *((loss(fused + m * change), m) for m in _MIXTURES))
            fused += mix * change
            shares *= 1 - mix
            shares[index] = mix
        weights = np.sqrt(shares * scale)
        return unit(np.hstack([w * e for w, e in zip(weights, encoders, strict=True) if w]))

    @cached_property
    def components(self) -> list[Features]:
        """Of the fused features, and of all encoders alike: a probe can use one that cosines cannot."""
        inputs = [_components(self.features, self.split, _COMPONENTS)]
        if len(self.encoders) > 1:
            count = min(_COMPONENTS, math.ceil(_JOINT_COMPONENTS / len(self.encoders)))
            inputs.append(unit(np.hstack([_components(x, self.split, count) for x in self.encoders])))
        return inputs
