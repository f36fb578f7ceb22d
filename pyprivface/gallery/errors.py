"""What can go wrong with a gallery."""

from pyprivface.errors import MismatchError, PhotoError, PrivFaceError

_INSIST = "enrol it by name with --insist (insist=True in Python)"


class GalleryError(PrivFaceError):
    """A gallery refused a request, and changed nothing."""


class NoGalleryError(GalleryError):
    """Nobody was ever enrolled in this place."""

    def __init__(self, place: str) -> None:
        super().__init__(f"There is no gallery in {place}. Check the name, or enrol someone.")


class PlaceTakenError(GalleryError):
    """A copy or a restore never replaces a gallery."""

    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place} holds a gallery already. Choose a new place. To restore a backup of it, name it with "
            "--live, so that whoever it has erased stays erased."
        )


class WrongKeyError(GalleryError):
    """The gallery is encrypted with another key."""


class WrongEncoderError(GalleryError, MismatchError):
    """Signatures of different encoders cannot be compared, unless one's release succeeds the other's."""

    def __init__(self, what: str, found: str, wanted: str) -> None:
        super().__init__(
            f"The {what} comes from another encoder, {found[:12]}; this release has {wanted[:12]}. Use the "
            "release that made it, or export this one with `pyprivface export --succeeds THAT_RELEASE`. For "
            "another backbone, move the members over with pyprivface.gallery.Migration, or enrol the photos "
            "again in a new gallery."
        )


class UnknownPersonError(GalleryError):
    """Nobody is enrolled under this name."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Nobody is enrolled as {name!r}. `pyprivface gallery list` shows the names.")


class RefusedFaceError(GalleryError, PhotoError):
    """One signature may not be enrolled under the name that it was given."""

    row: int  # its position in the call


class OtherPersonError(RefusedFaceError):
    """A face is clearly not the person of the name's other photos."""

    def __init__(self, name: str, *, majority: bool = True) -> None:
        super().__init__(
            f"This face is not the person in the other photos of {name!r}. Move the photo or, if it is that "
            f"person, {_INSIST}."
            if majority
            else f"The photos of {name!r} show different people, and none more often than the others. Take "
            f"out the wrong ones or add more of the right one. If this is the right one, {_INSIST}."
        )


class DuplicateFaceError(RefusedFaceError):
    """A face is clearly enrolled under the name `other`."""

    def __init__(self, name: str, other: str) -> None:
        super().__init__(
            f"This face, given as {name!r}, is enrolled as {other!r}. Use that name, or forget it first. For "
            f"a twin, {_INSIST}."
        )
        self.other = other


class PersonalKeyError(RefusedFaceError):
    """A signature breaks a rule of personal keys."""


class NameTakenError(RefusedFaceError):
    """An enrolment that may only make a new person met an enrolled one."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name!r} is enrolled already. Choose another name or, for that person, set `add`.")


class ErasedPersonError(RefusedFaceError):
    """Someone who was forgotten, or expired, comes back only by name."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name!r} was forgotten or has expired. To bring them back, enrol them by name.")


class DamagedGalleryError(GalleryError):
    """Stored bytes are missing or fail authentication."""

    def __init__(
        self, finding: str, remedy: str = "Bring back a backup with `pyprivface gallery restore`."
    ) -> None:
        super().__init__(f"The gallery is damaged or was tampered with: {finding}. {remedy}")


class EmptiedGalleryError(DamagedGalleryError):
    """A file or table is there, and holds nothing."""

    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place} is empty, as after a copy that was cut short",
            "Bring back a backup with `pyprivface gallery restore`. To start a new gallery there, delete the "
            "empty file or table first.",
        )


class RolledBackError(DamagedGalleryError):
    """The store went back behind a state that this matcher has seen."""

    def __init__(self) -> None:
        super().__init__(
            "it was replaced by an older or another copy, which may hold people who were forgotten since",
            "Put the newer one back, or use `pyprivface gallery restore --live NEWER`, which keeps its "
            "erasures. If the newer one is lost, open the gallery again and repeat those erasures.",
        )


class ForeignBackupError(GalleryError):
    """A backup was not taken from the gallery whose erasures it should get."""


class StoreError(GalleryError):
    """The disk or the server failed. The call can be repeated without adding duplicates."""


class BusyError(StoreError):
    """Another writer did not finish in time."""


class ReadOnlyError(StoreError):
    """The store may be read but not changed."""
