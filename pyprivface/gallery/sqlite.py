"""A gallery in one SQLite file."""

import os
import secrets
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pyprivface.files import StrPath, sync_folder
from pyprivface.gallery.errors import (
    BusyError,
    DamagedGalleryError,
    GalleryError,
    PlaceTakenError,
    ReadOnlyError,
    StoreError,
)
from pyprivface.gallery.store import TABLE, WAIT_SECONDS, Store

# A write-ahead log would keep erased pages until every reader had left. The default rollback
# journal is gone once a write is acknowledged; EXTRA syncs its removal too.
_EACH_CONNECTION = "PRAGMA synchronous=EXTRA; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON;"

# Without auto_vacuum, a killed write leaves its ciphertext in free pages, which no rollback
# restores and no later erasure visits. With it there are no free pages.
_NEW_FILE = f"""
PRAGMA page_size=16384; PRAGMA auto_vacuum=FULL; BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS {TABLE} (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""

# The statements never vary, so even a plain SQLITE_ERROR, such as "no such column", is the file's fault.
_DAMAGE = {
    sqlite3.SQLITE_CONSTRAINT,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_ERROR,
    sqlite3.SQLITE_MISMATCH,
    sqlite3.SQLITE_NOTADB,
    sqlite3.SQLITE_TOOBIG,
}


class SqliteStore(Store):
    _failures = (sqlite3.Error, UnicodeDecodeError)  # SQLite's messages quote a damaged file's bytes

    def __init__(self, path: StrPath) -> None:
        super().__init__()
        self.name = os.fspath(path)
        self._path = Path(path).expanduser().absolute()
        self._wait: float = WAIT_SECONDS

    def _identity(self) -> object:
        """If a restored file is moved into place, follow it rather than the unlinked one."""
        try:
            return os.getpid(), self._path.stat().st_ino
        except OSError:
            return None

    def _connect(self) -> sqlite3.Connection:
        self._wait = WAIT_SECONDS
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            uri=True,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.executescript(_EACH_CONNECTION)
        return connection

    def _run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return list(self._connection.execute(sql, values))

    def _begin(self, write: bool, wait: float) -> None:
        if wait != self._wait:
            self._run(f"PRAGMA busy_timeout={round(1000 * wait)}")
            self._wait = wait
        self._run("BEGIN IMMEDIATE" if write else "BEGIN")

    @contextmanager
    def watching_commit(self) -> Iterator[Callable[[], bool]]:
        """A commit takes effect when its journal is deleted. SQLite keeps no lock on that file."""
        try:
            journal = os.open(f"{self._path.resolve()}-journal", os.O_RDONLY)
        except OSError:  # nothing was written
            yield lambda: False
            return
        try:
            yield lambda: os.fstat(journal).st_nlink > 0
        finally:
            os.close(journal)

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, UnicodeDecodeError):
            return DamagedGalleryError(f"{self.name}: its list of tables is garbled")
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended part
        if code in _DAMAGE:
            return DamagedGalleryError(f"{self.name}: {str(error)!r}")
        kinds = {sqlite3.SQLITE_BUSY: BusyError, sqlite3.SQLITE_READONLY: ReadOnlyError}
        return kinds.get(code, StoreError)(
            f"Cannot use the gallery {self.name}: {error}. Nothing acknowledged is lost. "
            "Check the path, its permissions and the free space, and try again."
        )

    def exists(self) -> bool:
        try:
            return self._path.exists()
        except OSError as error:
            raise self._explain(error) from error

    @property
    def annex_path(self) -> Path:
        return Path(f"{self._path.resolve()}.service")

    def has_annex(self) -> bool:
        return os.path.exists(self.annex_path)  # noqa: PTH110, as Path.exists raises for a name that is too long

    def _has_table(self) -> bool:
        tables = self._run("SELECT name FROM sqlite_master WHERE type = 'table'")
        if tables and (TABLE,) not in tables:
            raise GalleryError(f"{self.name} is another program's database. Choose another path.")
        return bool(tables)

    def _create_table(self) -> None:
        self._connection.executescript(_NEW_FILE)

    def creating(self) -> AbstractContextManager[Store]:
        return self._creating_in_place() if self.exists() else self._creating_beside()

    @contextmanager
    def _creating_beside(self) -> Iterator[Store]:
        """The file gets its name only when it is whole, so a kill or a full disk leaves none."""
        final = self._path.resolve()
        path = final.with_name(f".gallery-{secrets.token_hex(6)}.tmp")
        draft = SqliteStore(path)
        draft.name = self.name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o644, exist_ok=False)
            with closing(draft), draft.creating():
                yield draft
            _give_name(path, final)
        except OSError as error:
            taken = isinstance(error, FileExistsError) and self.exists()
            raise PlaceTakenError(self.name) if taken else self._explain(error) from error
        finally:
            for leftover in path, Path(f"{path}-journal"):
                with suppress(OSError):
                    leftover.unlink()

    def remove(self) -> None:
        try:
            self._path.resolve().unlink()
        except OSError as error:
            raise self._explain(error) from error

    def faults(self) -> list[str]:
        return [line for (line,) in self._run("PRAGMA integrity_check") if line != "ok"]


def _give_name(draft: Path, path: Path) -> None:
    """Raises FileExistsError rather than replace a file."""
    journal = Path(f"{path}-journal")
    if journal.exists() and not path.exists():  # of a file that was moved away: SQLite would play it back
        journal.replace(f"{journal}.orphan")
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except OSError:  # a file system without hard links, as on many a backup drive
        path.touch(exist_ok=False)
        draft.replace(path)
    draft.unlink(missing_ok=True)
    sync_folder(path.parent)
