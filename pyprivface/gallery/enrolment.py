"""One call's enrolment: which signatures are new, which are refused, and whose expiry is set."""

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError
from pyprivface.gallery import locks
from pyprivface.gallery.change import Change
from pyprivface.gallery.errors import ErasedPersonError, NameTakenError, RefusedFaceError
from pyprivface.gallery.faces import Faces, enrolled_faces
from pyprivface.gallery.index import Index, Snapshot
from pyprivface.gallery.matching import pools_of
from pyprivface.gallery.names import as_given, unusual, visible_part
from pyprivface.gallery.outsiders import stranger_level
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.rows import KEY, NEVER, NO_KEY, Rows
from pyprivface.gallery.screening import Screening
from pyprivface.gallery.values import Expiry, expiry_moment, source_digest
from pyprivface.release import Release
from pyprivface.sealing.signature import Signature

Refusals = dict[int, RefusedFaceError]  # by the signature's position in the call


@dataclass(frozen=True)
class Admission:
    added: int
    refused: Refusals


@dataclass(frozen=True)
class Terms:
    expires: Expiry | None
    insist: bool  # compare no faces
    by_name: bool  # someone chose each person, who may so come back from erasure, or get a new expiry
    all_or_none: bool
    add: bool = True  # to people who are enrolled


@dataclass(frozen=True, eq=False)
class _Plan:
    """The call's rows, as they stand to one state of the gallery."""

    snapshot: Snapshot
    rows: Rows  # with the gallery's spellings, and the expiries of those who are enrolled
    new: NDArray[np.bool_]  # neither a repeat nor erased
    erased: Refusals


