"""What a gallery remembers of those it erased, so that no folder or backup brings them back.

A mark is 64 bits of a keyed hash, of a name or of a photo's digest. It cannot be turned back into either,
and is stored encrypted. Marks are only ever added. Each has a random stamp, which tells a second erasure
of a name from the first.
"""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from pyprivface.gallery.names import visible_part
from pyprivface.gallery.rows import Rows

Page = NDArray[np.uint64]  # (2, count): marks in ascending order, and their stamps
PAGE_MARKS = 1 << 16


@dataclass(frozen=True, eq=False)
class Erasures:
    salt: str = ""  # the gallery's identity
    pages: dict[int, Page] = field(default_factory=dict)  # by the number of their blob

    def has_name(self, name: str) -> bool:
        return bool(self.pages) and self._has(self._name_mark(name))

    def has_source(self, source: int) -> bool:
        return bool(self.pages) and self._has(self._source_mark(source))

    def page_for(self, erased: Rows) -> Page:
        marks = [*map(self._name_mark, set(erased.names)), *map(self._source_mark, erased.sources.tolist())]
        stamps = np.frombuffer(os.urandom(8 * len(marks)), np.uint64)
        return np.stack([np.sort(np.array(marks, np.uint64)), stamps])

    def beyond(self, other: Erasures) -> list[Page]:
        """The marks that are here and not in `other`. Pages that both have are not looked at."""
        mine = [page for number, page in self.pages.items() if number not in other.pages]
        if not mine:
            return []
        theirs = [page[1] for number, page in other.pages.items() if number not in self.pages]
        stamps = np.concatenate([np.empty(0, np.uint64), *theirs])
        rest = (page[:, ~np.isin(page[1], stamps)] for page in mine)
        return [page for page in rest if page.size]

    def _has(self, mark: int) -> bool:
        wanted = np.uint64(mark)
        return any(
            marks[min(marks.searchsorted(wanted), len(marks) - 1)] == wanted
            for marks, _ in self.pages.values()
        )

    def _name_mark(self, name: str) -> int:
        return self._mark(b"name " + visible_part(name).encode())

    def _source_mark(self, source: int) -> int:
        return self._mark(b"source " + source.to_bytes(8, "little"))

    def _mark(self, data: bytes) -> int:
        digest = hashlib.blake2b(data, key=bytes.fromhex(self.salt), digest_size=8).digest()
        return int.from_bytes(digest, "little")


def join_pages(pages: Iterable[Page]) -> Page:
    joined = np.concatenate(list(pages), axis=1)
    return np.ascontiguousarray(joined[:, joined[0].argsort(kind="stable")])


def page_to_bytes(page: Page) -> bytes:
    return page.astype("<u8").tobytes()


def page_from_bytes(data: bytes) -> Page:
    return np.frombuffer(data, "<u8").reshape(2, -1)
