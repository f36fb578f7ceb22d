"""A matcher's own copy of the gallery, decrypted and ready to search."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyprivface import _native
from pyprivface.gallery.erasures import Erasures
from pyprivface.gallery.header import Header
from pyprivface.gallery.names import clean_name, unusual, visible_part
from pyprivface.gallery.rows import NEVER, Rows
from pyprivface.kernels import thread_count
from pyprivface.thresholds import Thresholds
from pyprivface.thresholds.calibrated import REFUSED_OFFSET

_BATCH = 1024  # queries for each native call; Ctrl-C is heard between calls


@dataclass(frozen=True, eq=False)
class Chunk:
    rows: Rows
    offsets: NDArray[np.float32]
    block: _native.SearchBlock
    first_expiry: int
    locked: int  # rows

    @staticmethod
    def prepare(rows: Rows, thresholds: Thresholds | None) -> Chunk:
        offsets = np.full(len(rows), REFUSED_OFFSET, np.float32)  # so no search finds a locked row
        if thresholds:
            offsets[~rows.locked()] = thresholds.offsets(rows.plain().vectors)
        return Chunk.of(rows, offsets)

    @staticmethod
    def of(rows: Rows, offsets: NDArray[np.float32]) -> Chunk:
        owners = np.fromiter(map(hash, rows.names), np.int64, len(rows))
        block = _native.SearchBlock(rows.vectors, offsets, owners)
        return Chunk(rows, offsets, block, int(rows.expiries.min(initial=NEVER)), int(rows.locked().sum()))


class Snapshot:
    """The gallery at one moment. It never changes, so threads search it without a lock."""

    def __init__(self, chunks: Iterable[Chunk]) -> None:
        self.chunks = tuple(chunks)
        self._blocks = _native.SearchBlocks(tuple(chunk.block for chunk in self.chunks))
        self.size = sum(len(chunk.rows) for chunk in self.chunks)
        self.locked = sum(chunk.locked for chunk in self.chunks)
        self.first_expiry = min((chunk.first_expiry for chunk in self.chunks), default=NEVER)

    def search(
        self, vectors: NDArray[np.float32], offsets: NDArray[np.float32], k: int
    ) -> Iterator[list[tuple[str, float, NDArray[np.float32]]]]:
        """For each query, the name, best score and vector of up to k people, best first."""
        for start in range(0, len(vectors), _BATCH):
            part = slice(start, start + _BATCH)
            scores, blocks, rows = self._blocks.search(vectors[part], k, thread_count())
            scores -= offsets[part, None]
            for hits in zip(scores.tolist(), blocks.tolist(), rows.tolist(), strict=True):
                found = [(self.chunks[b].rows, r, s) for s, b, r in zip(*hits, strict=True) if r >= 0]
                yield [(own.names[row], score, own.vectors[row]) for own, row, score in found]

    def reaching(
        self, vectors: NDArray[np.float32], offsets: NDArray[np.float32], k: int, threshold: float
    ) -> list[tuple[int, float, int, int]]:
        """Query, score, chunk and row, for those of each query's k best people who reach the threshold."""
        scores, blocks, rows = self._blocks.search(vectors, k, thread_count())
        scores -= offsets[:, None]
        hits = (scores >= threshold).nonzero()
        columns = hits[0], scores[hits], blocks[hits], rows[hits]
        return list(zip(*(column.tolist() for column in columns), strict=True))


