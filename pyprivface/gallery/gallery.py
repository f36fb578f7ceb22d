"""Enrol, identify, verify and forget."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self, overload

import numpy as np

from pyprivface.errors import InputError
from pyprivface.files import StrPath
from pyprivface.gallery import annex, locks, rotation
from pyprivface.gallery.enrolment import Admission, Enroller, Terms
from pyprivface.gallery.errors import GalleryError, ReadOnlyError, UnknownPersonError
from pyprivface.gallery.index import Index
from pyprivface.gallery.matching import Matcher
from pyprivface.gallery.names import as_given
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.rows import NEVER
from pyprivface.gallery.values import Expiry, Match, Person, expiry_date, expiry_moment, source_digest
from pyprivface.gallery.vault import Cipher, Vault, open_store
from pyprivface.release import Release
from pyprivface.sealing.keys import Key
from pyprivface.sealing.signature import Signature
from pyprivface.thresholds import DEFAULT_RATE, Thresholds, check_rate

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
        self._vault = Vault(open_store(location), Cipher(key))
        self._replica = Replica(self._vault, release, create=create)
        self._matcher = Matcher(self._replica, release) if release else None
        try:
            self._replica.open()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._replica.close()
        if self._release:  # and with it the templates
            self._matcher = Matcher(self._replica, self._release)

    def __len__(self) -> int:
        """The number of people."""
        with self._replica.current() as index:
            return len(index.people)

    def __contains__(self, name: str) -> bool:
        with self._replica.current() as index:
            return index.resolve(as_given(name)) in index.people

    def batch(self) -> AbstractContextManager[None]:
        """This thread's searches in the block are faster, and may miss others' changes since it began."""
        return self._replica.batch()

    def missing(self, names: Iterable[str]) -> set[str]:
        """Those of these names that are not enrolled."""
        with self._replica.current() as index:
            return {name for name in names if index.resolve(as_given(name)) not in index.people}

    def people(self) -> list[Person]:
        counts: Counter[str] = Counter()
        expiries = {}
        with self._replica.current() as index:
            for chunk in index.chunks.values():
                counts.update(chunk.rows.names)
                for row in np.flatnonzero(chunk.rows.expiries != NEVER):
                    expiries[chunk.rows.names[row]] = expiry_date(chunk.rows.expiries[row])
            return [
                Person(name, counts[name], expiries.get(name), _keys(index, name)) for name in sorted(counts)
            ]

    def person(self, name: str) -> Person | None:
        with self._replica.current() as index:
            name = index.resolve(as_given(name))
            moments = [moment for _, _, moment in index.entries({name})]
            return (
                Person(name, len(moments), expiry_date(moments[0]), _keys(index, name)) if moments else None
            )

    def has_source(self, name: str, source: bytes) -> bool:
        """Whether this person has a signature from `source`, so that encoding it can be skipped."""
        digest = source_digest(source)
        with self._replica.current() as index:
            return any(known == digest for _, known, _ in index.entries({index.resolve(as_given(name))}))

    def was_erased(self, name: str) -> bool:
        """Whether someone of this name was forgotten or has expired, and is not enrolled again."""
        with self._replica.current() as index:
            return index.was_erased(index.resolve(as_given(name)))

    def enroll(
        self,
        name: str,
        signature: Signature | Sequence[Signature],
        *,
        expires: Expiry | None = None,
        insist: bool = False,
        add: bool = True,
    ) -> int:
        """Add to a person's signatures, and return how many were new. `expires` is for the whole person.

        Raises OtherPersonError for a face that is clearly not this person's, and DuplicateFaceError for one
        that is clearly enrolled under another name. With `insist`, no faces are compared.

        Locked signatures enrol their personal key, and erase any plain signatures of the person. With
        `add=False`, a name that is enrolled raises NameTakenError, unless it has this personal key already.
        """
        signatures = _as_list(signature)
        terms = Terms(expires, insist, by_name=True, all_or_none=True, add=add)
        return self._enroller(terms).enroll([name] * len(signatures), signatures, None).added

    def enroll_many(
        self,
        names: Iterable[str],
        signatures: Iterable[Signature],
        *,
        sources: Iterable[bytes] | None = None,
        expires: Expiry | None = None,
        insist: bool = False,
    ) -> int:
        """Enrol all or none, with one name for each signature.

        Noise makes each signature of a photo different, so a repeat is known by its source: any bytes
        that identify the photo. Without sources, only an identical signature is a repeat.
        """
        terms = Terms(expires, insist, by_name=True, all_or_none=True)
        return self._enroller(terms).enroll(names, _as_list(signatures), sources).added

    def enroll_each(
        self,
        names: Iterable[str],
        signatures: Iterable[Signature],
        *,
        sources: Iterable[bytes] | None = None,
        expires: Expiry | None = None,
        insist: bool = False,
        by_name: bool = False,
    ) -> Admission:
        """Enrol those that are not refused, and say why the others were: for lists that nobody has read.

        Whoever was forgotten or has expired is refused, and `expires` is only for the people who are new,
        unless `by_name` says that someone chose each of these people.
        """
        terms = Terms(expires, insist, by_name, all_or_none=False)
        return self._enroller(terms).enroll(names, _as_list(signatures), sources)

    def expire(self, names: str | Iterable[str], expires: Expiry | None) -> None:
        """Set when these people are erased. None keeps them."""
        given = _name_set(names)
        expiry = NEVER if expires is None else expiry_moment(expires)
        with self._replica.change() as change:
            wanted = set(map(change.index.resolve, given))
            if unknown := [name for name in wanted if name not in change.index.people]:
                raise UnknownPersonError(unknown[0])
            change.set_expiry(change.index.find(wanted), expiry)

    def forget(self, names: str | Iterable[str]) -> int:
        """Erase these people, and return how many signatures they had: 0 if none was enrolled.

        Raises NoGalleryError where nobody was ever enrolled, since the person is then in another place.
        """
        given = _name_set(names)
        if given:
            self._replica.require_used()
        with self._replica.writer() as vault:
            annex.erase(vault, given)  # also for a name that an interrupted call has taken from the gallery
        with self._replica.change() as change:
            index = change.index
            wanted = {spelling for name in given for spelling in index.spellings(index.resolve(name))}
            return change.erase(index.find(wanted))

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
        """Whether this is that person. The threshold is that of a search of one person."""
        rate = self.false_match_rate if false_match_rate is None else check_rate(false_match_rate)
        match = self._matching().compare(name, signature, rate)
        return match if match and match.accepted else None

    def revoke(self, key_id: bytes | str) -> int:
        """Erase the signatures under one personal key, and return how many: 0 if it was not enrolled.

        A person goes with their last key.
        """
        key = locks.as_key_id(key_id)
        self._replica.require_used()
        with self._replica.change() as change:
            return change.erase(locks.under_key(change.index, key))

    def renew(self, name: str, current: Signature, new: Signature | Sequence[Signature]) -> Match | None:
        """If `current` verifies, replace its personal key by that of the `new` signatures, all at once."""
        signatures = _as_list(new)
        if not signatures or not all(getattr(each, "locked", False) for each in [current, *signatures]):
            raise InputError(
                "A renewal takes a signature under the present personal key, and some under a new one."
            )
        if match := self.verify(name, current):
            enroller = self._enroller(Terms(None, insist=False, by_name=True, all_or_none=True))
            if enroller.enroll([name] * len(signatures), signatures, None, retiring=current.key_id).added:
                return match
        return None

    @property
    def thresholds(self) -> Thresholds:
        """The release's, fitted to the members who are enrolled now."""
        return self._matching().thresholds()

    @property
    def size(self) -> int:
        """The number of signatures."""
        with self._replica.current() as index:
            return index.snapshot.size

    @property
    def overdue(self) -> int:
        """How many people have expired and are hidden, but could not yet be erased from the store."""
        with self._replica.current() as index:
            return len(index.overdue_names())

    def check(self) -> None:
        """Authenticate every stored byte, and erase the expired if the store may be written.

        Raises DamagedGalleryError.
        """
        self._replica.reconnect()
        if self.overdue:
            with suppress(ReadOnlyError), self._replica.change():
                pass
        with self._replica.writer() as vault:
            vault.check()

    def copy(self, destination: StrPath) -> None:
        """Copy the ciphertext of one moment to a new place in either store: a backup, or a move."""
        len(self)  # erases the expired first
        with self._replica.writer() as vault:
            vault.copy(destination)

    def rotate(self, new_key_path: StrPath) -> Key:
        """Encrypt everything under the key in this file, write its `.pub` beside it, and return the key.

        If there is no such file, it is made with a new storage secret and the same public key. After a
        breach, give the file of a fresh key, so that the sealing secret changes too.
        """
        self._key = rotation.rotate(self._replica, self._key, Path(new_key_path))
        return self._key

    def _opened(self) -> Release:
        if not self._release:
            raise GalleryError("Enrolling and matching need the release. Open the gallery with it.")
        return self._release

    def _matching(self) -> Matcher:
        self._opened()
        assert self._matcher
        return self._matcher

    def _enroller(self, terms: Terms) -> Enroller:
        return Enroller(self._replica, self._opened(), terms)

    def _search(self, signatures: Sequence[Signature], k: int) -> list[list[Match]]:
        return self._matching().search(signatures, k, self.false_match_rate)


def _keys(index: Index, name: str) -> tuple[str, ...]:
    return tuple(sorted(key.hex() for key in index.keys_of.get(name, ())))


def _as_list(signatures: Signature | Iterable[Signature]) -> Sequence[Signature]:
    return list(signatures) if isinstance(signatures, Iterable) else [signatures]


def _name_set(names: str | Iterable[str]) -> set[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return {as_given(names)}
    return set(map(as_given, names))
