"""All that a gallery asks of a database: numbered blobs, and transactions over them."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from pyprivface.gallery.errors import BusyError, PlaceTakenError, StoreError

TABLE = "pyprivface_gallery"
ANNEX_TABLE = "pyprivface_service"
WAIT_SECONDS = 120  # for another process's write; a rotation of ten million rows takes less


class Store(ABC):
    """One connection, made on demand and dropped after any failure. Not thread-safe."""

    name: str  # for messages: never holds a password
    _failures: tuple[type[Exception], ...]
    _table = TABLE  # as statements name it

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
    def _begin(self, write: bool, wait: float) -> None:
        """Start a transaction. A write waits so many seconds for its turn."""

    @abstractmethod
    def _has_table(self) -> bool: ...

    @abstractmethod
    def _create_table(self) -> None:
        """Start a write transaction in which the table is there. Others may be doing the same."""

    @abstractmethod
    def exists(self) -> bool:
        """Whether the file or the table is there, even if empty."""

    @abstractmethod
    def has_annex(self) -> bool:
        """Whether a service has made its file or table beside this one."""

    @abstractmethod
    def remove(self) -> None:
        """Take the file or the table away, inside a write transaction."""

    def holds_rows(self) -> bool:
        with self.transaction():
            return self._has_table() and bool(self.numbers())

    def creating(self) -> AbstractContextManager[Store]:
        """An empty store in a write transaction, which is in this one's place once the block ends well."""
        return self._creating_in_place()

    @contextmanager
    def _creating_in_place(self) -> Iterator[Store]:
        if self.exists() and self.holds_rows():  # before locking it: it may be the gallery that is copied
            raise PlaceTakenError(self.name)
        with self._connected():
            self._create_table()
            if self.numbers():
                raise PlaceTakenError(self.name)
            yield self
            self._run("COMMIT")

    def _identity(self) -> object:
        """A connection serves only while this stays the same: a forked child needs its own."""
        return os.getpid()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with self._explained():
            if self._connection is None or self._made_for != self._identity():
                self.close()
                self._made_for = self._identity()
                self._connection = self._connect()
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.close()  # rolls back, whatever state Ctrl-C or the failure left
            if isinstance(error, self._failures):
                raise self._explain(error) from error
            raise

    @contextmanager
    def transaction(self, *, write: bool = False, wait: float = WAIT_SECONDS) -> Iterator[Callable[[], None]]:
        """A steady view. Writers take turns. A write is durable once the block ends, or calls its value."""
        self._afresh_if_dead(lambda: self._begin(write, wait))
        committed = False

        def commit() -> None:
            nonlocal committed
            if not committed:
                self._run("COMMIT")
                committed = True

        with self._explained():
            yield commit
            commit()

    @contextmanager
    def watching_commit(self) -> Iterator[Callable[[], bool]]:
        """For a store whose commit holds up readers. Enter it after the transaction's last write.

        Any thread may ask its value whether the commit is surely still to take effect. Until then nothing
        else can have changed the store, and a reader need not wait to find that out.
        """
        yield lambda: False

    def peek(self, number: int) -> bytes | None:
        """`get` outside a transaction."""
        return self._afresh_if_dead(lambda: self.get(number))

    def _afresh_if_dead[T](self, first_step: Callable[[], T]) -> T:
        """A connection that died while idle is made again."""
        reused = self._connection is not None
        try:
            with self._connected():
                return first_step()
        except StoreError as error:
            if not reused or isinstance(error, BusyError):
                raise
        return self._afresh_if_dead(first_step)

    def get(self, number: int) -> bytes | None:
        rows = self._run(f"SELECT data FROM {self._table} WHERE id = ?", number)
        return rows[0][0] if rows and isinstance(rows[0][0], bytes) else None

    def put(self, number: int, data: bytes) -> None:
        upsert = "ON CONFLICT (id) DO UPDATE SET data = excluded.data"
        self._run(f"INSERT INTO {self._table} VALUES (?, ?) {upsert}", number, data)

    def delete(self, number: int) -> None:
        self._run(f"DELETE FROM {self._table} WHERE id = ?", number)

    def numbers(self) -> set[int]:
        return {number for (number,) in self._run(f"SELECT id FROM {self._table}")}

    def faults(self) -> list[str]:
        """What the database's own check finds wrong, if it has one."""
        return []

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            self._disconnect(connection)

    def _disconnect(self, connection: Any) -> None:
        connection.close()
