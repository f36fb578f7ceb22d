"""The rules for enrolling under personal keys.

A locked signature can be compared only with others under its key. So the gallery cannot tell whether a new
key shows the same face as a name's other keys, or one that is enrolled elsewhere: whoever enrols vouches
for that.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import InputError
from pyprivface.gallery.errors import OtherPersonError, PersonalKeyError, RefusedFaceError
from pyprivface.gallery.faces import Faces
from pyprivface.gallery.index import Index
from pyprivface.gallery.outsiders import belonging
from pyprivface.gallery.rows import Rows
from pyprivface.sealing.signature import KEY_ID_BYTES, Signature

MAX_KEYS = 32  # for one person


def as_key_id(key: bytes | str) -> bytes:
    try:
        raw = bytes.fromhex(key) if isinstance(key, str) else key
    except ValueError:
        raw = b""
    if not isinstance(raw, bytes) or len(raw) != KEY_ID_BYTES:
        raise InputError("Name a personal key by its `id`, or by the 64 hex digits that a listing shows.")
    return raw


def under_key(index: Index, key: bytes) -> dict[int, NDArray[np.bool_]]:
    """The rows that this key locked, as a mask for each chunk that has any."""
    masks = {}
    for number in index.people[index.keys[key]] if key in index.keys else ():
        if (mask := index.chunks[number].rows.under(key)).any():
            masks[number] = mask
    return masks


def vectors_under(index: Index, key: bytes) -> NDArray[np.float32]:
    return np.concatenate([index.chunks[n].rows.vectors[mask] for n, mask in under_key(index, key).items()])


def refuse_misused(
    index: Index, rows: Rows, signatures: Sequence[Signature], retiring: bytes | None
) -> dict[int, RefusedFaceError]:
    """By row. `retiring` is a key that the same change revokes."""
    if rows.keys is None and not index.keys:
        return {}
    refused: dict[int, RefusedFaceError] = {}
    owners: dict[bytes, str] = {}
    held = {name: set(index.keys_of.get(name, ())) for name in index.keys_of.keys() & rows.names}
    for row, (name, signature) in enumerate(zip(rows.names, signatures, strict=True)):
        if (key := signature.key_id) is None:
            continue
        own = held.setdefault(name, set())
        if not signature.proven:
            reason = "This signature names a personal key that did not sign it. Enrol what unseal returns."
        elif key == retiring:
            reason = "A renewal needs a new personal key. Make one with PersonalKey.generate()."
        elif owners.setdefault(key, index.keys.get(key, name)) != name:
            reason = "This personal key is enrolled under another name. Give each person a key of their own."
        elif len((own | {key}) - {retiring}) > MAX_KEYS:
            reason = f"{name!r} has {MAX_KEYS} personal keys already. Revoke those that are out of use."
        else:
            own.add(key)
            continue
        refused[row] = PersonalKeyError(reason)
    for row, (name, signature) in enumerate(zip(rows.names, signatures, strict=True)):
        if not signature.locked and held.get(name):
            refused[row] = PersonalKeyError(
                f"{name!r} has a personal key, so that the matcher cannot see their face. Lock the signature."
            )
    return refused


def refuse_outsiders(
    index: Index, rows: Rows, chosen: NDArray[np.bool_], level: float
) -> dict[int, RefusedFaceError]:
    """Among the `chosen` rows, the faces that are clearly not the person of the others under their key."""
    groups = defaultdict(list)
    for row in np.flatnonzero(chosen & rows.locked()).tolist():
        groups[rows.key_at(row)].append(row)
    refused: dict[int, RefusedFaceError] = {}
    for key, new in groups.items():
        known = _unshifted(vectors_under(index, key)) if key in index.keys else None
        if known is not None or len(new) > 1:
            belongs = belonging(_unshifted(rows.vectors[new]), known, level)
            for row in np.array(new)[~belongs].tolist():
                refused[row] = OtherPersonError(rows.names[row], majority=known is not None or any(belongs))
    return refused


def _unshifted(vectors: NDArray[np.float32]) -> Faces:
    return Faces(vectors, np.zeros(len(vectors), np.float32))
