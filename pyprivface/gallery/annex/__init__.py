"""Small encrypted entries beside a gallery, which expire, and are erased with the person they are about.

A service keeps its tokens, spent challenges and record here. They change at every sign-in, so they lie
outside the gallery's chunks and its backups: in a second table, or in a second file.

The entries are under a secret of the annex's own, which is stored under the gallery's key. The two cannot
change in one transaction, so a rotation first stores that secret under the new key too, and then
replaces it.
"""

from pyprivface.gallery.annex.annex import Annex
from pyprivface.gallery.annex.entries import Entry
from pyprivface.gallery.annex.upkeep import erase, following_rotation

__all__ = ["Annex", "Entry", "erase", "following_rotation"]
