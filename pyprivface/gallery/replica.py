"""Keeps an index in step with the store, and makes each change as one transaction.

Searches and changes have a connection and a lock each. A change takes the searches' lock only once the
store has given it its turn, so waiting for another writer holds up no search.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from pyprivface import progress
from pyprivface.gallery import annex
from pyprivface.gallery.change import Change
from pyprivface.gallery.clock import now
from pyprivface.gallery.erasures import Erasures
from pyprivface.gallery.errors import (
    GalleryError,
    NoGalleryError,
    RolledBackError,
    StoreError,
    WrongEncoderError,
)
from pyprivface.gallery.header import Header, new_identity
from pyprivface.gallery.index import Chunk, Index
from pyprivface.gallery.rows import Rows
from pyprivface.gallery.store import WAIT_SECONDS
from pyprivface.gallery.vault import HEADER, Cipher, Vault
from pyprivface.kernels import thread_count
from pyprivface.release import Release

# Large enough that decryption runs at full speed, small enough that an erasure rewrites little.
CHUNK_BYTES = 1 << 20
_IN_FLIGHT = 32  # chunks that are read ahead of the threads that decrypt them
# A search that finds someone expired waits this long to erase them, and failing that leaves it for a while.
_SEARCH_WAIT_SECONDS, _RETRY_SECONDS = 0.05, 5


class Replica:
    def __init__(self, vault: Vault, release: Release | None, *, create: bool) -> None:
        self._writer, self._reader = vault, vault.twin()
        self._write_lock, self._read_lock = threading.Lock(), threading.Lock()  # taken in this order
        self._release, self._create = release, create
        self._index = Index()
        self._seen: bytes | None = None  # the header's ciphertext when the index was last updated
        self._newest = Header([]), Erasures()  # of all the states that were read or written here
        self._next_erasure = 0.0
        self._committing: Callable[[], bool] | None = None  # see `Store.watching_commit`
        self._batching: set[int] = set()  # the threads that are inside `batch`
        self._made_here = self._closed = False

    def open(self) -> None:
        with self._read_lock:
            if not self._reader.exists():
                self._make()
        with self.current():
            pass

    @contextmanager
    def current(self) -> Iterator[Index]:
        """Holds the lock. The index has every acknowledged change, and nobody who has expired."""
        with self._read_lock:
            self._refresh()
            if not self._index.overdue or time.monotonic() < self._next_erasure:
                yield self._index
                return
        self._try_to_erase()
        with self._read_lock:
            self._refresh()
            yield self._index

    @contextmanager
    def batch(self) -> Iterator[None]:
        """This thread's calls in the block share one look at the store."""
        with self.current():
            self._batching.add(threading.get_ident())
        try:
            yield
        finally:
            self._batching.discard(threading.get_ident())

    @contextmanager
    def change(self) -> Iterator[Change]:
        """The index learns of this change as it does of anyone's: from the store, at the next call."""
        with self.writer(), self._write(WAIT_SECONDS) as change:
            yield change

    @contextmanager
    def writer(self) -> Iterator[Vault]:
        """The connection for changes and other long work, beside which searches go on."""
        with self._write_lock:
            with self._read_lock:
                self._refresh()
            yield self._writer

    def reconnect(self) -> None:
        """Drop whatever the database has cached of a file."""
        with self._write_lock, self._read_lock:
            self._reader.store.close()
            self._writer.store.close()

    def rotate(self, cipher: Cipher, save_key: Callable[[], None]) -> None:
        with self.writer() as vault:
            self._retiring(vault, cipher)  # no retired key is handed the annex
            with annex.following_rotation(vault, cipher):
                self._rotate(vault, cipher, save_key)

    def _retiring(self, vault: Vault, cipher: Cipher) -> list[str]:
        retired = [*self._newest[0].retired_keys, vault.cipher.id.hex()]
        if cipher.id.hex() in retired:
            raise GalleryError("The gallery has had that key. Name a new file for a new key.")
        return retired

    def _rotate(self, vault: Vault, cipher: Cipher, save_key: Callable[[], None]) -> None:
        with vault.store.transaction(write=True) as commit, self._read_lock:
            self._catch_up(vault)
            retired = self._retiring(vault, cipher)
            save_key()
            header = self._index.header.next(retired_keys=retired)
            vault.encrypt_again(header, cipher)
            commit()  # with the lock, so that no search meets the new ciphertext with the old key
            self._reader.cipher = self._writer.cipher = cipher
            self._wrote(header, self._index.erasures)

    def require_used(self) -> None:
        """Refuse a gallery that never held anyone, and take it away again if opening it here made it."""
        with self.writer() as vault:
            if not self._newest[0].unused:
                return
            if self._made_here:
                with vault.store.transaction(write=True):
                    if not vault.read_header().unused:  # another process has enrolled someone
                        return
                    vault.store.remove()
            raise NoGalleryError(vault.store.name)

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._closed, self._index = True, Index()
        self.reconnect()

    def _make(self) -> None:
        if not (self._create and self._release):
            raise NoGalleryError(self._reader.store.name)
        self._made_here = self._reader.create(Header([self._release.fingerprint.hex()], new_identity()))

    def _refresh(self) -> None:
        if self._closed:
            raise GalleryError("The gallery is closed. Open it again.")
        try:
            self._read()
        except StoreError:
            if not self._newest[0].unused or self._reader.exists():
                raise
            self._make()  # after `require_used`, here or in another process
            self._read()
        self._hide_expired()

    def _hide_expired(self) -> None:
        index, seen, moment = self._index, self._seen, now()
        if index.snapshot.first_expiry <= moment:
            self._index, self._seen = Index(), None  # as in `_catch_up`
            index.hide_expired(moment)
            self._index, self._seen = index, seen

    def _read(self) -> None:
        known = threading.get_ident() in self._batching or (self._committing and self._committing())
        if self._seen is None or not (known or self._reader.store.peek(HEADER) == self._seen):
            with self._reader.store.transaction():
                self._catch_up(self._reader)

    def _try_to_erase(self) -> None:
        """The expired are hidden already, so a store that is busy, full or read-only stops no search."""
        if not self._write_lock.acquire(blocking=False):
            return
        try:
            if not self._closed:
                with self._write(_SEARCH_WAIT_SECONDS):
                    pass
        except StoreError:
            self._next_erasure = time.monotonic() + _RETRY_SECONDS
        finally:
            self._write_lock.release()

    @contextmanager
    def _write(self, wait: float) -> Iterator[Change]:
        with self._read_lock:
            expired = self._index.overdue_names()
        annex.erase(self._writer, expired, wait)  # first, since nothing names them once they are erased
        with self._writer.store.transaction(write=True, wait=wait) as commit:
            with self._read_lock:
                self._catch_up(self._writer)
                self._hide_expired()
                change = Change(self._writer, self._index, CHUNK_BYTES)
                yield change
                written, departed = change.finish(), change.departed()
            if written:
                self._commit_beside_searches(commit)
        if written:
            with self._read_lock:
                self._wrote(*written)
        annex.erase(self._writer, departed, wait)

    def _commit_beside_searches(self, commit: Callable[[], None]) -> None:
        with self._writer.store.watching_commit() as committing:
            try:
                self._committing = committing
                commit()
            finally:
                with self._read_lock:
                    self._committing = None

    def _wrote(self, header: Header, erasures: Erasures) -> None:
        self._seen = None  # the state before this change is now an older one
        if header.generation > self._newest[0].generation:
            self._newest = header, erasures

    def _catch_up(self, vault: Vault) -> None:
        blob = vault.store.get(HEADER)
        if blob is not None and blob == self._seen:
            return
        header, (newest, erased) = vault.open_header(blob), self._newest
        if not header.may_follow(newest):
            raise RolledBackError()
        erasures = vault.read_erasures(header, known=erased)
        if erased.beyond(erasures):  # an older copy that has since had more changes than the original
            raise RolledBackError()
        self._require_comparable(header)
        index = self._index
        fresh = self._load(vault, [number for number in header.chunks if number not in index.chunks])
        self._index, self._seen = Index(), None  # if the update is interrupted, the next call starts over
        index.update(index.chunks.keys() - header.chunks, fresh)
        index.header, index.erasures = self._newest = header, erasures
        self._index, self._seen = index, blob

    def _require_comparable(self, header: Header) -> None:
        for encoder in header.encoders:
            if self._release and bytes.fromhex(encoder) not in self._release.comparable:
                raise WrongEncoderError("gallery", encoder, self._release.fingerprint.hex())

    def _load(self, vault: Vault, numbers: list[int]) -> dict[int, Chunk]:
        thresholds = self._release.thresholds if self._release else None

        def prepare(number: int, blob: bytes | None) -> tuple[int, Chunk]:
            return number, Chunk.prepare(Rows.from_bytes(vault.cipher.decrypt(number, blob)), thresholds)

        if len(numbers) <= _IN_FLIGHT:
            return dict(map(prepare, numbers, map(vault.store.get, numbers), strict=True))
        chunks: dict[int, Chunk] = {}
        with ThreadPoolExecutor(min(thread_count(), 8)) as pool:
            for start in progress.track(range(0, len(numbers), _IN_FLIGHT), "Opening"):
                part = numbers[start : start + _IN_FLIGHT]
                chunks.update(pool.map(prepare, part, map(vault.store.get, part)))
        return chunks
