"""A gallery in one PostgreSQL table, shared by any number of matchers.

Nothing depends on a session's settings, and each statement names the table's schema. A pooler such as
PgBouncer drops a URL's `options`, and gives each transaction whichever session is free.
"""

import os
import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from pyprivface.gallery.errors import BusyError, GalleryError, ReadOnlyError, StoreError
from pyprivface.gallery.store import ANNEX_TABLE, TABLE, WAIT_SECONDS, Store

# The URL overrides these. Without them a cut cable hangs a search for a quarter of an hour.
_PATIENCE: dict[str, Any] = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}

_BEGIN_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

# A frozen writer loses its lock. A server that is set to acknowledge before it flushes is overruled;
# a stronger setting stays.
BEGIN_WRITE = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '{{wait}}s';
SET LOCAL idle_in_transaction_session_timeout = '{WAIT_SECONDS // 2}s';
SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off';
"""
_LOCK = "LOCK TABLE {table} IN EXCLUSIVE MODE"  # stops other writers but no reader

# EXTERNAL: ciphertext does not compress.
_NEW_TABLE = """
CREATE TABLE {table} (id bigint PRIMARY KEY, data bytea NOT NULL);
ALTER TABLE {table} ALTER data SET STORAGE EXTERNAL
"""

_TABLES = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
# The first schema on the search path that has the table, or else the one in which it would be made.
_SCHEMA = f"""
SELECT coalesce((SELECT nspname FROM {_TABLES} WHERE c.oid = to_regclass('{TABLE}')), current_schema())
"""

# In `options`, spaces part the arguments, and a backslash escapes any character.
_SEARCH_PATH = re.compile(r"(?<!\S)(?:-c\s*|--)(?i:search[_-]path)=((?:\\.|[^\s\\])*)")


class PostgresStore(Store):
    _failures = (psycopg.Error,)
    _table_name = TABLE

    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        try:
            self._options: dict[str, Any] = _PATIENCE | conninfo_to_dict(url)
        except psycopg.Error, UnicodeError:  # its text quotes the URL, password included
            raise GalleryError(
                "Cannot read the PostgreSQL URL. Write postgresql://user:password@host:port/name, "
                "with special characters percent-encoded."
            ) from None
        self.name = f"{self._options.get('dbname', 'the default database')} on PostgreSQL"
        self._pid = os.getpid()
        self._schema = ""
        self._search_path = _search_path(self._options.get("options", ""))
        if self._search_path is not None:  # a pooler may refuse a connection that asks for it
            self._options["options"] = _SEARCH_PATH.sub("", self._options["options"]).strip()
            self.name = f"schema {self._search_path} of {self.name}"

    def _connect(self) -> psycopg.Connection[Any]:
        self._pid = os.getpid()
        self._connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        if not self._schema:
            self._schema = self._find_schema()
            self._table = f"{_quoted(self._schema)}.{self._table_name}"
        return self._connection

    def _find_schema(self) -> str:
        path = self._search_path
        if path is None:  # PGOPTIONS or a service file may still give one
            path = _search_path(self._connection.info.options)
        self._run(f"{_BEGIN_READ}; SET LOCAL search_path TO DEFAULT")  # not what another client left behind
        if path is not None:
            self._run("SELECT set_config('search_path', ?, true)", path)
        ((schema,),) = self._run(_SCHEMA)
        self._run("COMMIT")
        if schema is None:
            raise GalleryError(
                f"There is no gallery in {self.name}: the schema is missing, or closed to this user. "
                "Check its name, or run CREATE SCHEMA."
            )
        return schema

    def _disconnect(self, connection: Any) -> None:
        if self._pid == os.getpid():  # a forked child must not end its parent's session
            connection.close()

    def _run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        cursor = self._connection.execute(sql.replace("?", "%s"), values, binary=bool(values))
        return list(cursor) if cursor.description else []

    def _begin(self, write: bool, wait: float) -> None:
        self._run((BEGIN_WRITE + _LOCK).format(wait=wait, table=self._table) if write else _BEGIN_READ)

    def _explain(self, error: Exception) -> Exception:
        kinds: dict[type, type[StoreError]] = {
            psycopg.errors.LockNotAvailable: BusyError,
            psycopg.errors.ReadOnlySqlTransaction: ReadOnlyError,
            psycopg.errors.InsufficientPrivilege: ReadOnlyError,
        }
        return kinds.get(type(error), StoreError)(
            f"Cannot use the gallery in {self.name}: {' '.join(str(error).split())}. Check the "
            "server and try again: a change under way was made in full or not at all, and "
            "repeating it is safe."
        )

    def exists(self) -> bool:
        with self.transaction():
            return self._has_table()

    def has_annex(self) -> bool:
        return self._afresh_if_dead(lambda: self._holds(ANNEX_TABLE))

    def _has_table(self) -> bool:
        return self._holds(self._table_name)

    def _holds(self, table: str) -> bool:
        query = f"SELECT 1 FROM {_TABLES} WHERE nspname = ? AND relname = ?"
        return bool(self._run(query, self._schema, table))

    def _create_table(self) -> None:
        self._run(BEGIN_WRITE.format(wait=WAIT_SECONDS))
        self._run("SELECT pg_advisory_xact_lock(hashtext(?))", self._table)  # CREATE races with itself
        self._run((_LOCK if self._has_table() else _NEW_TABLE).format(table=self._table))

    def remove(self) -> None:
        self._run(f"DROP TABLE {self._table}")


def _search_path(options: str) -> str | None:
    values = _SEARCH_PATH.findall(options)
    return re.sub(r"\\(.)", r"\1", values[-1]) if values else None


def _quoted(name: str) -> str:
    """An identifier in which no character can be taken for a quote or a placeholder."""
    escaped = re.sub(r"[^\w]", lambda found: f"\\+{ord(found[0]):06x}", name)
    return f'U&"{escaped}"'
