"""The annex as a second table in the gallery's schema."""

import zlib

from pyprivface.gallery.annex.table import INDEXES, TABLE, AnnexStore
from pyprivface.gallery.postgres import BEGIN_WRITE, PostgresStore
from pyprivface.gallery.store import WAIT_SECONDS

__all__ = ["PostgresAnnex", "PostgresStore"]

# Locking the table would shut out autovacuum, which a table of short-lived rows needs.
_TURN = "SELECT pg_advisory_xact_lock({number})"
_COLUMNS = "id bytea PRIMARY KEY, tag bytea, expires bigint NOT NULL, data bytea NOT NULL"


class PostgresAnnex(AnnexStore, PostgresStore):
    _table_name = TABLE

    def __init__(self, gallery: PostgresStore) -> None:
        super().__init__(gallery.url)
        self.name = f"{self.name} (table {TABLE})"

    def _begin(self, write: bool, wait: float) -> None:
        if write:
            self._run(BEGIN_WRITE.format(wait=wait) + _TURN.format(number=zlib.crc32(self._table.encode())))
        else:
            super()._begin(write, wait)

    def _create_table(self) -> None:
        self._begin(True, WAIT_SECONDS)
        if not self._has_table():
            self._run(f"CREATE TABLE {self._table} ({_COLUMNS})")
            for index in INDEXES:
                self._run(index.format(table=self._table))
