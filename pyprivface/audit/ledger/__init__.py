"""Everything published about one set of people, encrypted, in one SQLite file.

Row 0 is the panel, and each later row an artifact with its results. A row is a NumPy archive under
XChaCha20-Poly1305, bound to its position. Rows are only added, each in one transaction.
"""

import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from nacl.exceptions import CryptoError

from pyprivface.audit.attackers.evidence import Artifact
from pyprivface.audit.errors import LedgerError
from pyprivface.audit.ledger.panel import Panel, Photos
from pyprivface.audit.pressure import Results
from pyprivface.audit.split import Split
from pyprivface.files import StrPath
from pyprivface.sealing.home import Keyring, default_key, own_folder
from pyprivface.sealing.keys import Key

VERSION = 1
_MAGIC = int.from_bytes(b"PPFL")
_ARRAYS = ("features", "bank", "graph")


@dataclass(frozen=True)
class Entry:
    artifact: Artifact
    fingerprint: str
    results: Results


class Ledger:
    """Opening reads nothing and creates nothing: the file appears with its first entry."""

    def __init__(self, path: StrPath, key: Key | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self._keyring = Keyring(key, b"ledger")

    @classmethod
    def default(cls, photos: Photos) -> tuple[Self, list[Self]]:
        """This user's ledger for these people, and those of other sets that share photos with them."""
        folder, key = own_folder("XDG_DATA_HOME", ".local/share") / "ledgers", default_key()
        name = key.derive("".join(sorted(photos.rows)).encode(), secret="sealing", size=8)
        fitting, related = None, []
        for ledger in (cls(path, key) for path in sorted(folder.glob("*.ledger"))):
            panel = ledger.panel()
            if panel is None or photos.rows.keys().isdisjoint(panel.digests):
                continue
            with suppress(LedgerError):
                panel.locate(photos)
                fitting = fitting or ledger
            if ledger is not fitting:
                related.append(ledger)
        taken = {ledger.path for ledger in related}  # the same files can be labelled in another way
        paths = (folder.absolute() / f"{name.hex()}-{n}.ledger" for n in range(len(taken) + 1))
        return fitting or cls(next(path for path in paths if path not in taken), key), related

    def panel(self) -> Panel | None:
        for facts, arrays in self._read("LIMIT 1"):
            return Panel(facts["digests"], Split(**arrays), facts["unused"])
        return None

    def entries(self) -> list[Entry]:
        return [
            Entry(
                Artifact(facts["results"]["name"], bank_encoder=facts["bank_encoder"], **arrays),
                facts["fingerprint"],
                Results.from_json(facts["results"]),
            )
            for facts, arrays in self._read("LIMIT -1 OFFSET 1", first=1)
        ]

    def append(self, panel: Panel, entry: Entry, *, after: int | None = None) -> None:
        """With `after`, only if the ledger still has that many entries."""
        artifact, split = entry.artifact, panel.split
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction("IMMEDIATE") as (db, is_new):
            if is_new:
                db.execute(f"PRAGMA application_id = {_MAGIC}")
                db.execute(f"PRAGMA user_version = {VERSION}")
                db.execute("CREATE TABLE records (position INTEGER PRIMARY KEY, box BLOB NOT NULL)")
                arrays = {"labels": split.labels, "roles": split.roles, "groups": split.groups}
                self._write(db, 0, {"digests": panel.digests, "unused": panel.unused}, arrays)
            (last,) = db.execute("SELECT max(position) FROM records").fetchone()
            (box,) = db.execute("SELECT box FROM records ORDER BY position").fetchone()
            facts, stored = self._open(0, box)
            same = facts["digests"] == panel.digests and np.array_equal(stored["roles"], split.roles)
            if not same or after not in (None, last):
                raise LedgerError(
                    f"Another audit added to {self.path} while this one ran. Run this one again."
                )
            facts = {"fingerprint": entry.fingerprint, "bank_encoder": artifact.bank_encoder}
            arrays = {name: array for name in _ARRAYS if (array := getattr(artifact, name)) is not None}
            self._write(db, last + 1, facts | {"results": asdict(entry.results)}, arrays)

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[tuple[sqlite3.Connection, bool]]:
        """A connection, and whether the file is still empty."""
        try:
            with closing(sqlite3.connect(self.path, timeout=120, isolation_level=None)) as db:
                db.execute(f"BEGIN {mode}")
                magic, version, tables = db.execute(
                    "SELECT *, (SELECT count(*) FROM sqlite_master) "
                    "FROM pragma_application_id, pragma_user_version"
                ).fetchone()
                if tables and magic != _MAGIC:
                    raise LedgerError(f"{self.path} is not a ledger. Give --ledger another path.")
                if version > VERSION:
                    raise LedgerError(f"{self.path} has format {version}. Upgrade pyprivface to open it.")
                yield db, not tables
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise LedgerError(
                f"Cannot use the ledger {self.path}: {error}. Check the path, its permissions and the free "
                "space; restore a damaged ledger from its backup."
            ) from error

    def _read(self, limit: str, first: int = 0) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        if not self.path.exists():
            return []
        with self._transaction("DEFERRED") as (db, is_new):
            rows = [] if is_new else db.execute(f"SELECT box FROM records ORDER BY position {limit}")
            return [self._open(position, box) for position, (box,) in enumerate(rows, first)]

    def _write(
        self, db: sqlite3.Connection, position: int, facts: dict[str, Any], arrays: dict[str, Any]
    ) -> None:
        archive = io.BytesIO()
        np.savez(archive, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **arrays)
        box = self._keyring.encrypt(archive.getvalue(), str(position).encode())
        db.execute("INSERT INTO records VALUES (?, ?)", (position, box))

    def _open(self, position: int, box: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
        try:
            arrays = dict(np.load(io.BytesIO(self._keyring.decrypt(box, str(position).encode()))))
        except (CryptoError, TypeError):
            raise LedgerError(
                f"Entry {position} of {self.path} is damaged or missing. Restore the ledger from its backup."
                if position
                else f"This key does not open {self.path}, or it is damaged. Give the key it was made with; "
                "without --key that is pyprivface/ledger.key in the configuration folder of whoever made it."
            ) from None
        return json.loads(arrays.pop("facts").tobytes()), arrays
