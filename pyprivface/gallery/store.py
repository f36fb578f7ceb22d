"""All that a gallery asks of a database: numbered blobs, and transactions over them."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyprivface.gallery.errors import StoreError

TABLE = "pyprivface_gallery"
WAIT_SECONDS = 120  # for another process's write; a rotation of ten million rows takes less


class Store(ABC):
    """One connection, made on demand and dropped after any failure. Not thread-safe."""

    name: str  # for messages: never holds a password
    _failure: type[Exception]
    _begin_read: str
    _begin_write: str

    def __init__(self) -> None:
        self._connection: Any = None
        self._made_for: object = None

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    def _run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        """Run one statement, with `?` for each value."""

    @abstractmethod
    def _explain(self, error: Exception) -> Exception:
        """The product's error, with a remedy, for one of the driver's."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether the table is there."""

    @abstractmethod
    def create(self) -> None:
        """Make the empty table. Others may be doing the same."""

    def _identity(self) -> object:
        """A connection serves only while this stays the same: a forked child needs its own."""
        return os.getpid()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            if self._connection is None or self._made_for != self._identity():
                self.close()
                self._connection = self._connect()
                self._made_for = self._identity()
            yield
        except BaseException as error:
            self.close()  # rolls back, whatever state Ctrl-C or the failure left
            if isinstance(error, self._failure):
                raise self._explain(error) from error
            raise

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """A steady view. Writers take turns, and a write is durable once the block ends."""
        with self._connected():
            self._run(self._begin_write if write else self._begin_read)
            yield
            self._run("COMMIT")

    def peek(self, number: int) -> bytes | None:
        """`get` outside a transaction. A connection that died while idle is made again."""
        reused = self._connection is not None
        try:
            with self._connected():
                return self.get(number)
        except StoreError:
            if not reused:
                raise
        return self.peek(number)

    def get(self, number: int) -> bytes | None:
        rows = self._run(f"SELECT data FROM {TABLE} WHERE id = ?", number)
        return rows[0][0] if rows and isinstance(rows[0][0], bytes) else None

    def put(self, number: int, data: bytes) -> None:
        upsert = "ON CONFLICT (id) DO UPDATE SET data = excluded.data"
        self._run(f"INSERT INTO {TABLE} VALUES (?, ?) {upsert}", number, data)

    def delete(self, number: int) -> None:
        self._run(f"DELETE FROM {TABLE} WHERE id = ?", number)

    def numbers(self) -> set[int]:
        return {number for (number,) in self._run(f"SELECT id FROM {TABLE}")}

    def faults(self) -> list[str]:
        """What the database's own check finds wrong, if it has one."""
        return []

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            self._disconnect(connection)

    def _disconnect(self, connection: Any) -> None:
        connection.close()
