"""Keeps an index in step with the store, and makes each change as one transaction."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyprivface import progress
from pyprivface.gallery.clock import now
from pyprivface.gallery.errors import GalleryError, WrongEncoderError
from pyprivface.gallery.index import Chunk, Index
from pyprivface.gallery.rows import Rows
from pyprivface.gallery.vault import HEADER, Vault
from pyprivface.kernels import thread_count
from pyprivface.release import Release

# Large enough that decryption runs at full speed, small enough that an erasure rewrites little.
CHUNK_BYTES = 1 << 20
_IN_FLIGHT = 32  # chunks that are read ahead of the threads that decrypt them


class Change:
    """Edits inside a write transaction. Rows that stay are packed into new chunks with new rows."""

    def __init__(self, vault: Vault, index: Index, numbers: list[int]) -> None:
        self.index = index  # as it was before the change
        self._vault = vault
        self._numbers = dict.fromkeys(numbers)
        self._pending: list[Rows] = []

    def take(self, number: int) -> Rows:
        """Delete a chunk. The caller adds again whatever should stay."""
        self._vault.store.delete(number)
        del self._numbers[number]
        return self.index.chunks[number].rows

    def erase(self, masks: dict[int, NDArray[np.bool_]]) -> int:
        for number, mask in masks.items():
            self.add(self.take(number).where(~mask))
        return sum(int(mask.sum()) for mask in masks.values())

    def set_expiry(self, masks: dict[int, NDArray[np.bool_]], expiry: int) -> None:
        for number, mask in masks.items():
            if (self.index.chunks[number].rows.expiries[mask] != expiry).any():
                rows = self.take(number)
                self.add(replace(rows, expiries=np.where(mask, expiry, rows.expiries)))

    def add(self, rows: Rows) -> None:
        while len(rows):
            room = _capacity(rows) - self._waiting()
            self._pending.append(rows[:room])
            if len(rows) >= room:
                self._flush()
            rows = rows[room:]

    def finish(self) -> list[int]:
        """The last chunk takes in others no larger than itself, as a binary counter carries. So
        enrolling one at a time rewrites each row a few times, and leaves few small chunks."""
        sizes = {n: len(chunk.rows) for n, chunk in self.index.chunks.items() if n in self._numbers}
        for number in sorted(sizes, key=sizes.__getitem__):
            waiting = self._waiting()
            if sizes[number] > waiting or sizes[number] + waiting > _capacity(self._pending[0]):
                break
            self._pending.insert(0, self.take(number))
        if self._pending:
            self._flush()
        return list(self._numbers)

    def _waiting(self) -> int:
        return sum(map(len, self._pending))

    def _flush(self) -> None:
        self._numbers[self._vault.add(Rows.join(self._pending))] = None
        self._pending = []


def _capacity(rows: Rows) -> int:
    return max(64, CHUNK_BYTES // (4 * rows.vectors.shape[1]))


class Replica:
    def __init__(self, vault: Vault, release: Release | None) -> None:
        self.vault = vault
        self._release = release
        self._lock = threading.Lock()
        self._index = Index()
        self._seen: bytes | None = None  # the header's ciphertext when the index was last updated
        self._closed = False

    @contextmanager
    def current(self) -> Iterator[Index]:
        """Holds the lock. The index has every acknowledged change, and nobody who has expired."""
        with self._lock:
            if self._closed:
                raise GalleryError("The gallery is closed. Open it again.")
            if self._seen is None or self.vault.store.peek(HEADER) != self._seen:
                self._read()
            if self._index.snapshot.first_expiry <= now():
                with self._write() as change:
                    moment = now()
                    due = {n: c for n, c in change.index.chunks.items() if c.first_expiry <= moment}
                    change.erase({n: chunk.rows.expiries <= moment for n, chunk in due.items()})
                self._read()
            yield self._index

    @contextmanager
    def change(self) -> Iterator[Change]:
        """The index learns of this change as it does of anyone's: from the store, at the next call."""
        with self.current(), self._write() as change:
            yield change

    def close(self) -> None:
        with self._lock:
            self._closed, self._index = True, Index()
            self.vault.store.close()

    def _read(self) -> None:
        with self.vault.store.transaction():
            self._catch_up()

    @contextmanager
    def _write(self) -> Iterator[Change]:
        with self.vault.store.transaction(write=True):
            self._catch_up()
            change = Change(self.vault, self._index, self._header.chunks)
            yield change
            if (chunks := change.finish()) != self._header.chunks:
                self.vault.write_header(replace(self._header, chunks=chunks))

    def _catch_up(self) -> None:
        header, blob = self.vault.read_header()
        if blob == self._seen:
            return
        if self._release and header.encoder != self._release.fingerprint.hex():
            raise WrongEncoderError("gallery", header.encoder, self._release.fingerprint.hex())
        index = self._index
        fresh = self._load([number for number in header.chunks if number not in index.chunks])
        self._index, self._seen = Index(), None  # if the update is interrupted, the next call starts over
        index.update(index.chunks.keys() - header.chunks, fresh)
        self._index, self._header, self._seen = index, header, blob

    def _load(self, numbers: list[int]) -> dict[int, Chunk]:
        thresholds = self._release.thresholds if self._release else None

        def prepare(number: int, blob: bytes | None) -> tuple[int, Chunk]:
            return number, Chunk.prepare(Rows.from_bytes(self.vault.cipher.decrypt(number, blob)), thresholds)

        if len(numbers) <= _IN_FLIGHT:
            return dict(map(prepare, numbers, map(self.vault.store.get, numbers)))
        chunks: dict[int, Chunk] = {}
        with ThreadPoolExecutor(min(thread_count(), 8)) as pool:
            for start in progress.track(range(0, len(numbers), _IN_FLIGHT), "Opening"):
                part = numbers[start : start + _IN_FLIGHT]
                chunks.update(pool.map(prepare, part, map(self.vault.store.get, part)))
        return chunks
