"""Enrolled signatures as columns, and their plaintext layout inside a chunk."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

NEVER = 2**63 - 1
_COUNTS = struct.Struct("<4I")  # rows, dimension, bytes of names, flags
_HAS_KEYS = 1
_PADDING = 256  # so that the length of a small chunk does not tell the length of a name
KEY = np.dtype("V32")
NO_KEY = bytes(KEY.itemsize)


@dataclass(frozen=True, eq=False)
class Rows:
    names: list[str]
    sources: NDArray[np.uint64]  # digest of what each signature was made from
    expiries: NDArray[np.int64]  # Unix milliseconds, or NEVER; the same in all of a person's rows
    vectors: NDArray[np.float32]  # (rows, dimension); a pooled signature is as long as its coherence
    keys: NDArray[np.void] | None = None  # ids of personal keys, or NO_KEY; None if no row is locked

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, part: slice) -> Rows:
        return self._select(self.names[part], part)

    def where(self, keep: NDArray[np.bool_]) -> Rows:
        return self._select(list(compress(self.names, keep.tolist())), keep)

    def at(self, rows: NDArray[np.intp]) -> Rows:
        return self._select([self.names[row] for row in rows.tolist()], rows)

    def _select(self, names: list[str], rows: Any) -> Rows:
        keys = None if self.keys is None else self.keys[rows]
        return Rows(names, self.sources[rows], self.expiries[rows], self.vectors[rows], keys)

    def locked(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), bool) if self.keys is None else self.keys != np.void(NO_KEY)

    def plain(self) -> Rows:
        return self if self.keys is None else replace(self.where(~self.locked()), keys=None)

    def under(self, key: bytes) -> NDArray[np.bool_]:
        """Which rows this key locked."""
        if self.keys is None:
            return np.zeros(len(self), bool)
        # NumPy compares numbers many times faster than bytes, so the first eight sift the rows.
        mask = np.ascontiguousarray(self.keys).view("<u8")[::4] == np.frombuffer(key, "<u8", 1)
        for row in mask.nonzero()[0]:
            mask[row] = self.key_at(row) == key
        return mask

    def key_at(self, row: int) -> bytes:
        return NO_KEY if self.keys is None else self.keys[row].tobytes()

    def key_owners(self) -> dict[bytes, str]:
        owners = {} if self.keys is None else dict(zip(self.keys.tolist(), self.names, strict=True))
        owners.pop(NO_KEY, None)
        return owners

    @staticmethod
    def join(parts: Sequence[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        keys = [np.zeros(len(part), KEY) if part.keys is None else part.keys for part in parts]
        return Rows(
            list(chain.from_iterable(part.names for part in parts)),
            np.concatenate([part.sources for part in parts]),
            np.concatenate([part.expiries for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            np.concatenate(keys) if any(part.keys is not None for part in parts) else None,
        )

    def to_bytes(self) -> bytes:
        names = "\0".join(self.names).encode()
        keys = self.keys.tobytes() if self.keys is not None and self.locked().any() else b""
        return b"".join(
            [
                _COUNTS.pack(*self.vectors.shape, len(names), _HAS_KEYS if keys else 0),
                np.ascontiguousarray(self.sources, "<u8").data,
                np.ascontiguousarray(self.expiries, "<i8").data,
                np.ascontiguousarray(self.vectors, "<f4").data,
                keys,
                names,
                bytes(-len(names) % _PADDING),
            ]
        )

    @staticmethod
    def from_bytes(data: bytes) -> Rows:
        """`data` has passed authentication. The vectors are a view of it."""
        count, dimension, size, flags = _COUNTS.unpack_from(data)
        expiries = _COUNTS.size + 8 * count
        vectors = expiries + 8 * count
        keys = vectors + 4 * count * dimension
        names = keys + (KEY.itemsize * count if flags & _HAS_KEYS else 0)
        return Rows(
            data[names : names + size].decode().split("\0"),
            np.frombuffer(data, "<u8", count, _COUNTS.size).copy(),
            np.frombuffer(data, "<i8", count, expiries).copy(),
            np.frombuffer(data, "<f4", count * dimension, vectors).reshape(count, dimension),
            np.frombuffer(data, KEY, count, keys) if flags & _HAS_KEYS else None,
        )