class Enroller:
    def __init__(self, replica: Replica, release: Release, terms: Terms) -> None:
        self._replica, self._release, self._terms = replica, release, terms

    def enroll(
        self,
        names: Iterable[str],
        signatures: Sequence[Signature],
        sources: Iterable[bytes] | None,
        *,
        retiring: bytes | None = None,
    ) -> Admission:
        """`retiring` is a personal key that these signatures replace. If it is gone, nothing changes."""
        given = self._rows(names, signatures, sources)
        with self._replica.current() as index:
            plan = self._plan(given, index)
            refused = self._check_keys(plan, signatures, index, retiring)
        # This is slow, and so is done before the turn to write.
        refused |= self._screen(plan, _without(plan.new, refused), plan.snapshot, self._enrolled)
        with self._replica.change() as change:
            if change.index.snapshot is not plan.snapshot:
                earlier, plan = plan, self._plan(given, change.index)
                refused |= self._check_keys(plan, signatures, change.index, retiring)
                refused |= self._screen_again(plan, earlier, refused, change.index)
            if retiring and retiring not in change.index.keys:
                return Admission(0, {})
            admitted = _without(plan.new, refused)
            encoders = {signatures[row].fingerprint for row in np.flatnonzero(admitted).tolist()}
            self._write(change, plan.rows, admitted, encoders, retiring)
        return Admission(int(admitted.sum()), refused | plan.erased)

    def _rows(
        self, names: Iterable[str], signatures: Sequence[Signature], sources: Iterable[bytes] | None
    ) -> Rows:
        names = [as_given(name) for name in ([names] if isinstance(names, str) else names)]
        pools = pools_of(signatures, self._release)
        vectors, ids = pools.scaled(1), [signature.key_id for signature in signatures]
        keys = np.array([key or NO_KEY for key in ids], KEY) if any(ids) else None
        self._release.thresholds.require_informative(
            pools.vectors, unless=keys is not None and keys != np.void(NO_KEY)
        )
        digests = list(map(source_digest, map(np.ndarray.tobytes, vectors) if sources is None else sources))
        if not len(names) == len(vectors) == len(digests):
            raise InputError(f"Give one name and one source for each of the {len(vectors)} signatures.")
        self._expiry = NEVER if self._terms.expires is None else expiry_moment(self._terms.expires)
        return Rows(
            names, np.array(digests, np.uint64), np.full(len(names), self._expiry, np.int64), vectors, keys
        )

    @property
    def _renews(self) -> bool:
        """Whether those who are enrolled already get the call's expiry."""
        return self._terms.by_name and self._terms.expires is not None

    def _plan(self, given: Rows, index: Index) -> _Plan:
        names, sources = _spelled(given.names, index), given.sources.tolist()
        distinct = set(names)
        known = list(index.entries(distinct))
        new = np.ones(len(names), bool)
        if known or len(distinct) < len(names):
            seen = {(name, source) for name, source, _ in known}
            for row, entry in enumerate(zip(names, sources, strict=True)):
                new[row] = entry not in seen
                seen.add(entry)
        rows = replace(given, names=names)
        if known and not self._renews:
            kept = {name: moment for name, _, moment in known}
            rows = replace(rows, expiries=np.array([kept.get(n, self._expiry) for n in names], np.int64))
        erased: Refusals = {}
        if not self._terms.by_name:
            gone = {n for n, source in zip(names, sources, strict=True) if index.was_erased(n, source)}
            erased = {row: ErasedPersonError(name) for row, name in enumerate(names) if name in gone}
        return _Plan(index.snapshot, rows, _without(new, erased), erased)

    def _check_keys(
        self, plan: _Plan, signatures: Sequence[Signature], index: Index, retiring: bytes | None
    ) -> Refusals:
        refused = locks.refuse_misused(index, plan.rows, signatures, retiring)
        for row, name in enumerate(() if self._terms.add else plan.rows.names):
            if name in index.people and signatures[row].key_id not in index.keys_of.get(name, ()):
                refused[row] = NameTakenError(name)
        if plan.rows.keys is not None and not self._terms.insist:
            level = stranger_level(self._release, locked=True)
            refused |= locks.refuse_outsiders(index, plan.rows, _without(plan.new, refused), level)
        return self._reported(refused)

    def _enrolled(self, names: Set[str]) -> dict[str, Faces]:
        with self._replica.current() as index:
            return enrolled_faces(index, names)

    def _screen(
        self,
        plan: _Plan,
        chosen: NDArray[np.bool_],
        among: Snapshot,
        enrolled: Callable[[Set[str]], dict[str, Faces]],
        *,
        each_other: bool = True,
    ) -> Refusals:
        chosen = chosen & ~plan.rows.locked()
        if self._terms.insist or not chosen.any():
            return {}
        rows = plan.rows if chosen.all() else plan.rows.where(chosen)
        # Where one refusal stops the whole call, the call may err no more often than one search.
        searches = len(set(rows.names)) if self._terms.all_or_none else 1
        size = (plan.snapshot.size + (len(rows) if len(set(rows.names)) > 1 else 0)) * searches
        screening = Screening(rows, self._release, enrolled, size)
        screening.refuse_outsiders()
        screening.refuse_enrolled(among)
        if each_other:
            screening.refuse_repeated()
        positions = np.flatnonzero(chosen)
        return self._reported({int(positions[row]): error for row, error in screening.refused.items()})

    def _reported(self, refused: Refusals) -> Refusals:
        for row, error in refused.items():
            error.row = row
        if refused and self._terms.all_or_none:
            raise refused[min(refused)]
        return refused

    def _screen_again(self, plan: _Plan, earlier: _Plan, refused: Refusals, index: Index) -> Refusals:
        """Against what other writers have done since. Two at once must not get one face in twice."""
        chosen, enrolled = _without(plan.new, refused), partial(enrolled_faces, index)
        if (plan.new & ~earlier.new).any():  # a repeat's person was erased, so it is new after all
            return self._screen(plan, chosen, plan.snapshot, enrolled)
        fresh = set(plan.snapshot.chunks) - set(earlier.snapshot.chunks)
        names = set(plan.rows.names)  # their own rows too: the closest of all decides
        fresh |= {index.chunks[number] for number in index.find(names)}
        return self._screen(plan, chosen, Snapshot(fresh), enrolled, each_other=False)

    def _write(
        self,
        change: Change,
        rows: Rows,
        admitted: NDArray[np.bool_],
        encoders: Set[bytes],
        retiring: bytes | None,
    ) -> None:
        index = change.index
        # Someone who gets a key must leave no face with the matcher, and no way in but the key.
        keyed = compress(rows.names, admitted & rows.locked()) if rows.keys is not None else ()
        gone = index.find({name for name in keyed if name not in index.keys_of})
        gone |= locks.under_key(index, retiring) if retiring else {}
        change.rewrite(gone, index.find(set(rows.names)) if self._renews else {}, self._expiry)
        change.add(rows if admitted.all() else rows.where(admitted), sorted(encoders))


def _spelled(names: list[str], index: Index) -> list[str]:
    """Each name as the gallery spells it or, if it is new, as its first row does."""
    names = list(map(index.resolve, names))
    if not unusual(names):
        return names
    first: dict[str, str] = {}
    return [name if name in index.people else first.setdefault(visible_part(name), name) for name in names]


def _without(mask: NDArray[np.bool_], refused: Refusals) -> NDArray[np.bool_]:
    rest = mask.copy()
    rest[list(refused)] = False
    return rest
