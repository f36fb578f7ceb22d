"""Files to signatures. A file is a photo, a sealed packet or a sealed signature, whatever its name."""

import mimetypes
from functools import cached_property
from pathlib import Path

from pyprivface.batches import threads_for_each
from pyprivface.capture import Capture, Choice, Face, FacePacket
from pyprivface.encoder import Encoder
from pyprivface.errors import InputError, MismatchError, SealError, UnreadablePhotoError
from pyprivface.files import StrPath
from pyprivface.release import Release
from pyprivface.sealing import unseal_any
from pyprivface.sealing.keys import Key, KeyFileError
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.personal import PersonalKey
from pyprivface.sealing.signature import Signature

MAX_FILE_BYTES = 1 << 29


def read_input(path: StrPath) -> bytes:
    path = Path(path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError("The file is over 512 MiB. Scale the photo down.")
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES)  # a pipe has no size
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}. Check the path.") from None


class Intake:
    """`key` is a Key or its file. For photos alone, the file may hold a public key.

    `files` is how many will go through `each_photo`, whose threads then share the cores with the encoder's.
    With a `challenge`, only bytes that are sealed to it count, since a photo proves no presence. `own_photos`
    is for the device that took them, which answers the challenge rather than sets it. A `personal_key` locks
    each signature.
    """

    def __init__(
        self,
        release: Release,
        key: Key | StrPath,
        *,
        face: Choice = "only",
        challenge: bytes = b"",
        own_photos: bool = False,
        personal_key: PersonalKey | None = None,
        device: str = "cpu",
        files: int = 1,
    ) -> None:
        self._release, self._source, self._face, self._challenge = release, key, face, challenge
        self.personal_key = personal_key
        self._takes_photos = own_photos or not challenge
        self._capture = Capture(release)
        self._encoder = Encoder(release, device=device, threads=threads_for_each(max(files, 1)))

    @cached_property
    def _key(self) -> Key:
        return self._source if isinstance(self._source, Key) else Key.load(self._source)

    def signature(self, path: StrPath, data: bytes | None = None) -> Signature:
        """`data` is the file's contents, if the caller has read them already."""
        return self.read(path, data)[0]

    def read(self, path: StrPath, data: bytes | None = None) -> tuple[Signature, list[Face]]:
        """The signature and, if the file is a photo, the face that was seen in it."""
        data = read_input(path) if data is None else data
        try:
            opened = unseal_any(data, self._key, self._challenge)
        except (SealError, KeyFileError) as unsealing:
            if not self._takes_photos:
                raise SealError(
                    f"With a challenge, only bytes that are sealed to it count, and no photo. {unsealing}"
                ) from None
            try:
                opened = self._capture.protect(data, self._face)
            except UnreadablePhotoError:
                if (mimetypes.guess_type(path)[0] or "").startswith("image/"):
                    raise
                raise SealError(f"This is no readable photo, and cannot be unsealed. {unsealing}") from None
        faces = [opened.face] if isinstance(opened, FacePacket) else []
        if isinstance(opened, Packet):
            opened = self._encoder.encode(opened)
        if (
            opened.fingerprint not in self._release.comparable
            or opened.vector.size != self._release.dimension
        ):
            raise MismatchError(
                "This signature is another encoder's. Encode the photo with this release, or export one that "
                "takes both with `pyprivface export --succeeds THAT_RELEASE`."
            )
        self._release.thresholds.require_informative(opened.vector[None], unless=opened.locked)
        if self.personal_key and not opened.locked:
            opened = self.personal_key.lock(opened)
        return opened, faces
