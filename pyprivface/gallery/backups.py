"""Making a gallery from a backup, without those who were erased since."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace

import numpy as np

from pyprivface import progress
from pyprivface.files import StrPath
from pyprivface.gallery.clock import now
from pyprivface.gallery.erasures import Erasures, Page, join_pages, page_to_bytes
from pyprivface.gallery.errors import DamagedGalleryError, ForeignBackupError, NoGalleryError, WrongKeyError
from pyprivface.gallery.header import Header, new_identity
from pyprivface.gallery.rows import Rows
from pyprivface.gallery.vault import Cipher, Vault, open_store
from pyprivface.sealing.keys import Key


@dataclass(frozen=True)
class Restored:
    people: int
    signatures: int
    erased: int  # people in the backup who have been forgotten, or have expired, since


@dataclass
class _Live:
    """What can still be read of the live gallery."""

    name: str
    header: Header
    erasures: Erasures
    expiries: dict[tuple[str, int], int] = field(default_factory=dict)  # by each row's name and source
    whole: bool = False


def restore(
    backup: StrPath,
    destination: StrPath,
    key: Key,
    *,
    live: StrPath | None = None,
    backup_key: Key | None = None,
) -> Restored:
    """Make a gallery in a new place, under `key`. Neither the backup nor `live` is written to.

    `live` is the gallery that the backup was taken from, even a damaged one: its erasures and expiries
    apply. `backup_key` opens a backup from before a rotation.
    """
    since = None if live is None else _read_live(live, key)
    with (
        closing(Vault(open_store(destination), Cipher(key))) as target,
        _opened(backup, backup_key or key) as source,
        target.creating() as draft,
        source.store.transaction(),
    ):
        return _copy_the_living(source, draft, since)


def exists(location: StrPath) -> bool:
    """Whether a gallery's file or table is there, in whatever state."""
    with closing(open_store(location)) as store:
        return store.exists()


@contextmanager
def _opened(location: StrPath, key: Key) -> Iterator[Vault]:
    with closing(Vault(open_store(location), Cipher(key))) as vault:
        if not vault.exists():
            raise NoGalleryError(vault.store.name)
        yield vault


def _read_live(location: StrPath, key: Key) -> _Live:
    live = None
    try:
        with suppress(DamagedGalleryError), _opened(location, key) as vault, vault.store.transaction():
            header = vault.read_header()
            live = _Live(vault.store.name, header, vault.read_erasures(header))
            sound = 0
            for number in progress.track(header.chunks, "Reading the live gallery"):
                with suppress(DamagedGalleryError):
                    rows = Rows.from_bytes(vault.read(number))
                    live.expiries.update(zip(_entries(rows), rows.expiries.tolist(), strict=True))
                    sound += 1
            live.whole = sound == len(header.chunks)
    except WrongKeyError:
        raise WrongKeyError(
            "This key does not open the live gallery. Give that gallery's key, and the backup's with "
            "--backup-key, or restore with --no-live."
        ) from None
    if live is None:
        raise DamagedGalleryError(
            "the live gallery's erasures cannot be read",
            "Name a newer backup with --live, or restore with --no-live and forget those people again.",
        )
    return live


def _copy_the_living(source: Vault, draft: Vault, live: _Live | None) -> Restored:
    source_header = source.read_header()
    own = source.read_erasures(source_header)
    later = live.header if live else Header([])
    if live and source_header.identity and later.identity not in ("", source_header.identity):
        raise _foreign(live)
    identity = source_header.identity or later.identity or new_identity()
    since = Erasures(identity, dict(enumerate(live.erasures.beyond(own) if live else [])))
    expiries = live.expiries if live and later.generation >= source_header.generation else {}
    # Format 1 left no marks. There, whoever a sound gallery no longer holds was erased.
    absent_is_erased = live is not None and live.whole and not source_header.identity

    chunks, signatures, related = [], 0, False
    people: set[str] = set()
    erased: set[str] = set()
    marks: list[Page] = [*own.pages.values(), *since.pages.values()]
    for number in progress.track(source_header.chunks, "Restoring"):
        rows = Rows.from_bytes(source.read(number))
        held = np.array([entry in expiries for entry in _entries(rows)])
        marked = np.array([since.has_name(name) for name in rows.names])
        related |= bool(held.any() or marked.any())
        moments = list(map(expiries.get, _entries(rows), rows.expiries.tolist(), strict=True))
        rows = replace(rows, expiries=np.array(moments, np.int64))
        gone = (~held & (marked | absent_is_erased)) | (rows.expiries <= now())
        if gone.any():
            erased.update(rows.where(gone).names)
            marks.append(since.page_for(rows.where(gone)))
            rows = rows.where(~gone)
        if len(rows):
            chunks.append(draft.add(rows.to_bytes()))
            people.update(rows.names)
            signatures += len(rows)
    if live and absent_is_erased and expiries and source_header.chunks and not related:
        raise _foreign(live)

    retired = {*source_header.retired_keys, *later.retired_keys} - {draft.cipher.id.hex()}
    pages = [draft.add(page_to_bytes(join_pages(marks)))] if marks else []
    generation = max(source_header.generation, later.generation) + 1  # so that running matchers follow
    draft.write_header(Header(source_header.encoders, identity, generation, chunks, pages, sorted(retired)))
    return Restored(len(people), signatures, len(erased - people))


def _entries(rows: Rows) -> Iterator[tuple[str, int]]:
    return zip(rows.names, rows.sources.tolist(), strict=True)


def _foreign(live: _Live) -> ForeignBackupError:
    return ForeignBackupError(
        f"This is no backup of the gallery in {live.name}. Name its own gallery with --live, or restore with "
        "--no-live."
    )
