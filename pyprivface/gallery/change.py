"""The edits of one write transaction."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyprivface.gallery.erasures import PAGE_MARKS, Erasures, Page, join_pages, page_to_bytes
from pyprivface.gallery.header import Header, new_identity
from pyprivface.gallery.index import Index
from pyprivface.gallery.rows import NEVER, Rows
from pyprivface.gallery.vault import Vault

Masks = dict[int, NDArray[np.bool_]]  # by the number of a chunk: some of its rows


class Change:
    """Rows that stay are packed into new chunks with new rows. Whoever has expired is erased with it."""

    def __init__(self, vault: Vault, index: Index, chunk_bytes: int) -> None:
        self.index = index  # as it was before the change
        self._vault, self._chunk_bytes = vault, chunk_bytes
        self._numbers = dict.fromkeys(index.header.chunks)
        self._encoders = dict.fromkeys(index.header.encoders)
        self._erasures = Erasures(index.header.identity or new_identity(), dict(index.erasures.pages))
        self._pending: list[Rows] = []
        self._erased: list[Page] = []
        self._losing: set[str] = set()  # the people of the erased rows
        self._written: list[list[str]] = []  # the names in each new chunk

    def erase(self, masks: Masks) -> int:
        self.rewrite(masks, {}, NEVER)
        return sum(int(mask.sum()) for mask in masks.values())

    def set_expiry(self, masks: Masks, expiry: int) -> None:
        self.rewrite({}, masks, expiry)

    def rewrite(self, erased: Masks, expiring: Masks, expiry: int) -> None:
        """Both at once, since a chunk can be taken only once."""
        for number in erased.keys() | expiring.keys():
            rows = self.index.chunks[number].rows
            expiries = np.where(expiring.get(number, False), expiry, rows.expiries)
            if number in erased:
                lost = rows.where(erased[number])
                self._erased.append(self._erasures.page_for(lost))
                self._losing.update(lost.names)
                self.add(replace(self._take(number), expiries=expiries).where(~erased[number]))
            elif (expiries != rows.expiries).any():
                self.add(replace(self._take(number), expiries=expiries))

    def add(self, rows: Rows, encoders: Iterable[bytes] = ()) -> None:
        """`encoders` are the fingerprints of those that made the rows, if the rows are new."""
        self._encoders |= dict.fromkeys(fingerprint.hex() for fingerprint in encoders)
        start = 0
        while start < len(rows):
            room = self._capacity(rows) - self._waiting()
            self._pending.append(rows[start : start + room])
            if len(rows) - start >= room:
                self._flush()
            start += room

    def finish(self) -> tuple[Header, Erasures] | None:
        """Write what is pending. Returns the new state, or None if nothing changed."""
        for number, expired in self.index.overdue.items():
            self._erased.append(self._erasures.page_for(expired))
            if number in self._numbers:
                self.add(self._take(number))
        self._finish_chunks()
        if list(self._numbers) == self.index.header.chunks:
            return None
        self._finish_erasures()
        header = self.index.header.next(
            identity=self._erasures.salt,
            encoders=list(self._encoders),
            chunks=list(self._numbers),
            erasures=list(self._erasures.pages),
        )
        self._vault.write_header(header)
        return header, self._erasures

    def departed(self) -> set[str]:
        """After `finish`: who has expired, or has lost their last row."""
        gone = {name for name in self._losing if self._numbers.keys().isdisjoint(self.index.people[name])}
        return (gone.difference(*self._written) if gone else gone) | self.index.overdue_names()

    def _finish_chunks(self) -> None:
        """The last chunk takes in others no larger than itself, as a binary counter carries. So
        enrolling one at a time rewrites each row a few times, and leaves few small chunks."""
        sizes = {n: len(chunk.rows) for n, chunk in self.index.chunks.items() if n in self._numbers}
        for number in sorted(sizes, key=sizes.__getitem__):
            waiting = self._waiting()
            if sizes[number] > waiting or sizes[number] + waiting > self._capacity(self._pending[0]):
                break
            self._pending.insert(0, self._take(number))
        if self._pending:
            self._flush()

    def _finish_erasures(self) -> None:
        """Pages of marks carry as chunks do."""
        if not self._erased:
            return
        pages, page = self._erasures.pages, join_pages(self._erased)
        for number in sorted(pages, key=lambda number: pages[number].size):
            if pages[number].size > page.size or pages[number].shape[1] + page.shape[1] > PAGE_MARKS:
                break
            self._vault.store.delete(number)
            page = join_pages([pages.pop(number), page])
        pages[self._vault.add(page_to_bytes(page))] = page

    def _take(self, number: int) -> Rows:
        """Delete a chunk. The caller adds again whatever should stay."""
        self._vault.store.delete(number)
        del self._numbers[number]
        return self.index.chunks[number].rows

    def _capacity(self, rows: Rows) -> int:
        return max(64, self._chunk_bytes // (4 * rows.vectors.shape[1]))

    def _waiting(self) -> int:
        return sum(map(len, self._pending))

    def _flush(self) -> None:
        rows = Rows.join(self._pending)
        self._numbers[self._vault.add(rows.to_bytes())] = None
        self._written.append(rows.names)
        self._pending = []
