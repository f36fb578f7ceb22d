"""Reading and writing the entries, under the annex's secret."""

import os
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from pyprivface.gallery.annex.entries import Entry, Secret
from pyprivface.gallery.annex.table import AnnexStore, SqliteAnnex
from pyprivface.gallery.clock import now
from pyprivface.gallery.errors import WrongKeyError
from pyprivface.gallery.rows import NEVER
from pyprivface.gallery.sqlite import SqliteStore
from pyprivface.gallery.store import WAIT_SECONDS, Store
from pyprivface.gallery.vault import Cipher

_SECRETS = b"\0"  # the kind of row that holds the annex's secret; the id of the gallery's key follows
_SECRET_NUMBER = 1 << 63  # authenticated with it, and no chunk's
_CURRENT, _INHERITED = b"c", b"i"  # an inherited secret is still known to the key before
_PAGE = 2000  # rows for each statement


class Annex:
    """One connection, made on demand. Threads take turns. Only `create` makes the table."""

    def __init__(self, gallery: Store, cipher: Cipher) -> None:
        self._store, self._cipher = _beside(gallery), cipher
        self._lock = threading.RLock()
        self._wrapped = b""  # the secret's row when it was last read
        self._secret, self._inherited = Secret(b""), False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._store.close()

    @property
    def reads_at_once(self) -> bool:
        """Whether `get` waits for no network and for no writer."""
        return not self._store.waits_for_network

    def exists(self) -> bool:
        with self._lock:
            return self._store.exists() and self._store.has_secret()

    def create(self) -> None:
        """Make it, unless it is there. Call it only with a key that opens the gallery."""
        with self._lock:
            if not self.exists():
                with self._store.making():
                    if not self._store.between(_SECRETS, _after(_SECRETS), 1):
                        self._wrap(self._cipher, _CURRENT, os.urandom(32))
            self.get([])

    def get(self, ids: Collection[bytes]) -> dict[bytes, Entry]:
        """Those that are there and have not expired, outside any transaction."""
        with self._lock:
            return self._store.alone(lambda: self._find(ids))

    @contextmanager
    def writing(
        self, ids: Collection[bytes] = (), wait: float = WAIT_SECONDS
    ) -> Iterator[dict[bytes, Entry]]:
        """Gives what `get` would. Writers take turns, and the changes are on disk once the block ends."""
        with self._lock, self._store.transaction(write=True, wait=wait):
            yield self._find(ids)

    def put(self, entries: Collection[Entry]) -> None:
        """Inside `writing`. An entry replaces the one with its id."""
        self._store.upsert([self._secret.seal(entry) for entry in {e.id: e for e in entries}.values()])

    def delete(self, ids: Collection[bytes]) -> None:
        """Inside `writing`."""
        self._store.delete_ids(ids)

    def count(self, kind: bytes, subjects: Iterable[str]) -> dict[str, tuple[int, int]]:
        """Inside `writing`. By subject, how many entries are of this kind, and their first expiry."""
        tags = {subject: self._secret.tag(subject) for subject in subjects}
        counts = self._store.count(set(tags.values()), kind, _after(kind), now())
        return {subject: counts[tag] for subject, tag in tags.items() if tag in counts}

    def latest(
        self, kind: bytes, limit: int, *, before: bytes | None = None, subject: str | None = None
    ) -> list[Entry]:
        """Entries of one kind, by falling id."""
        with self._lock, self._store.transaction():
            self._find([])
            tag = None if subject is None else self._secret.tag(subject)
            rows = self._store.between(kind, before or _after(kind), limit, tag=tag, alive_at=now())
            return [entry for row in rows if (entry := self._secret.open(row))]

    def erase(self, names: Iterable[str], wait: float = WAIT_SECONDS, kind: bytes | None = None) -> None:
        """Everything about these people, or their entries of one kind."""
        ids = (kind, _after(kind)) if kind else (b"", b"\xff")
        with self._lock:
            with self.writing(wait=wait):
                tags = list(map(self._secret.tag, names))
                for start in range(0, len(tags), _PAGE):
                    self._store.delete_tagged(tags[start : start + _PAGE], *ids)
            self._store.scrub()

    def due(self, ids_from: bytes, ids_to: bytes) -> list[bytes]:
        """The ids of some entries that have expired, or lie in this range."""
        with self._lock:
            return self._store.alone(lambda: self._store.due(now(), ids_from, ids_to, _PAGE))

    def checkpoint(self) -> None:
        with self._lock:
            self._store.checkpoint()

    def hand_over(self, cipher: Cipher) -> None:
        """Before the gallery moves to this key: let it open the annex too."""
        with self.writing():
            self._wrap(cipher, _INHERITED, self._secret.raw)

    def finish_rotation(self) -> None:
        """Once this key opens the gallery: move to a secret that no earlier key has known."""
        with self.writing():
            if not self._inherited:
                return
            new, before = Secret(os.urandom(32)), b"\xff"
            while rows := self._store.between(_after(_SECRETS), before, _PAGE):
                self._store.upsert([new.seal(entry) for row in rows if (entry := self._secret.open(row))])
                before = rows[-1][0]
            self.delete([row[0] for row in self._store.between(_SECRETS, _after(_SECRETS), _PAGE)])
            self._wrap(self._cipher, _CURRENT, new.raw)
        with self._lock:
            self._store.scrub()

    def _wrap(self, cipher: Cipher, state: bytes, secret: bytes) -> None:
        self._store.upsert(
            [(_SECRETS + cipher.id, None, NEVER, cipher.encrypt(_SECRET_NUMBER, state + secret))]
        )

    def _find(self, ids: Collection[bytes]) -> dict[bytes, Entry]:
        """The secret is read with the rows, so that a rotation in another process is never missed."""
        own = _SECRETS + self._cipher.id
        rows = {row[0]: row for row in self._store.select({own, *ids})}
        if own not in rows:
            raise WrongKeyError(
                f"This key does not open the service's tokens and record in {self._store.name}. After a "
                "rotation, use the new key. If they are left from another gallery, delete them."
            )
        *_, wrapped = rows.pop(own)
        if wrapped != self._wrapped:
            plain = self._cipher.decrypt(_SECRET_NUMBER, wrapped)
            self._secret, self._inherited, self._wrapped = Secret(plain[1:]), plain[:1] == _INHERITED, wrapped
        entries, moment = map(self._secret.open, rows.values()), now()
        return {entry.id: entry for entry in entries if entry and entry.expires > moment}


def _after(kind: bytes) -> bytes:
    return bytes([kind[0] + 1])


def _beside(gallery: Store) -> AnnexStore:
    if isinstance(gallery, SqliteStore):
        return SqliteAnnex(gallery)
    from pyprivface.gallery.annex.postgres import PostgresAnnex, PostgresStore

    assert isinstance(gallery, PostgresStore)
    return PostgresAnnex(gallery)
