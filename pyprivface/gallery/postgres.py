"""A gallery in one PostgreSQL table, shared by any number of matchers."""

from __future__ import annotations

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pyprivface.gallery.errors import GalleryError, StoreError
from pyprivface.gallery.store import TABLE, WAIT_SECONDS, Store

# The URL overrides these. Without them a cut cable hangs a search for a quarter of an hour.
_PATIENCE: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}

# EXCLUSIVE stops other writers but no reader. A frozen writer loses its lock. A server that is set
# to acknowledge before it flushes is overruled; a stronger setting stays.
_BEGIN_WRITE = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '{WAIT_SECONDS}s';
SET LOCAL idle_in_transaction_session_timeout = '{WAIT_SECONDS // 2}s';
SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off';
LOCK TABLE {TABLE} IN EXCLUSIVE MODE
"""

# IF NOT EXISTS alone races with itself. EXTERNAL: ciphertext does not compress.
_NEW_TABLE = f"""
SELECT pg_advisory_xact_lock(hashtext('{TABLE}'));
CREATE TABLE IF NOT EXISTS {TABLE} (id bigint PRIMARY KEY, data bytea NOT NULL);
ALTER TABLE {TABLE} ALTER data SET STORAGE EXTERNAL
"""


class PostgresStore(Store):
    _failure = psycopg.Error
    _begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    _begin_write = _BEGIN_WRITE

    def __init__(self, url: str) -> None:
        super().__init__()
        try:
            self._options: dict[str, Any] = _PATIENCE | conninfo_to_dict(url)
        except psycopg.Error:  # its text quotes the URL, password included
            raise GalleryError(
                "Cannot read the PostgreSQL URL. Write postgresql://user:password@host:port/name, "
                "with special characters percent-encoded."
            ) from None
        self.name = f"{self._options.get('dbname', 'the default database')} on PostgreSQL"
        self._pid = os.getpid()

    def _connect(self) -> psycopg.Connection[Any]:
        self._pid = os.getpid()
        return psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)

    def _disconnect(self, connection: Any) -> None:
        if self._pid == os.getpid():  # a forked child must not end its parent's session
            connection.close()

    def _run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(sql.replace("?", "%s"), values, binary=bool(values))
        return list(cursor) if cursor.description else []

    def _explain(self, error: Exception) -> Exception:
        return StoreError(
            f"Cannot use the gallery in {self.name}: {' '.join(str(error).split())}. Check the "
            "server and try again: a change under way was made in full or not at all, and "
            "repeating it is safe."
        )

    def exists(self) -> bool:
        with self._connected():
            return self._run("SELECT to_regclass(?) IS NOT NULL", TABLE) == [(True,)]

    def create(self) -> None:
        with self._connected():
            self._run(_NEW_TABLE)
