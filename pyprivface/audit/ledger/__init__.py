"""Everything published about one set of people, encrypted, in one SQLite file.

Row 0 is the panel, and each later row an artifact with its results. A row is a NumPy archive under
XChaCha20-Poly1305, bound to its position. Entries are only added, each in one transaction, which also
lists its nonce in row 0: so none can be taken away or exchanged, not even the last.
"""

import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nacl.exceptions import CryptoError

from pyprivface.audit.attackers.evidence import Artifact
from pyprivface.audit.errors import LedgerError
from pyprivface.audit.ledger.panel import Panel
from pyprivface.audit.pressure import Results
from pyprivface.audit.split import Split
from pyprivface.files import StrPath
from pyprivface.sealing.home import Keyring
from pyprivface.sealing.keys import Key

VERSION = 1
_MAGIC = int.from_bytes(b"PPFL")
_NONCE_BYTES = 24  # with which a box starts
_ARRAYS = ("features", "bank", "graph")


@dataclass(frozen=True)
class Entry:
    artifact: Artifact
    fingerprint: str
    results: Results


def _nonces(db: sqlite3.Connection) -> list[str]:
    query = "SELECT lower(hex(substr(box, 1, ?))) FROM records WHERE position > 0 ORDER BY position"
    return [nonce for (nonce,) in db.execute(query, (_NONCE_BYTES,))]


class Ledger:
    """Opening reads nothing and creates nothing: the file appears with its first entry."""

    def __init__(self, path: StrPath, key: Key | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self._keyring = Keyring(key, b"ledger")

    def panel(self) -> Panel | None:
        for box in self._boxes(at_most=1):
            facts, arrays = self._open(0, box)
            return Panel(facts["digests"], Split(**arrays), facts["unused"])
        return None

    def entries(self) -> list[Entry]:
        boxes = self._boxes()
        rows = [self._open(position, box) for position, box in enumerate(boxes)]
        if rows:
            self._require_whole(rows[0][0], [box[:_NONCE_BYTES].hex() for box in boxes[1:]])
        return [
            Entry(
                Artifact(facts["results"]["name"], bank_encoder=facts["bank_encoder"], **arrays),
                facts["fingerprint"],
                Results.from_json(facts["results"]),
            )
            for facts, arrays in rows[1:]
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
            (box,) = db.execute("SELECT box FROM records ORDER BY position").fetchone()
            head, stored = self._open(0, box)
            nonces = _nonces(db)
            self._require_whole(head, nonces)
            same = head["digests"] == panel.digests and np.array_equal(stored["roles"], split.roles)
            if not same or after not in (None, len(nonces)):
                raise LedgerError(
                    f"Another audit added to {self.path} while this one ran. Run this one again."
                )
            facts = {"fingerprint": entry.fingerprint, "bank_encoder": artifact.bank_encoder}
            arrays = {name: array for name in _ARRAYS if (array := getattr(artifact, name)) is not None}
            self._write(db, len(nonces) + 1, facts | {"results": asdict(entry.results)}, arrays)
            db.execute("DELETE FROM records WHERE position = 0")
            self._write(db, 0, head | {"entries": _nonces(db)}, stored)

    def _require_whole(self, head: dict[str, Any], nonces: list[str]) -> None:
        """Version 0.1.0 kept no list, and adds entries past the end of one."""
        for position, listed in enumerate(head.get("entries", []), 1):
            if nonces[position - 1 : position] != [listed]:
                raise self._damage(position)

    def _damage(self, position: int) -> LedgerError:
        return LedgerError(
            f"Entry {position} of {self.path} is damaged or missing. Restore the ledger from its backup."
        )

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
                is_new = not tables and magic != _MAGIC
                # A ledger is made together with its first entry, so it never has fewer than two rows.
                if not is_new and db.execute("SELECT count(*) FROM records").fetchone()[0] < 2:
                    raise self._damage(1)
                yield db, is_new
                db.execute("COMMIT")
        except sqlite3.Error as error:
            raise LedgerError(
                f"Cannot use the ledger {self.path}: {error}. Check the path, its permissions and the free "
                "space; restore a damaged ledger from its backup."
            ) from error

    def _boxes(self, at_most: int = -1) -> list[bytes]:
        if not self.path.exists():
            return []
        with self._transaction("DEFERRED") as (db, is_new):
            rows = (
                [] if is_new else db.execute("SELECT box FROM records ORDER BY position LIMIT ?", (at_most,))
            )
            return [box for (box,) in rows]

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
        except CryptoError, TypeError:
            if position:
                raise self._damage(position) from None
            raise LedgerError(
                f"This key does not open {self.path}, or it is damaged. Give the key it was made with; "
                "without --key that is pyprivface/ledger.key in the configuration folder of whoever made it."
            ) from None
        return json.loads(arrays.pop("facts").tobytes()), arrays
