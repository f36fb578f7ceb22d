"""A few signatures, ready to be scored against others."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.batches import spread_evenly
from pyprivface.gallery.index import Index

MAX_COMPARED = 64  # of one person's signatures, where each is compared with each


@dataclass(frozen=True, eq=False)
class Faces:
    vectors: NDArray[np.float32]  # (N, dimension)
    offsets: NDArray[np.float32]  # (N,)

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, rows: Any) -> Faces:
        return Faces(self.vectors[rows], self.offsets[rows])

    def sample(self) -> Faces:
        return spread_evenly(self, at_most=MAX_COMPARED)

    def scores(self, other: Faces) -> NDArray[np.float32]:
        """(len(self), len(other))"""
        return self.vectors @ other.vectors.T - self.offsets[:, None] - other.offsets

    @staticmethod
    def join(parts: Sequence[Faces]) -> Faces:
        return Faces(np.concatenate([p.vectors for p in parts]), np.concatenate([p.offsets for p in parts]))


def rows_by_name(names: Sequence[str], rows: Sequence[int]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[names[row]].append(row)
    return dict(groups)


def enrolled_faces(index: Index, names: Set[str]) -> dict[str, Faces]:
    """For those of `names` who are enrolled."""
    parts = defaultdict(list)
    for number, mask in index.find(names).items():
        chunk = index.chunks[number]
        for name, rows in rows_by_name(chunk.rows.names, np.flatnonzero(mask).tolist()).items():
            parts[name].append(Faces(chunk.rows.vectors[rows], chunk.offsets[rows]))
    return {name: Faces.join(own) for name, own in parts.items()}
