"""Audits of what was published without pyprivface: an ONNX encoder, features, a bank or a graph."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.audit.attackers.evidence import Artifact, Features
from pyprivface.audit.attackers.tuning import onnx_tuner
from pyprivface.audit.errors import AuditError
from pyprivface.audit.ledger.panel import Photos
from pyprivface.audit.report import Report
from pyprivface.audit.review import Options, Review
from pyprivface.audit.split import Indices
from pyprivface.batches import each_photo
from pyprivface.capture import Detector
from pyprivface.errors import PhotoError, needs_extra
from pyprivface.files import StrPath
from pyprivface.models.runtime import open_session
from pyprivface.models.wire import require_self_contained
from pyprivface.people import load_people
from pyprivface.progress import track

MAX_VALUES = 200_000_000  # one ledger entry must stay under SQLite's gigabyte
MAX_NEIGHBOURS = 1000
_INPUT_TYPES = {"tensor(uint8)": np.uint8, "tensor(float16)": np.float16, "tensor(double)": np.float64}


def _table(source: ArrayLike | StrPath, what: str) -> NDArray[Any]:
    try:
        is_file = isinstance(source, str | Path)
        table = np.lib.format.open_memmap(source, "r") if is_file else np.asarray(source)  # type: ignore[arg-type]
    except ValueError as error:
        raise AuditError(
            f"The {what} must be one numeric array, as numpy.save writes it. ({error})"
        ) from None
    if table.ndim != 2 or table.dtype.kind not in "fiub" or not 0 < table.size <= MAX_VALUES:
        raise AuditError(
            f"The {what} must be a two-dimensional array of 1 to {MAX_VALUES:,} numbers, not {table.dtype} "
            f"of shape {table.shape}."
        )
    if not (np.abs(table) < 1e15).all():
        raise AuditError(f"There are NaN, infinite or huge values in the {what}. Compute them again.")
    return np.ascontiguousarray(table)


def _require_rows(table: NDArray[Any], count: int, what: str, each: str) -> None:
    if len(table) != count:
        raise AuditError(
            f"Expected {count} rows in the {what}, one for each {each}, not {len(table)}. "
            "`pyprivface audit rows` prints their order."
        )


def _fingerprint(*parts: Any) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


def _person_rows(review: Review) -> Indices:
    """Where each of the split's people stands among the folder's."""
    order = {name: row for row, name in enumerate(dict.fromkeys(review.photos.names))}
    return np.array([order[name] for name in review.names])


def audit_features(features: ArrayLike | StrPath, faces: StrPath, *, name: str, **options: Any) -> Report:
    """`features` has one row for each photo of the folder, in the order of `list_photos`."""
    table, photos = _table(features, "features"), Photos.whole(faces)
    _require_rows(table, len(photos.paths), "features", "photo")
    review = Review(photos, Options(**options))
    used = table[review.rows].astype(np.float32)
    return review.run(Artifact(name, used), "features", _fingerprint(b"features", used))


def audit_bank(
    bank: ArrayLike | StrPath, faces: StrPath, *, name: str, encoder: str | None = None, **options: Any
) -> Report:
    """`bank` has one prototype for each person, made by the ledger's entry named `encoder`."""
    table, photos = _table(bank, "bank"), Photos.whole(faces)
    _require_rows(table, len(set(photos.names)), "bank", "person")
    review = Review(photos, Options(**options))
    artifacts = [entry.artifact for entry in review.entries]
    fitting = sorted(
        {a.name for a in artifacts if a.features is not None and a.features.shape[1] == table.shape[1]}
    )
    if encoder not in fitting and (encoder is not None or len(fitting) != 1):
        raise AuditError(
            f"Add the encoder that made this bank to the ledger, and name it with --encoder. Those with "
            f"{table.shape[1]} dimensions are: {', '.join(fitting) or 'none'}."
        )
    used, encoder = table[_person_rows(review)].astype(np.float32), encoder or fitting[0]
    artifact = Artifact(name, bank=used, bank_encoder=encoder)
    return review.run(artifact, "bank", _fingerprint(encoder.encode(), used))


