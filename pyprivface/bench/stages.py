"""The time of each stage from a photo to a match, with one release."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyprivface.bench.portrait import drawn_photo
from pyprivface.capture import Capture
from pyprivface.capture.photo import decode
from pyprivface.encoder import Encoder
from pyprivface.errors import InputError, PhotoError
from pyprivface.gallery import Gallery
from pyprivface.release import ENCODER, Release
from pyprivface.sealing.keys import Key
from pyprivface.sealing.packet import Packet
from pyprivface.sealing.signature import Signature
from pyprivface.timing import check_seconds, time_call

MEMBERS = 100

Stage = tuple[str, Callable[[Any], object], Any]  # its name, its call and that call's input


@dataclass(frozen=True)
class StageRow:
    stage: str
    p50_us: float
    p99_us: float
    calls: int


def _client(capture: Capture, photo: bytes, packet: Packet, key: Key) -> Iterator[Stage]:
    yield "decode", decode, photo
    yield "detect and align", lambda pixels: capture.crop(pixels, "largest"), decode(photo)
    yield "protect", capture.profile.protect, capture.crop(photo, "largest")[None]
    yield "seal", packet.seal, key.public
    yield "photo to packet", lambda data: capture.protect(data, "largest"), photo


def _matcher(capture: Capture, photo: bytes, packet: Packet, key: Key, encoder: Encoder) -> Iterator[Stage]:
    """The gallery is of random signatures, and is gone afterwards."""
    release = encoder.release
    vectors = np.random.default_rng(0).normal(size=(MEMBERS + 1, release.dimension)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    visitor, *members = (Signature(vector, release.fingerprint) for vector in vectors)

    def signature(data: bytes) -> Signature:
        return encoder.encode(capture.protect(data, "largest"))

    with tempfile.TemporaryDirectory() as folder, Gallery(Path(folder, "bench.db"), release, key) as gallery:
        gallery.enroll_many([str(number) for number in range(MEMBERS)], members, insist=True)

        def match(data: bytes) -> object:
            sealed = capture.protect(data, "largest").seal(key.public)
            encoder.encode(Packet.unseal(sealed, key))
            return gallery.identify(visitor)  # a search costs the same, and this one is never refused

        yield "unseal", lambda sealed: Packet.unseal(sealed, key), packet.seal(key.public)
        yield "encode", encoder.encode, packet
        yield f"identify among {MEMBERS}", gallery.identify, visitor
        yield "photo to signature", signature, photo
        yield "photo to match", match, photo


def time_stages(
    release: Release, photo: bytes | None = None, *, device: str = "cpu", seconds: float = 0.1
) -> list[StageRow]:
    """On an encoded photo, or else on a drawing. A client-only release has only the client's stages."""
    check_seconds(seconds)
    capture, key = Capture(release), Key.generate()
    data = drawn_photo() if photo is None else photo
    try:
        packet = capture.protect(data, "largest")
    except PhotoError as error:
        if photo is not None:
            raise
        raise InputError("This release's detector refuses the drawn face. Pass one with --photo.") from error
    parts = [_client(capture, data, packet, key)]
    if ENCODER in release.manifest["files"]:
        parts.append(_matcher(capture, data, packet, key, Encoder(release, device=device)))
    rows = []
    for part in parts:
        for name, call, given in part:
            timing = time_call(call, [given], seconds)
            rows.append(StageRow(name, timing.p50_us, timing.p99_us, timing.calls))
    return rows
