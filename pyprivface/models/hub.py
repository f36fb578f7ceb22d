"""Model files, from disk or from the Hugging Face hub. Only export and training download any."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from pyprivface.errors import ModelError
from pyprivface.files import StrPath
from pyprivface.samples import YUNET_SHA256

DETECTOR = "opencv/face_detection_yunet"
BACKBONE = "opencv/face_recognition_sface"
MAX_MODEL_BYTES = 1 << 30


class Pinned(NamedTuple):
    file: str
    revision: str | None
    sha256: str


KNOWN = {
    DETECTOR: Pinned(
        "face_detection_yunet_2023mar.onnx", "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310", YUNET_SHA256
    ),
    BACKBONE: Pinned(
        "face_recognition_sface_2021dec.onnx",
        "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    ),
}


def _download(repository: str, name: str, suffixes: tuple[str, ...]) -> Path:
    import huggingface_hub

    known = KNOWN.get(repository)
    pinned = known if known and name in ("", known.file) else Pinned(name, None, "")
    try:
        names = [pinned.file] if pinned.file else huggingface_hub.list_repo_files(repository)
        names = [found for found in names if found.endswith(suffixes)]
        if len(names) != 1:
            raise ModelError(
                f"it has {len(names)} model files ({', '.join(names)}); name one as OWNER/NAME:FILE"
            )
        path = Path(huggingface_hub.hf_hub_download(repository, names[0], revision=pinned.revision))
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise ModelError(
            f"{repository} is not a file here, and cannot be had from the Hugging Face hub: {error}\n"
            "Check the name and the connection, or download the model and pass its path."
        ) from error
    if pinned.sha256 and hashlib.sha256(path.read_bytes()).hexdigest() != pinned.sha256:
        # The cache's path is a link, which the client would only make again to the same damaged file.
        raise ModelError(
            f"The download is not the known {pinned.file}. Delete {path.resolve()} and try again, "
            "or pass a file."
        )
    return path


def locate(source: StrPath, suffixes: tuple[str, ...] = (".onnx", ".dat")) -> Path:
    """A file, or a hub id: OWNER/NAME or OWNER/NAME:FILE."""
    path = Path(source).expanduser()
    if not path.is_file():
        hub_id = re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?::(.+))?", os.fspath(source))
        # A mistyped path must not be sent to the hub.
        if not isinstance(source, str) or not hub_id or hub_id[1].lower().endswith(suffixes):
            raise ModelError(
                f"There is no model file {source}. Check the path, or give a hub id: OWNER/NAME."
            )
        path = _download(hub_id[1], hub_id[2] or "", suffixes)
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise ModelError(f"{source} is over 1 GiB, too large for a release. Use a smaller model.")
    return path
