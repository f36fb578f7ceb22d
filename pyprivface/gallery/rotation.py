"""Moving a gallery to another key."""

from pathlib import Path

from pyprivface.gallery.errors import GalleryError
from pyprivface.gallery.replica import Replica
from pyprivface.gallery.vault import Cipher
from pyprivface.sealing.keys import Key, PublicKey


def rotate(replica: Replica, old: Key, path: Path) -> Key:
    """The key in `path`, made if there is none, is on disk before anything depends on it."""
    found = Key.load(path) if path.exists() else None
    new = found.succeeding(old) if found else old.rotated()
    public = Path(f"{path}.pub")
    if public.exists() and PublicKey.load(public) != new.public:
        raise GalleryError(f"{public} belongs to another key. Move it away, or name a new file.")

    def save_key() -> None:
        if not found:
            new.save(path)
        elif new.inherited != found.inherited:
            new.save_inherited(path)
        if not public.exists():
            new.public.save(public)

    replica.rotate(Cipher(new), save_key)
    return new
