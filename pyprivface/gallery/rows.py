"""Enrolled signatures as columns, and their plaintext layout inside a chunk."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

NEVER = 2**63 - 1
_COUNTS = struct.Struct("<4I")  # rows, dimension, bytes of names, zero: room for flags of more columns
_PADDING = 256  # so that the length of a small chunk does not tell the length of a name


@dataclass(frozen=True, eq=False)
class Rows:
    names: list[str]
    sources: NDArray[np.uint64]  # digest of what each signature was made from
    expiries: NDArray[np.int64]  # Unix milliseconds, or NEVER; the same in all of a person's rows
    vectors: NDArray[np.float32]  # (rows, dimension)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, part: slice) -> Rows:
        return Rows(self.names[part], self.sources[part], self.expiries[part], self.vectors[part])

    def where(self, keep: NDArray[np.bool_]) -> Rows:
        names = list(compress(self.names, keep.tolist()))
        return Rows(names, self.sources[keep], self.expiries[keep], self.vectors[keep])

    def at(self, rows: NDArray[np.intp]) -> Rows:
        names = [self.names[row] for row in rows.tolist()]
        return Rows(names, self.sources[rows], self.expiries[rows], self.vectors[rows])

    @staticmethod
    def join(parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        return Rows(
            list(chain.from_iterable(part.names for part in parts)),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.expiries for part in parts]),
            np.concatenate([part.vectors for part in parts]),
        )

    def to_bytes(self) -> bytes:
        names = "\0".join(self.names).encode()
        return b"".join(
            [
                _COUNTS.pack(*self.vectors.shape, len(names), 0),
                np.ascontiguousarray(self.sources, "<u8").data,
                np.ascontiguousarray(self.expiries, "<i8").data,
                np.ascontiguousarray(self.vectors, "<f4").data,
                names,
                bytes(-len(names) % _PADDING),
            ]
        )

    @staticmethod
    def from_bytes(data: bytes) -> Rows:
        """`data` has passed authentication. The vectors are a view of it."""
        count, dimension, size, _ = _COUNTS.unpack_from(data)
        expiries = _COUNTS.size + 8 * count
        vectors = expiries + 8 * count
        names = vectors + 4 * count * dimension
        return Rows(
            data[names : names + size].decode().split("\0"),
            np.frombuffer(data, "<u8", count, _COUNTS.size).copy(),
            np.frombuffer(data, "<i8", count, expiries).copy(),
            np.frombuffer(data, "<f4", count * dimension, vectors).reshape(count, dimension),
        )
