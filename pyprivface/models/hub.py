"""Model files, from disk or from the Hugging Face hub. Nothing else in the package uses the network."""

import hashlib
import os
import re
from pathlib import Path

from pyprivface.errors import ModelError
from pyprivface.files import StrPath
from pyprivface.samples import YUNET_SHA256

DETECTOR = "opencv/face_detection_yunet"
BACKBONE = "opencv/face_recognition_sface"
MAX_MODEL_BYTES = 1 << 30

KNOWN = {  # repository: file, SHA-256
    DETECTOR: ("face_detection_yunet_2023mar.onnx", YUNET_SHA256),
    BACKBONE: (
        "face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
    ),
}


def _download(repository: str, name: str, suffixes: tuple[str, ...]) -> Path:
    import huggingface_hub

    default, sha256 = KNOWN.get(repository, ("", ""))
    try:
        names = [name or default] if name or default else huggingface_hub.list_repo_files(repository)
        names = [found for found in names if found.endswith(suffixes)]
        if len(names) != 1:
            raise ModelError(
                f"it has {len(names)} model files ({', '.join(names)}); name one as OWNER/NAME:FILE"
            )
        path = Path(huggingface_hub.hf_hub_download(repository, names[0]))
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise ModelError(
            f"{repository} is not a file here, and cannot be had from the Hugging Face hub: {error}\n"
            "Check the name and the connection, or download the model and pass its path."
        ) from error
    if names == [default] and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise ModelError(f"{path} is not the known {default}. Delete it and try again, or pass a file.")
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
