"""Enrol, identify, verify and forget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Self, overload

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError
from pyprivface.files import StrPath
from pyprivface.gallery.errors import GalleryError, UnknownPersonError, WrongEncoderError
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.rows import NEVER, Rows
from pyprivface.gallery.values import Expiry, Match, Person, clean_name, expiry_moment, source_digest
from pyprivface.gallery.vault import Header, Vault
from pyprivface.release import Release
from pyprivface.sealing.keys import Key
from pyprivface.sealing.signature import Signature
from pyprivface.thresholds import DEFAULT_RATE, check_rate

MAX_CANDIDATES = 1000


class Gallery:
    """Named signatures, encrypted in a SQLite file or at a postgresql:// URL.

    `false_match_rate` is the chance that one search or verification lets a stranger in. Without a
    release, a gallery can still list, forget, check, copy and rotate. Threads may share one.
    """

    def __init__(
        self,
        location: StrPath,
        release: Release | None,
        key: Key,
        *,
        false_match_rate: float = DEFAULT_RATE,
        create: bool = True,
    ) -> None:
        if not isinstance(release, Release | None):
            raise InputError("A gallery takes an opened release: Release.open(path).")
        self.false_match_rate = check_rate(false_match_rate)
        self._release, self._key = release, key
        self._vault = Vault(location, key)
        self._replica = Replica(self._vault, release)
        try:
            if not self._vault.exists():
                if not (create and release):
                    raise GalleryError(
                        f"There is no gallery in {self._vault.store.name}. Check the name, or enrol someone."
                    )
                self._vault.create(Header(release.fingerprint.hex()))
            len(self)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._replica.close()

    def __len__(self) -> int:
        """The number of people."""
        with self._replica.current() as index:
            return len(index.people)

    def __contains__(self, name: str) -> bool:
        with self._replica.current() as index:
            return clean_name(name) in index.people

    def people(self) -> list[Person]:
        counts: Counter[str] = Counter()
        expiries = {}
        with self._replica.current() as index:
            for chunk in index.chunks.values():
                counts.update(chunk.rows.names)
                for row in np.flatnonzero(chunk.rows.expiries != NEVER):
                    expiries[chunk.rows.names[row]] = datetime.fromtimestamp(
                        chunk.rows.expiries[row] / 1000, UTC
                    )
        return [Person(name, counts[name], expiries.get(name)) for name in sorted(counts)]

    def has_source(self, name: str, source: bytes) -> bool:
        """Whether this person has a signature from `source`, so that encoding it can be skipped."""
        digest = source_digest(source)
        with self._replica.current() as index:
            return any(known == digest for _, known, _ in index.entries({clean_name(name)}))

    def enroll(
        self, name: str, signature: Signature | Sequence[Signature], *, expires: Expiry | None = None
    ) -> int:
        """Add to a person's signatures, and return how many were new. `expires` is for the whole person."""
        signatures = _as_list(signature)
        return self.enroll_many([name] * len(signatures), signatures, expires=expires)

    def enroll_many(
        self,
        names: Iterable[str],
        signatures: Iterable[Signature],
        *,
        sources: Iterable[bytes] | None = None,
        expires: Expiry | None = None,
    ) -> int:
        """Enrol all or none, with one name for each signature.

        Noise makes each signature of a photo different, so a repeat is known by its source: any bytes
        that identify the photo. Without sources, only an identical signature is a repeat.
        """
        names = [clean_name(name) for name in ([names] if isinstance(names, str) else names)]
        vectors = self._vectors(_as_list(signatures))
        self._opened().thresholds.require_informative(vectors)
        digests = [
            source_digest(s) for s in (map(np.ndarray.tobytes, vectors) if sources is None else sources)
        ]
        if not len(names) == len(vectors) == len(digests):
            raise InputError(f"Give one name and one source for each of the {len(vectors)} signatures.")
        expiry = NEVER if expires is None else expiry_moment(expires)
        with self._replica.change() as change:
            known = list(change.index.entries(set(names)))
            seen = {(name, digest) for name, digest, _ in known}
            new = np.zeros(len(names), bool)
            for row, entry in enumerate(zip(names, digests, strict=True)):
                new[row] = entry not in seen
                seen.add(entry)
            kept = {name: moment for name, _, moment in known} if expires is None else {}
            if expires is not None:
                change.set_expiry(change.index.find(set(names)), expiry)
            expiries = np.array([kept.get(name, expiry) for name in names], np.int64)
            rows = Rows(names, np.array(digests, np.uint64), expiries, vectors)
            change.add(rows if new.all() else rows.where(new))
        return int(new.sum())

    def expire(self, names: str | Iterable[str], expires: Expiry | None) -> None:
        """Set when these people are erased. None keeps them."""
        wanted = _name_set(names)
        expiry = NEVER if expires is None else expiry_moment(expires)
        with self._replica.change() as change:
            if unknown := [name for name in wanted if name not in change.index.people]:
                raise UnknownPersonError(unknown[0])
            change.set_expiry(change.index.find(wanted), expiry)

    def forget(self, names: str | Iterable[str]) -> int:
        """Erase these people, and return how many signatures they had: 0 if none was enrolled."""
        wanted = _name_set(names)
        with self._replica.change() as change:
            return change.erase(change.index.find(wanted))

    @overload
    def identify(self, signature: Signature) -> Match | None: ...
    @overload
    def identify(self, signature: Sequence[Signature]) -> list[Match | None]: ...
    def identify(self, signature: Signature | Sequence[Signature]) -> Match | list[Match | None] | None:
        """Who this is, or None for a stranger. A list gives a list, much faster than one by one."""
        found = [top[0] if top and top[0].accepted else None for top in self._search(_as_list(signature), 1)]
        return found[0] if isinstance(signature, Signature) else found

    @overload
    def candidates(self, signature: Signature, k: int = 5) -> list[Match]: ...
    @overload
    def candidates(self, signature: Sequence[Signature], k: int = 5) -> list[list[Match]]: ...
    def candidates(
        self, signature: Signature | Sequence[Signature], k: int = 5
    ) -> list[Match] | list[list[Match]]:
        """The k most similar people, best first, whether or not they are `accepted`."""
        if not isinstance(k, int | np.integer) or not 1 <= k <= MAX_CANDIDATES:
            raise InputError(f"Ask for 1 to {MAX_CANDIDATES} candidates, not {k!r}.")
        found = self._search(_as_list(signature), k)
        return found[0] if isinstance(signature, Signature) else found

    def verify(
        self, name: str, signature: Signature, *, false_match_rate: float | None = None
    ) -> Match | None:
        """Whether this is that person. Only their signatures count towards the threshold."""
        name = clean_name(name)
        rate = self.false_match_rate if false_match_rate is None else check_rate(false_match_rate)
        (offset,) = self._opened().thresholds.offsets(self._vectors([signature]))
        with self._replica.current() as index:
            own = [(index.chunks[number], mask) for number, mask in index.find({name}).items()]
        if not own:
            raise UnknownPersonError(name)
        scores = np.concatenate(
            [chunk.rows.vectors[mask] @ signature.vector - chunk.offsets[mask] for chunk, mask in own]
        )
        match = self._match(name, float(scores.max() - offset), len(scores), rate)
        return match if match.accepted else None

    @property
    def size(self) -> int:
        """The number of signatures, which is what the threshold of a search follows."""
        with self._replica.current() as index:
            return index.snapshot.size

    def check(self) -> None:
        """Authenticate every stored byte. Raises DamagedGalleryError."""
        with self._replica.current():
            self._vault.check()

    def copy(self, destination: StrPath) -> None:
        """Copy the ciphertext of one moment to a new place in either store: a backup, or a move."""
        with self._replica.current():
            self._vault.copy(destination)

    def rotate(self, new_key_path: StrPath) -> Key:
        """Encrypt everything under a new storage secret, with the same public key, and return the new key.

        The key is on disk before anything depends on it. If the file exists, from an interrupted
        rotation or from another gallery's, its key is used.
        """
        with self._replica.current():
            if not Path(new_key_path).exists():
                self._key.rotated().save(new_key_path)
            key = Key.load(new_key_path)
            if key.public != self._key.public:
                raise GalleryError(f"{new_key_path} holds an unrelated key. Name a new file.")
            self._vault.rotate(key)
            return key

    def _opened(self) -> Release:
        if not self._release:
            raise GalleryError("Enrolling and matching need the release. Open the gallery with it.")
        return self._release

    def _vectors(self, signatures: Sequence[Signature]) -> NDArray[np.float32]:
        release = self._opened()
        fingerprint, shape = release.fingerprint, (release.dimension,)
        for signature in signatures:
            if not isinstance(signature, Signature):
                raise InputError(
                    f"Expected a Signature, from Encoder.encode, not {type(signature).__name__}."
                )
            if signature.fingerprint != fingerprint:
                raise WrongEncoderError("signature", signature.fingerprint.hex(), fingerprint.hex())
            if signature.vector.shape != shape:
                raise InputError(
                    f"This release's signatures have {shape[0]} values, not {signature.vector.size}."
                )
        return np.array([signature.vector for signature in signatures], np.float32).reshape(-1, *shape)

    def _search(self, signatures: Sequence[Signature], k: int) -> list[list[Match]]:
        vectors = self._vectors(signatures)
        offsets = self._opened().thresholds.offsets(vectors)
        with self._replica.current() as index:
            snapshot = index.snapshot
        return [
            [self._match(name, score, snapshot.size, self.false_match_rate) for name, score in hits]
            for hits in snapshot.search(vectors, offsets, k)
        ]

    def _match(self, name: str, score: float, size: int, rate: float) -> Match:
        thresholds = self._opened().thresholds
        chance = thresholds.false_match_chance(score, size)
        return Match(name, score, chance, thresholds.extrapolated(chance, size), chance <= rate)


def _as_list(signatures: Signature | Iterable[Signature]) -> Sequence[Signature]:
    return list(signatures) if isinstance(signatures, Iterable) else [signatures]


def _name_set(names: str | Iterable[str]) -> set[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return {clean_name(names)}
    return set(map(clean_name, names))