class Index:
    def __init__(self) -> None:
        self.header = Header([])
        self.erasures = Erasures()
        self.overdue: dict[int, Rows] = {}  # rows that have expired, and are still in the store's chunk
        self._overdue_marks = Erasures()
        self._spellings: dict[str, set[str]] = {}  # by visible part, the names that have more than that
        self.chunks: dict[int, Chunk] = {}
        self.people: dict[str, tuple[int, ...]] = {}  # the chunks that hold each person
        self.scattered: set[str] = set()  # those who are in several
        self.keys: dict[bytes, str] = {}  # whose each personal key is
        self.keys_of: dict[str, set[bytes]] = {}
        self.snapshot = Snapshot([])

    def update(self, gone: Iterable[int], fresh: dict[int, Chunk]) -> None:
        unsure: dict[bytes, str] = {}
        for number in gone:
            unsure |= self.chunks[number].rows.key_owners()
            self.overdue.pop(number, None)
            self._overdue_marks.pages.pop(number, None)
            names = self.chunks.pop(number).rows.names
            for name in set(names):
                numbers = self.people.pop(name)
                if len(numbers) > 1:
                    self.people[name] = tuple(n for n in numbers if n != number)
                if len(numbers) == 2:
                    self.scattered.remove(name)
            for name in unusual(names) if self._spellings else ():
                if name not in self.people:
                    self._drop_spelling(name)
        for number, chunk in fresh.items():
            here: dict[str, tuple[int, ...]] = dict.fromkeys(chunk.rows.names, (number,))
            for name in self.people.keys() & here.keys():
                here[name] += self.people[name]
                self.scattered.add(name)
            self.people.update(here)
            for name in unusual(chunk.rows.names):
                self._spellings.setdefault(visible_part(name), set()).add(name)
        self.chunks.update(fresh)
        self._update_keys(unsure, fresh.values())
        self.snapshot = Snapshot(self.chunks.values())

    def _update_keys(self, unsure: dict[bytes, str], fresh: Iterable[Chunk]) -> None:
        """`unsure` are the keys that were in the chunks that went."""
        arrived = {key: name for chunk in fresh for key, name in chunk.rows.key_owners().items()}
        for key, name in unsure.items() - arrived.items():
            if not any(key in self.chunks[n].rows.key_owners() for n in self.people.get(name, ())):
                del self.keys[key]
                self.keys_of[name].remove(key)
                if not self.keys_of[name]:
                    del self.keys_of[name]
        for key, name in arrived.items() - unsure.items():
            self.keys[key] = name
            self.keys_of.setdefault(name, set()).add(key)

    def _drop_spelling(self, name: str) -> None:
        visible = visible_part(name)
        self._spellings[visible].remove(name)
        if not self._spellings[visible]:
            del self._spellings[visible]

    def hide_expired(self, moment: int) -> None:
        rest, overdue = {}, {}
        for number, chunk in self.chunks.items():
            if chunk.first_expiry <= moment:
                due = chunk.rows.expiries <= moment
                earlier = [self.overdue[number]] if number in self.overdue else []
                overdue[number] = Rows.join([*earlier, chunk.rows.where(due)])
                rest[number] = Chunk.of(chunk.rows.where(~due), chunk.offsets[~due])
        self.update(rest.keys(), rest)
        self.overdue |= overdue
        for number, rows in overdue.items():
            self._overdue_marks.pages[number] = self._overdue_marks.page_for(rows)

    def overdue_names(self) -> set[str]:
        return {name for rows in self.overdue.values() for name in rows.names}

    def spellings(self, name: str) -> set[str]:
        """All that are enrolled under this name. Only a gallery of format 1 can have several."""
        visible = visible_part(name)
        return self._spellings.get(visible, set()) | ({visible} if visible in self.people else set())

    def resolve(self, name: str) -> str:
        """The spelling under which this name is enrolled, or else the one under which it would be."""
        if name in self.people or (name.isascii() and not self._spellings):
            return name
        clean = clean_name(name)
        return min(self.spellings(name), key=lambda known: (len(known), known), default=clean)

    def was_erased(self, name: str, source: int | None = None) -> bool:
        """Whether nobody has this name now, and either it or the source was that of someone erased."""
        if name in self.people:
            return False
        return any(
            marks.has_name(name) or (source is not None and marks.has_source(source))
            for marks in (self.erasures, self._overdue_marks)
        )

    def find(self, names: Set[str]) -> dict[int, NDArray[np.bool_]]:
        """These people's rows, as a mask for each chunk that has any."""
        numbers = {number for name in self.people.keys() & names for number in self.people[name]}
        return {n: np.fromiter(map(names.__contains__, self.chunks[n].rows.names), bool) for n in numbers}

    def entries(self, names: Set[str]) -> Iterator[tuple[str, int, int]]:
        """Name, source and expiry of each of these people's rows."""
        for number, mask in self.find(names).items():
            rows = self.chunks[number].rows.where(mask)
            yield from zip(rows.names, rows.sources.tolist(), rows.expiries.tolist(), strict=True)
