"""This user's default ledgers: one for each set of people."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Self

from pyprivface.audit.errors import LedgerError
from pyprivface.audit.ledger import Ledger
from pyprivface.audit.ledger.panel import Photos
from pyprivface.sealing.home import default_key, own_folder


@dataclass(frozen=True)
class Ledgers:
    fitting: Ledger  # for these people; it may not exist yet
    related: list[Ledger] = field(default_factory=list)  # of other sets that share photos with them
    unreadable: int = 0  # of unknown people

    @classmethod
    def own(cls, photos: Photos) -> Self:
        folder, key = own_folder("XDG_DATA_HOME", ".local/share").absolute() / "ledgers", default_key()
        # Made without the key, so that a ledger of these very photos is known when nothing in it can be read.
        name = hashlib.sha256("".join(sorted(photos.rows)).encode()).hexdigest()[:16]
        fitting, related, unreadable = None, [], 0
        for ledger in (Ledger(path, key) for path in sorted(folder.glob("*.ledger"))):
            try:
                panel = ledger.panel()
            except LedgerError as error:
                if ledger.path.name.startswith(name):
                    raise LedgerError(
                        f"{error} It is the ledger of these photos: to go on without its history, delete it."
                    ) from error
                unreadable += 1
                continue
            if panel is None or photos.rows.keys().isdisjoint(panel.digests):
                continue
            with suppress(LedgerError):
                panel.locate(photos)
                fitting = fitting or ledger
            if ledger is not fitting:
                related.append(ledger)
        taken = {ledger.path for ledger in related}  # the same files can be labelled in another way
        paths = (folder / f"{name}-{number}.ledger" for number in count())
        return cls(
            fitting or Ledger(next(path for path in paths if path not in taken), key), related, unreadable
        )
