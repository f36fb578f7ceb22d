"""From signatures and enrolled rows to scores, and from scores to matches."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError
from pyprivface.gallery.errors import UnknownPersonError, WrongEncoderError
from pyprivface.gallery.index import Index
from pyprivface.gallery.locks import vectors_under
from pyprivface.gallery.names import as_given
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.templates import Templates
from pyprivface.gallery.values import Match
from pyprivface.release import Release
from pyprivface.sealing.signature import Signature
from pyprivface.thresholds import Thresholds
from pyprivface.thresholds.calibrated import REFUSED_OFFSET
from pyprivface.thresholds.pooling import Pools


def vectors_of(signatures: Sequence[Signature], release: Release) -> NDArray[np.float32]:
    """(N, dimension) unit vectors, if the release can compare them all."""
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


def pools_of(signatures: Sequence[Signature], release: Release) -> Pools:
    vectors = vectors_of(signatures, release)
    return Pools(vectors, np.array([signature.coherence for signature in signatures], np.float32))


class Matcher:
    """A person scores by the mean of their signatures: all the plain ones, or all under one personal key."""

    def __init__(self, replica: Replica, release: Release) -> None:
        self._replica, self._release = replica, release
        self._templates = Templates(release.thresholds)
        self._for_locked = release.thresholds.for_locked()

    def thresholds(self) -> Thresholds:
        with self._replica.current() as index:
            return self._templates.thresholds(index)

    def search(self, signatures: Sequence[Signature], k: int, rate: float) -> list[list[Match]]:
        pools = pools_of(signatures, self._release)
        plain = [row for row, signature in enumerate(signatures) if not signature.locked]
        with self._replica.current() as index:
            found = [self.by_key(index, signature, rate) for signature in signatures]
            if not plain:
                return found
            people, thresholds = self._templates.people(index)
        queries, offsets = _scored(Pools(pools.vectors[plain], pools.coherences[plain]), thresholds)
        for row, query, hits in zip(plain, queries, people.search(queries, offsets, k), strict=True):
            found[row] = _matches(hits, query, people.size, rate, thresholds)
        return found

    def compare(self, name: str, signature: Signature, rate: float) -> Match | None:
        """None if the person has no signature that this one can be compared with."""
        name, query = as_given(name), pools_of([signature], self._release)
        with self._replica.current() as index:
            by_key = self.by_key(index, signature, rate)  # first, so that its time tells nothing of the name
            name = index.resolve(name)
            if name not in index.people:
                raise UnknownPersonError(name)
            if signature.locked or name in index.keys_of:
                return next((match for match in by_key if match.name == name), None)
            thresholds = self._templates.thresholds(index)
            own = [index.chunks[number].rows.vectors[mask] for number, mask in index.find({name}).items()]
        return _compare(name, np.concatenate(own), query, rate, thresholds)

    def by_key(self, index: Index, signature: Signature, rate: float) -> list[Match]:
        """The owner of the key that provably locked it, if there is one. The face must still match."""
        if not signature.proven or signature.key_id is None or signature.key_id not in index.keys:
            return []
        name, own = index.keys[signature.key_id], vectors_under(index, signature.key_id)
        return [_compare(name, own, pools_of([signature], self._release), rate, self._for_locked)]


def _scored(pools: Pools, thresholds: Thresholds) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The vectors that are compared, and their offsets."""
    vectors = pools.scaled(thresholds.pool_power)
    offsets = thresholds.offsets(vectors)
    if vectors is not pools.vectors:  # a client's claim of coherence must not get it past the refusal
        offsets[thresholds.refused(pools.vectors)] = REFUSED_OFFSET
    return vectors, offsets


def _compare(name: str, own: NDArray[np.float32], query: Pools, rate: float, thresholds: Thresholds) -> Match:
    template = Pools.of_means(own.mean(0, keepdims=True)).scaled(thresholds.pool_power)
    (vector,), (offset,) = _scored(query, thresholds)
    score = float(template[0] @ vector - thresholds.offsets(template)[0] - offset)
    return _matches([(name, score, template[0])], vector, 1, rate, thresholds)[0]


def _matches(
    hits: list[tuple[str, float, NDArray[np.float32]]],
    query: NDArray[np.float32],
    people: int,
    rate: float,
    thresholds: Thresholds,
) -> list[Match]:
    """`hits` are names, scores and templates, best first. None is given a lower chance than a better one."""
    matches, chance, query_square = [], 0.0, float(query @ query)
    for name, score, template in hits:
        length = math.sqrt(query_square * float(template @ template))
        single = thresholds.as_single(score, length) if length < 0.9999 else score
        chance = max(chance, thresholds.false_match_chance(single, people))
        matches.append(Match(name, score, chance, thresholds.extrapolated(chance, people), chance <= rate))
    return matches
