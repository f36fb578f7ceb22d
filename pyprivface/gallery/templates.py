"""What a search compares: one template for each person, and thresholds fitted to the members.

Both are derived from the index when a search first needs them, are held in memory only, and are made anew
as far as a change reaches. So nothing of a forgotten person stays in either.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from pyprivface.gallery.index import Chunk, Index, Snapshot
from pyprivface.gallery.rows import Rows
from pyprivface.thresholds import Thresholds, fit_to_members, members
from pyprivface.thresholds.labels import first_rows
from pyprivface.thresholds.pooling import Pools, pool

REFIT_GROWTH = 1.1  # a fit costs as much as thousands of searches, and a few more people change little


class Templates:
    """Use it only under the lock of `Replica.current`."""

    def __init__(self, release: Thresholds) -> None:
        self._release = self._fitted = release
        self._fitted_size = 0
        self._sample: dict[str, set[int]] = {}  # the people behind the fit, and their signatures' sources
        self._seen: dict[int, Chunk] = {}  # the index's chunks when the fit was last checked
        self._checked = self._built = self._people = Snapshot([])
        self._built_under = release
        self._pooled: dict[int, tuple[Chunk, Chunk]] = {}  # by number: the rows, and the templates of them

    def thresholds(self, index: Index) -> Thresholds:
        if index.snapshot is not self._checked:
            size = index.snapshot.size - index.snapshot.locked
            steady = self._fitted_size / REFIT_GROWTH <= size <= self._fitted_size * REFIT_GROWTH
            if not steady or self._lost_sample(index):
                self._fit(index)
                self._fitted_size = size
            self._checked, self._seen = index.snapshot, dict(index.chunks)
        return self._fitted

    def people(self, index: Index) -> tuple[Snapshot, Thresholds]:
        """A row for each person who has plain signatures, and the thresholds for searching them."""
        thresholds = self.thresholds(index)
        if index.snapshot is not self._built:
            self._build(index, thresholds)
            self._built, self._built_under = index.snapshot, thresholds
        return self._people, thresholds

    def _lost_sample(self, index: Index) -> bool:
        moved = {
            name
            for number, chunk in self._seen.items()
            if index.chunks.get(number) is not chunk
            for name in self._sample.keys() & chunk.rows.names
        }
        kept = defaultdict(set)
        for name, source, _ in index.entries(moved):
            kept[name].add(source)
        return any(not self._sample[name] <= kept[name] for name in moved)

    def _fit(self, index: Index) -> None:
        """On the people with the lowest digests: a fair sample, and the same one for every matcher."""
        plain = [rows for chunk in index.chunks.values() if len(rows := chunk.rows.plain())]
        self._fitted, self._sample = self._release, defaultdict(set)
        if not plain:
            return
        sources = np.concatenate([rows.sources for rows in plain])
        count = min(len(sources), members.MAX_PEOPLE * members.MAX_PHOTOS)
        highest = np.partition(sources, count - 1)[count - 1]
        rows = Rows.join([rows.at(np.flatnonzero(rows.sources <= highest)[:count]) for rows in plain])
        rows = rows.at(np.lexsort([np.array(rows.names, object), rows.sources])[:count])
        for name, source in zip(rows.names, rows.sources.tolist(), strict=True):
            self._sample[name].add(source)
        self._fitted = fit_to_members(self._release, Pools.of_means(rows.vectors).vectors, _labels(rows))

    def _build(self, index: Index, thresholds: Thresholds) -> None:
        same_offsets = thresholds.cohort is self._built_under.cohort
        same_power = thresholds.pool_power == self._built_under.pool_power
        kept = {
            number: (chunk, templates)
            for number, (chunk, templates) in self._pooled.items()
            if index.chunks.get(number) is chunk and same_offsets and (same_power or templates is chunk)
        }
        # A person whose rows lie in several chunks has their template in the lowest-numbered one.
        changed = [chunk for number, (chunk, _) in self._pooled.items() if number not in kept]
        changed += [chunk for number, chunk in index.chunks.items() if number not in kept]
        for name in {name for chunk in changed for name in chunk.rows.names} if kept else ():
            for number in index.people.get(name, ()):
                kept.pop(number, None)
        stale = {number: chunk for number, chunk in index.chunks.items() if number not in kept}
        gathered = _gather_scattered(index, stale)
        for number, chunk in stale.items():
            kept[number] = chunk, self._pool(chunk, gathered.get(number, []), index, thresholds)
        self._pooled = kept
        self._people = Snapshot(templates for _, templates in kept.values() if len(templates.rows))

    def _pool(self, chunk: Chunk, gathered: list[Rows], index: Index, thresholds: Thresholds) -> Chunk:
        rows = chunk.rows
        if index.scattered and not index.scattered.isdisjoint(rows.names):
            rows = rows.where(np.array([name not in index.scattered for name in rows.names]))
        rows = Rows.join([rows, *gathered]).plain()
        if len(set(rows.names)) == len(rows):
            vectors = Pools.of_means(rows.vectors).scaled(thresholds.pool_power)
            if vectors is chunk.rows.vectors and thresholds.cohort is self._release.cohort:
                return chunk  # every row is a template already
        else:
            labels = _labels(rows)
            vectors = pool(rows.vectors, labels).scaled(thresholds.pool_power)
            rows = rows.at(first_rows(labels))
        return Chunk.of(replace(rows, vectors=vectors), thresholds.offsets(vectors))


def _labels(rows: Rows) -> np.ndarray:
    """0, 1, 2, ... in the order in which the names first appear."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(name, len(first)) for name in rows.names], np.intp)


def _gather_scattered(index: Index, chunks: dict[int, Chunk]) -> dict[int, list[Rows]]:
    """For each of these chunks, all the rows of the scattered people whose template it holds."""
    homes = {name: home for name in index.scattered if (home := min(index.people[name])) in chunks}
    if not homes:
        return {}
    rows = Rows.join([index.chunks[n].rows.where(mask) for n, mask in index.find(homes.keys()).items()])
    places = defaultdict(list)
    for row, name in enumerate(rows.names):
        places[homes[name]].append(row)
    return {home: [rows.at(np.array(own))] for home, own in places.items()}
