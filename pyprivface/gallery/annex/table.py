"""The annex's statements, which both databases run, and its file in SQLite."""

import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

from pyprivface.files import sync_folder
from pyprivface.gallery.annex.entries import Row
from pyprivface.gallery.errors import BusyError
from pyprivface.gallery.sqlite import SqliteStore
from pyprivface.gallery.store import ANNEX_TABLE, WAIT_SECONDS, Store

TABLE = ANNEX_TABLE
INDEXES = [
    f"CREATE INDEX {TABLE}_tag ON {{table}} (tag, id) WHERE tag IS NOT NULL",
    f"CREATE INDEX {TABLE}_expires ON {{table}} (expires)",
]


class AnnexStore(Store):
    """A store's connection and transactions, over rows of (id, tag, expires, data)."""

    waits_for_network = True

    def has_secret(self) -> bool:
        with self.transaction():
            return self._has_table() and bool(self._run(f"SELECT 1 FROM {self._table} LIMIT 1"))

    @contextmanager
    def making(self) -> Iterator[None]:
        """A write transaction in which the table is there."""
        with self._connected():
            self._create_table()
            yield
            self._run("COMMIT")

    def alone[T](self, statement: Callable[[], T]) -> T:
        return self._afresh_if_dead(statement)

    def select(self, ids: Collection[bytes]) -> list[Any]:
        return self._run(f"SELECT id, tag, expires, data FROM {self._table} WHERE id IN {_marks(ids)}", *ids)

    def between(
        self, low: bytes, high: bytes, limit: int, *, tag: bytes | None = None, alive_at: int = 0
    ) -> list[Any]:
        """Rows with low <= id < high, by falling id."""
        tagged, tags = ("", []) if tag is None else ("AND tag = ?", [tag])
        return self._run(
            f"SELECT id, tag, expires, data FROM {self._table} WHERE id >= ? AND id < ? AND expires + 0 > ? "
            f"{tagged} ORDER BY id DESC LIMIT ?",  # + 0 keeps the planner off the index of expiries
            *[low, high, alive_at, *tags, limit],
        )

    def count(
        self, tags: Collection[bytes], low: bytes, high: bytes, moment: int
    ) -> dict[bytes, tuple[int, int]]:
        rows = self._run(
            f"SELECT tag, count(*), min(expires) FROM {self._table} "
            f"WHERE tag IN {_marks(tags)} AND id >= ? AND id < ? AND expires + 0 > ? GROUP BY tag",
            *[*tags, low, high, moment],
        )
        return {tag: (count, first) for tag, count, first in rows}

    def upsert(self, rows: Sequence[Row]) -> None:
        if rows:
            self._run(
                f"INSERT INTO {self._table} VALUES {', '.join(map(_marks, rows))} ON CONFLICT (id) DO UPDATE "
                "SET tag = excluded.tag, expires = excluded.expires, data = excluded.data",
                *chain.from_iterable(rows),
            )

    def delete_ids(self, ids: Collection[bytes]) -> None:
        if ids:
            self._run(f"DELETE FROM {self._table} WHERE id IN {_marks(ids)}", *ids)

    def delete_tagged(self, tags: Collection[bytes], low: bytes, high: bytes) -> None:
        self._run(
            f"DELETE FROM {self._table} WHERE tag IN {_marks(tags)} AND id >= ? AND id < ?", *tags, low, high
        )

    def due(self, moment: int, low: bytes, high: bytes, limit: int) -> list[bytes]:
        ids = f"SELECT id FROM {self._table}"
        rows = self._run(f"{ids} WHERE expires <= ? ORDER BY expires LIMIT ?", moment, limit)
        rows += self._run(f"{ids} WHERE id >= ? AND id < ? ORDER BY id LIMIT ?", low, high, limit)
        return [id for (id,) in rows]

    def checkpoint(self) -> None:
        """Do now, beside the writers, what one of them would otherwise do for the database's log."""

    def scrub(self) -> None:
        """Take deleted rows out of the database's log, where that can be done."""


class SqliteAnnex(AnnexStore, SqliteStore):
    """A file of its own, with a write-ahead log: a commit flushes once, and holds up no search."""

    _table = TABLE
    waits_for_network = False

    def __init__(self, gallery: SqliteStore) -> None:
        super().__init__(gallery.annex_path)

    def _connect(self) -> sqlite3.Connection:
        connection = super()._connect()
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA wal_autocheckpoint=16000")
        return connection

    def _has_table(self) -> bool:
        return bool(self._run("SELECT 1 FROM sqlite_master WHERE name = ?", TABLE))

    @contextmanager
    def making(self) -> Iterator[None]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self._path.touch(0o644, exist_ok=False)
            sync_folder(self._path.parent)
        except OSError as error:
            raise self._explain(error) from error
        with super().making():
            yield

    def _create_table(self) -> None:
        self._run("PRAGMA journal_mode=WAL")
        self._run("BEGIN IMMEDIATE")
        if not self._has_table():
            columns = "id BLOB PRIMARY KEY, tag BLOB, expires INTEGER NOT NULL, data BLOB NOT NULL"
            self._run(f"CREATE TABLE {TABLE} ({columns}) WITHOUT ROWID")
            for index in INDEXES:
                self._run(index.format(table=TABLE))

    def checkpoint(self) -> None:
        self.alone(lambda: self._run("PRAGMA wal_checkpoint(PASSIVE)"))

    def scrub(self) -> None:
        """A checkpoint waits for readers and writers, but gives up at once if it meets another."""
        deadline = time.monotonic() + WAIT_SECONDS
        while self.alone(lambda: self._run("PRAGMA wal_checkpoint(TRUNCATE)"))[0][0]:
            if time.monotonic() > deadline:
                raise BusyError(f"Another program keeps reading {self.name}. Close it, and try again.")
            time.sleep(0.01)


def _marks(values: Collection[object]) -> str:
    return f"({', '.join('?' * len(values))})"
