"""One call's enrolment: which signatures are new, which are refused, and whose expiry is set."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError
from pyprivface.gallery.change import Change
from pyprivface.gallery.errors import ErasedPersonError, RefusedFaceError
from pyprivface.gallery.faces import Faces, enrolled_faces
from pyprivface.gallery.index import Index, Snapshot
from pyprivface.gallery.matching import vectors_of
from pyprivface.gallery.names import as_given, unusual, visible_part
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.rows import NEVER, Rows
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
        self, names: Iterable[str], signatures: Sequence[Signature], sources: Iterable[bytes] | None
    ) -> Admission:
        given = self._rows(names, signatures, sources)
        with self._replica.current() as index:
            plan = self._plan(given, index)
        refused = self._screen(plan, plan.new, plan.snapshot, self._enrolled)  # slow, so outside the turn
        with self._replica.change() as change:
            if change.index.snapshot is not plan.snapshot:
                earlier, plan = plan, self._plan(given, change.index)
                refused |= self._screen_again(plan, earlier, refused, change.index)
            admitted = _without(plan.new, refused)
            encoders = {signatures[row].fingerprint for row in np.flatnonzero(admitted).tolist()}
            self._write(change, plan.rows, admitted, encoders)
        return Admission(int(admitted.sum()), refused | plan.erased)

    def _rows(
        self, names: Iterable[str], signatures: Sequence[Signature], sources: Iterable[bytes] | None
    ) -> Rows:
        names = [as_given(name) for name in ([names] if isinstance(names, str) else names)]
        vectors = vectors_of(signatures, self._release)
        self._release.thresholds.require_informative(vectors)
        digests = list(map(source_digest, map(np.ndarray.tobytes, vectors) if sources is None else sources))
        if not len(names) == len(vectors) == len(digests):
            raise InputError(f"Give one name and one source for each of the {len(vectors)} signatures.")
        self._expiry = NEVER if self._terms.expires is None else expiry_moment(self._terms.expires)
        return Rows(names, np.array(digests, np.uint64), np.full(len(names), self._expiry, np.int64), vectors)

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
        refused = {int(positions[row]): error for row, error in screening.refused.items()}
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

    def _write(self, change: Change, rows: Rows, admitted: NDArray[np.bool_], encoders: Set[bytes]) -> None:
        if self._renews:
            change.set_expiry(change.index.find(set(rows.names)), self._expiry)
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
