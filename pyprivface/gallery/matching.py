"""From signatures and enrolled rows to scores, and from scores to matches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError
from pyprivface.gallery.errors import UnknownPersonError, WrongEncoderError
from pyprivface.gallery.names import as_given
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.values import Match
from pyprivface.release import Release
from pyprivface.sealing.signature import Signature


def vectors_of(signatures: Sequence[Signature], release: Release) -> NDArray[np.float32]:
    """(N, dimension), if the release can compare them all."""
    comparable, shape = release.comparable, (release.dimension,)
    for signature in signatures:
        if not isinstance(signature, Signature):
            raise InputError(f"Expected a Signature, from Encoder.encode, not {type(signature).__name__}.")
        if signature.fingerprint not in comparable:
            raise WrongEncoderError("signature", signature.fingerprint.hex(), release.fingerprint.hex())
        if signature.vector.shape != shape:
            raise InputError(
                f"This release's signatures have {shape[0]} values, not {signature.vector.size}."
            )
    return np.array([signature.vector for signature in signatures], np.float32).reshape(-1, *shape)


@dataclass(frozen=True)
class Matcher:
    """A person scores as their best signature."""

    replica: Replica
    release: Release

    def search(self, signatures: Sequence[Signature], k: int, rate: float) -> list[list[Match]]:
        vectors = vectors_of(signatures, self.release)
        offsets = self.release.thresholds.offsets(vectors)
        with self.replica.current() as index:
            snapshot = index.snapshot
        return [
            [self._match(name, score, snapshot.size, rate) for name, score in hits]
            for hits in snapshot.search(vectors, offsets, k)
        ]

    def compare(self, name: str, signature: Signature, rate: float) -> Match:
        name = as_given(name)
        (offset,) = self.release.thresholds.offsets(vectors_of([signature], self.release))
        with self.replica.current() as index:
            name = index.resolve(name)
            own = [(index.chunks[number], mask) for number, mask in index.find({name}).items()]
        if not own:
            raise UnknownPersonError(name)
        scores = np.concatenate(
            [chunk.rows.vectors[mask] @ signature.vector - chunk.offsets[mask] for chunk, mask in own]
        )
        return self._match(name, float(scores.max() - offset), len(scores), rate)

    def _match(self, name: str, score: float, size: int, rate: float) -> Match:
        thresholds = self.release.thresholds
        chance = thresholds.false_match_chance(score, size)
        return Match(name, score, chance, thresholds.extrapolated(chance, size), chance <= rate)
