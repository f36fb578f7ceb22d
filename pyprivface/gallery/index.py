"""A matcher's own copy of the gallery, decrypted and ready to search."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.gallery.rows import NEVER, Rows
from pyprivface.kernels import thread_count
from pyprivface.thresholds import Thresholds

_BATCH = 1024  # queries for each native call; Ctrl-C is heard between calls


@dataclass(frozen=True, eq=False)
class Chunk:
    rows: Rows
    offsets: NDArray[np.float32]
    block: _native.SearchBlock
    first_expiry: int

    @staticmethod
    def prepare(rows: Rows, thresholds: Thresholds | None) -> Chunk:
        offsets = thresholds.offsets(rows.vectors) if thresholds else np.zeros(len(rows), np.float32)
        owners = np.fromiter(map(hash, rows.names), np.int64, len(rows))
        return Chunk(
            rows, offsets, _native.SearchBlock(rows.vectors, offsets, owners), int(rows.expiries.min())
        )


class Snapshot:
    """The gallery at one moment. It never changes, so threads search it without a lock."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self._chunks = tuple(chunks)
        self._blocks = _native.SearchBlocks(tuple(chunk.block for chunk in self._chunks))
        self.size = sum(len(chunk.rows) for chunk in self._chunks)
        self.first_expiry = min((chunk.first_expiry for chunk in self._chunks), default=NEVER)

    def search(
        self, vectors: NDArray[np.float32], offsets: NDArray[np.float32], k: int
    ) -> Iterator[list[tuple[str, float]]]:
        """For each query, the name and best score of up to k people, best first."""
        for start in range(0, len(vectors), _BATCH):
            part = slice(start, start + _BATCH)
            scores, blocks, rows = self._blocks.search(vectors[part], k, thread_count())
            scores -= offsets[part, None]
            for hits in zip(scores.tolist(), blocks.tolist(), rows.tolist(), strict=True):
                yield [(self._chunks[b].rows.names[r], s) for s, b, r in zip(*hits, strict=True) if r >= 0]


class Index:
    def __init__(self) -> None:
        self.chunks: dict[int, Chunk] = {}
        self.people: dict[str, tuple[int, ...]] = {}  # the chunks that hold each person
        self.snapshot = Snapshot([])

    def update(self, gone: Iterable[int], fresh: dict[int, Chunk]) -> None:
        for number in gone:
            for name in set(self.chunks.pop(number).rows.names):
                numbers = self.people.pop(name)
                if len(numbers) > 1:
                    self.people[name] = tuple(n for n in numbers if n != number)
        for number, chunk in fresh.items():
            here: dict[str, tuple[int, ...]] = dict.fromkeys(chunk.rows.names, (number,))
            for name in self.people.keys() & here.keys():
                here[name] += self.people[name]
            self.people.update(here)
        self.chunks.update(fresh)
        self.snapshot = Snapshot(self.chunks.values())

    def find(self, names: Set[str]) -> dict[int, NDArray[np.bool_]]:
        """These people's rows, as a mask for each chunk that has any."""
        numbers = {number for name in self.people.keys() & names for number in self.people[name]}
        return {n: np.fromiter(map(names.__contains__, self.chunks[n].rows.names), bool) for n in numbers}

    def entries(self, names: Set[str]) -> Iterator[tuple[str, int, int]]:
        """Name, source and expiry of each of these people's rows."""
        for number, mask in self.find(names).items():
            rows = self.chunks[number].rows.where(mask)
            yield from zip(rows.names, rows.sources.tolist(), rows.expiries.tolist(), strict=True)
