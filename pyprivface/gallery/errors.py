"""What can go wrong with a gallery."""

from pyprivface.errors import MismatchError, PrivFaceError


class GalleryError(PrivFaceError):
    """A gallery refused a request, and changed nothing."""


class WrongKeyError(GalleryError):
    """The gallery is encrypted with another key."""


class WrongEncoderError(GalleryError, MismatchError):
    """Signatures of different encoders cannot be compared."""

    def __init__(self, what: str, found: str, wanted: str) -> None:
        super().__init__(
            f"The {what} was made with encoder {found[:12]}, but this release has {wanted[:12]}. Use the "
            "release that made it. Signatures cannot be converted: to change release, enrol the photos "
            "again in a new gallery."
        )


class UnknownPersonError(GalleryError):
    """Nobody is enrolled under this name."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Nobody is enrolled as {name!r}. `pyprivface gallery list` shows the names.")


class DamagedGalleryError(GalleryError):
    """Stored bytes are missing or fail authentication."""

    def __init__(self, finding: str) -> None:
        super().__init__(
            f"The gallery is damaged or was tampered with: {finding}. "
            "Bring back a backup with `pyprivface gallery restore`."
        )


class StoreError(GalleryError):
    """The disk or the server failed. The call can be repeated without adding duplicates."""
