"""A gallery in one SQLite file."""

from __future__ import annotations

import os
import sqlite3
from pathlib import Path
from typing import Any

from pyprivface.files import StrPath
from pyprivface.gallery.errors import DamagedGalleryError, GalleryError, StoreError
from pyprivface.gallery.store import TABLE, WAIT_SECONDS, Store

# A write-ahead log would keep erased pages until every reader had left. The default rollback
# journal is gone once a write is acknowledged; EXTRA syncs its removal too.
_EACH_CONNECTION = "PRAGMA synchronous=EXTRA; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON;"

# Without auto_vacuum, a killed write leaves its ciphertext in free pages, which no rollback
# restores and no later erasure visits. With it there are no free pages.
_NEW_FILE = f"""
PRAGMA page_size=16384; PRAGMA auto_vacuum=FULL;
CREATE TABLE IF NOT EXISTS {TABLE} (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""


class SqliteStore(Store):
    _failure = sqlite3.Error
    _begin_read = "BEGIN"
    _begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: StrPath) -> None:
        super().__init__()
        self.name = os.fspath(path)
        self._path = Path(path).expanduser().absolute()

    def _identity(self) -> object:
        """If a restored file is moved into place, follow it rather than the unlinked one."""
        try:
            return os.getpid(), self._path.stat().st_ino
        except OSError:
            return None

    def _connect(self, mode: str = "rw") -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode={mode}",
            uri=True,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.executescript(_EACH_CONNECTION)
        return connection

    def _run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return list(self._connection.execute(sql, values))

    def _explain(self, error: Exception) -> Exception:
        if type(error) is sqlite3.DatabaseError:
            return DamagedGalleryError(f"{self.name}: {error}")
        return StoreError(
            f"Cannot use the gallery {self.name}: {error}. Nothing acknowledged is lost. "
            "Check the path, its permissions and the free space, and try again."
        )

    def exists(self) -> bool:
        if not self._path.exists():
            return False
        with self.transaction():
            tables = self._run("SELECT name FROM sqlite_master WHERE type = 'table'")
        if tables and (TABLE,) not in tables:
            raise GalleryError(f"{self.name} is another program's database. Choose another path.")
        return bool(tables)

    def create(self) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connect("rwc").close()
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error
        with self._connected():
            self._connection.executescript(_NEW_FILE)

    def faults(self) -> list[str]:
        return [line for (line,) in self._run("PRAGMA integrity_check") if line != "ok"]