def audit_graph(graph: ArrayLike | StrPath, faces: StrPath, *, name: str, **options: Any) -> Report:
    """Each row of `graph` lists the row numbers of its neighbours, or -1. Rows are photos, or else people."""
    table, photos = _table(graph, "graph"), Photos.whole(faces)
    over_people = len(table) == len(set(photos.names))
    if not over_people:
        _require_rows(table, len(photos.paths), "graph", "photo")
    holds_rows = table.dtype.kind in "iu" and table.min() >= -1 and table.max() < len(table)
    if not holds_rows or table.shape[1] > MAX_NEIGHBOURS:
        raise AuditError(f"A graph's row holds up to {MAX_NEIGHBOURS} integers from -1 to {len(table) - 1}.")
    review = Review(photos, Options(**options))
    split = review.split
    nodes = _person_rows(review)[split.labels] if over_people else review.rows
    photo_of_node = np.full(len(table) + 1, -1)  # the last serves -1
    photo_of_node[nodes[split.gallery]] = split.gallery
    used = photo_of_node[table[nodes]]
    return review.run(Artifact(name, graph=used), "graph", _fingerprint(b"graph", used))


class _ImageEncoder:
    """Any ONNX graph from a batch of images to a tensor. Size, axis order and type come from its input."""

    def __init__(self, model: bytes, mean: Any, std: Any, bgr: bool, size: tuple[int, int] | None) -> None:
        with needs_extra("export"):
            from pyprivface.models.images import ImageInput, Pixels
        self._session = open_session(model)
        given, *more = self._session.get_inputs() or [None]
        shape = [side if isinstance(side, int) and side > 0 else 0 for side in (given.shape if given else [])]
        wanted = ImageInput.of(tuple(shape[1:]))
        if more or wanted is None:
            raise AuditError(
                "An encoder takes one batch of images, NCHW or NHWC. Add this one's features instead."
            )
        self._batch, self._name, self._type = shape[0], given.name, _INPUT_TYPES.get(given.type, np.float32)
        sides = wanted.sides if all(wanted.sides) else size
        if not sides or not all(0 < side <= 2048 for side in sides):
            raise AuditError(
                "This graph leaves its input size open. Give --size HEIGHT WIDTH, up to 2048 each."
            )
        if not (Pixels.usable(mean, std) and max(np.size(mean), np.size(std)) <= wanted.channels):
            raise AuditError("mean and std are one number, or one for each channel, and std is not 0.")
        self._size = sides[::-1]  # width first, for OpenCV
        self._converter = open_session(wanted.converter(Pixels(bgr=bgr, mean=mean, std=std)))

    def resized(self, photos: Photos, rows: Indices) -> NDArray[np.uint8]:
        def resize(row: int) -> NDArray[Any]:
            return cv2.resize(photos.image(row), self._size, interpolation=cv2.INTER_AREA)

        images = list(each_photo(resize, rows))
        for image in images:
            if isinstance(image, PhotoError):
                raise image
        return np.array(images, np.uint8)

    def prepare(self, images: NDArray[np.uint8]) -> NDArray[Any]:
        return self._converter.run(None, {"images": images})[0].astype(self._type)

    def features(self, photos: Photos, rows: Indices) -> Features:
        step, parts = self._batch or 16, []
        for start in track(range(0, len(rows), step), "Encoding"):
            batch = self.prepare(self.resized(photos, np.resize(rows[start:], step)))
            try:
                output = self._session.run(None, {self._name: batch})[0].reshape(step, -1)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                raise AuditError(f"This encoder fails on a batch of shape {batch.shape}: {error}") from None
            if output.shape[1] * len(rows) > MAX_VALUES:
                raise AuditError(
                    f"This encoder gives {output.shape[1]:,} values a photo. Pool its output first."
                )
            parts.append(output)
        return _table(np.concatenate(parts)[: len(rows)], "encoder's output").astype(np.float32)


def audit_encoder(
    encoder: StrPath,
    faces: StrPath,
    *,
    name: str,
    detector: StrPath | None = None,
    mean: float | Sequence[float] = 0.0,
    std: float | Sequence[float] = 1.0,
    bgr: bool = False,
    size: tuple[int, int] | None = None,
    **options: Any,
) -> Report:
    """The graph sees (pixel - mean) / std of whole photos or, given a YuNet `detector`, of aligned faces."""
    model = Path(encoder).read_bytes()
    require_self_contained(model, str(encoder))
    graph = _ImageEncoder(model, mean, std, bgr, size)
    photos = Photos.aligned(load_people(faces, Detector(detector))) if detector else Photos.whole(faces)
    review = Review(photos, Options(**options))
    tuner = onnx_tuner(model, lambda: review.spread(lambda rows: graph.resized(photos, rows)), graph.prepare)
    features = review.spread(lambda rows: graph.features(photos, rows))
    settings = repr((np.ravel(mean).tolist(), np.ravel(std).tolist(), bgr, size, bool(detector))).encode()
    artifact = Artifact(name, features, tuner=tuner if review.options.deep else None)
    return review.run(artifact, "encoder", _fingerprint(model, settings))
