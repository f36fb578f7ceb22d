"""What every user of a gallery does for its annex, whether or not a service is running.

Neither runs inside one of the gallery's transactions: a pooler may have only one session to give. An annex
that the gallery's key does not open was left by another gallery, and is passed over.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from pyprivface.gallery.annex.annex import Annex
from pyprivface.gallery.errors import WrongKeyError
from pyprivface.gallery.store import WAIT_SECONDS
from pyprivface.gallery.vault import Cipher, Vault


def erase(vault: Vault, names: Collection[str], wait: float = WAIT_SECONDS) -> None:
    if names and vault.store.has_annex():
        with Annex(vault.store, vault.cipher) as annex, suppress(WrongKeyError):
            if annex.exists():
                annex.erase(names, max(wait, 1))  # a busy service takes turn after turn


@contextmanager
def following_rotation(vault: Vault, new: Cipher) -> Iterator[None]:
    """Around the gallery's rotation. Wherever that is cut short, the gallery's key opens the annex."""
    handed_over = False
    if vault.store.has_annex():
        with Annex(vault.store, vault.cipher) as annex, suppress(WrongKeyError):
            if annex.exists():
                annex.hand_over(new)
                handed_over = True
    yield
    if handed_over:
        with Annex(vault.store, new) as annex:
            annex.finish_rotation()
