"""Comparing new faces with those of their own name, with the gallery's, and with each other."""

from collections.abc import Callable, Iterator, Set
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyprivface import progress
from pyprivface.gallery.errors import DuplicateFaceError, OtherPersonError, RefusedFaceError
from pyprivface.gallery.faces import Faces, rows_by_name
from pyprivface.gallery.index import Chunk, Snapshot
from pyprivface.gallery.outsiders import belonging, stranger_level
from pyprivface.gallery.rows import Rows
from pyprivface.release import Release
from pyprivface.thresholds import DEFAULT_RATE

_RESEMBLING_RATE = 0.01  # of strangers, for a score that only confirms a clear one
_PART = 1024  # rows for each native search; Ctrl-C is heard between them


class Screening:
    """Fills `refused`, by row. `enrolled` gives the faces of those among some names who are enrolled.

    A face is clearly another name's if a search of `size` signatures would accept it at the default rate.
    """

    def __init__(
        self,
        rows: Rows,
        release: Release,
        enrolled: Callable[[Set[str]], dict[str, Faces]],
        size: int,
    ) -> None:
        self.refused: dict[int, RefusedFaceError] = {}
        self._rows, self._names, self._release, self._enrolled = rows, rows.names, release, enrolled
        self._faces = Faces(rows.vectors, release.thresholds.offsets(rows.vectors))
        # Rows from before an upgrade can be too poor for this release, and then vouch for nobody.
        usable = {n: f[~release.thresholds.refused(f.vectors)] for n, f in enrolled(set(rows.names)).items()}
        self._own = {name: faces for name, faces in usable.items() if len(faces)}
        self._level = stranger_level(release)
        self._clear = release.thresholds.threshold(DEFAULT_RATE, size)

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return rows_by_name(self._names, range(len(self._names)))

    def refuse_outsiders(self) -> None:
        for name, rows in self._by_name.items():
            if len(rows) > 1 or name in self._own:
                belongs = belonging(self._faces[rows], self._own.get(name), self._level)
                for row in np.array(rows)[~belongs].tolist():
                    self.refused[row] = OtherPersonError(name, majority=name in self._own or any(belongs))

    def refuse_enrolled(self, snapshot: Snapshot) -> None:
        """Faces that `snapshot` has under another name."""
        hits = []
        for part in self._parts(self._left()) if snapshot.size else ():
            # Only the best person counts: a twin who is closest to their own name may add photos.
            for row, _, chunk, found in self._search(snapshot, part, 1):
                if (other := snapshot.chunks[chunk].rows.names[found]) != self._names[row]:
                    hits.append((row, other))
        others = self._enrolled({other for _, other in hits}) if hits else {}
        for row, other in hits:
            if other in others and row not in self.refused:  # else forgotten meanwhile
                name = self._names[row]
                self._refuse(
                    row, other, whole_name=self._same_person(name, self._between(name, others[other]))
                )

    def refuse_repeated(self) -> None:
        """Faces that come under two names in these rows. A search shows only each row's closest other
        name, so those who had a hit are compared again without the refused."""
        suspects = self._left() if len(self._by_name) > 1 else np.empty(0, np.intp)
        while len(suspects):
            before, pairs = len(self.refused), list(self._close_pairs(suspects))
            for one, other, score in pairs:
                if one not in self.refused and other not in self.refused:
                    self._settle(one, other, score)
            if len(self.refused) == before:
                return
            names = {self._names[row] for pair in pairs for row in pair[:2]}
            suspects = np.array(sorted(row for name in names for row in self._left_of(name)), np.intp)

    def _close_pairs(self, rows: NDArray[np.intp]) -> Iterator[tuple[int, int, float]]:
        parts, chunks = [], []
        for part in self._parts(rows):
            parts.append(part)
            chunks.append(Chunk.of(self._rows.at(part), self._faces.offsets[part]))
            for row, score, chunk, found in self._search(Snapshot(chunks), part, 2):
                if self._names[other := int(parts[chunk][found])] != self._names[row]:
                    yield row, other, score

    def _settle(self, one: int, other: int, score: float) -> None:
        """Refuse one side of a close pair: the newer name of one person, or else the misfiled photo."""
        older, newer = sorted([one, other], key=self._seniority)
        misfit, fitting = sorted([newer, older], key=self._fit)
        between = self._between(self._names[newer], self._all_of(self._names[older]))
        # A photo can pass among a look-alike's. It then fits them, as the two people fit each other,
        # more like a stranger's than like their own.
        halfway = (self._level + min(self._fit(fitting), score)) / 2
        if self._same_person(self._names[newer], between) and max(between, self._fit(misfit)) >= halfway:
            self._refuse(newer, self._names[older], whole_name=True)
            return
        own = self._own.get(self._names[misfit])
        if own is None or self._faces[[misfit]].scores(own).max() < score:
            self._refuse(misfit, self._names[fitting], whole_name=False)

    def _seniority(self, row: int) -> tuple[bool, int]:
        return self._names[row] not in self._own, self._by_name[self._names[row]][0]

    def _fit(self, row: int) -> float:
        """A photo's mean score with the others of its name. A lone photo cannot be the misfiled one."""
        others = self._all_of(self._names[row], without=row)
        return float(self._faces[[row]].scores(others).mean()) if len(others) else np.inf

    def _between(self, name: str, other: Faces) -> float:
        """The typical score of a name's photos with another's."""
        return float(np.median(self._all_of(name).scores(other.sample())))

    def _same_person(self, name: str, between: float) -> bool:
        """Whether a new name's photos mostly resemble the other name's. Its harder photos must then go with
        the clear one, or the face would be under both names after all."""
        return name not in self._own and between >= self._release.thresholds.threshold(_RESEMBLING_RATE)

    def _refuse(self, row: int, other: str, *, whole_name: bool) -> None:
        name = self._names[row]
        for each in self._left_of(name) if whole_name else [row]:
            self.refused[each] = DuplicateFaceError(name, other)

    def _all_of(self, name: str, without: int = -1) -> Faces:
        new = self._faces[[row for row in self._left_of(name) if row != without]]
        return (Faces.join([self._own[name], new]) if name in self._own else new).sample()

    def _left_of(self, name: str) -> list[int]:
        return [row for row in self._by_name[name] if row not in self.refused]

    def _left(self) -> NDArray[np.intp]:
        return np.delete(np.arange(len(self._names)), list(self.refused))

    def _parts(self, rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        starts = range(0, len(rows), _PART)
        for start in progress.track(starts, "Comparing faces") if len(starts) > 1 else starts:
            yield rows[start : start + _PART]

    def _search(
        self, snapshot: Snapshot, rows: NDArray[np.intp], k: int
    ) -> list[tuple[int, float, int, int]]:
        faces = self._faces[rows]
        hits = snapshot.reaching(faces.vectors, faces.offsets, k, self._clear)
        return [(int(rows[query]), score, chunk, found) for query, score, chunk, found in hits]
