"""From raw photos to the figures of `pyprivface evaluate`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.batches import each_photo
from pyprivface.capture import Capture
from pyprivface.encoder import Encoder
from pyprivface.errors import InputError, PhotoError, needs_extra
from pyprivface.evaluate.metrics import Floats, pair_accuracy, pair_scores, roc, tar_at_far
from pyprivface.evaluate.open_set import OpenSet, most_people, open_set
from pyprivface.evaluate.pairs import Pairs
from pyprivface.progress import track
from pyprivface.release import Release
from pyprivface.sealing.keys import Key
from pyprivface.sealing.packet import Packet
from pyprivface.thresholds import DEFAULT_RATE, Thresholds, check_rate

MAX_DRAWS = 100
_BATCH = 16
_SAYS_LITTLE = "Its signature says too little about anyone."


@dataclass(frozen=True, eq=False)
class Encoded:
    """Signatures of photos, as (N, d) arrays with a row of NaN for each unusable one."""

    protected: list[NDArray[np.float32]]  # one for each draw of the noise
    unprotected: NDArray[np.float32] | None
    unusable: list[tuple[Path, str]]


def encode_photos(paths: Sequence[Path], release: Release, draws: int = 1, backbone: Any = None) -> Encoded:
    """Each photo's central face, through the release and, without protection, through `backbone`."""
    if not 1 <= draws <= MAX_DRAWS:
        raise InputError(f"Ask for 1 to {MAX_DRAWS} draws of the noise, not {draws}.")
    capture, encoder = Capture(release), Encoder(release)
    protected = np.full((draws, len(paths), release.dimension), np.nan, np.float32)
    matcher, plain = None, None
    if backbone is not None:
        with needs_extra("export"):
            from pyprivface.models.builder import item_shape
            from pyprivface.models.graph import face_matcher
        matcher = face_matcher(backbone, mirror=True)
        plain = np.full((len(paths), *item_shape(backbone.graph.output[0])), np.nan, np.float32)
    unusable = []
    results = enumerate(
        track(each_photo(lambda path: capture.crop(path, "central"), paths), "Encoding", len(paths))
    )
    for batch in batched(results, _BATCH, strict=False):
        unusable += [(paths[row], str(crop)) for row, crop in batch if isinstance(crop, PhotoError)]
        if found := {row: crop for row, crop in batch if not isinstance(crop, PhotoError)}:
            rows, crops = list(found), np.stack(list(found.values()))
            for draw in protected:
                vectors = encoder.encode_crops(crops)
                draw[rows] = np.where(release.thresholds.refused(vectors)[:, None], np.nan, vectors)
            unusable += [(paths[row], _SAYS_LITTLE) for row in rows if np.isnan(protected[0, row, 0])]
            if matcher and plain is not None:
                plain[rows] = matcher(crops)
    if len(unusable) == len(paths):
        raise InputError(f"No photo can be used. The first, {unusable[0][0]}: {unusable[0][1]}")
    return Encoded(list(protected), plain, unusable)


@dataclass(frozen=True)
class PairFigures:
    accuracy: float  # the mean over draws of the noise
    accuracy_of_each_draw: list[float]
    tar_at_far: dict[float, float]  # only at rates that these pairs can show
    curve: tuple[Floats, Floats]

    @staticmethod
    def measure(vectors: Sequence[NDArray[np.float32]], pairs: Pairs) -> PairFigures:
        scores = [pair_scores(draw, pairs.first, pairs.second) for draw in vectors]
        each = [pair_accuracy(draw, pairs.same, pairs.folds) for draw in scores]
        pooled = np.concatenate(scores), np.tile(pairs.same, len(scores))
        rates = [far for far in (1e-1, 1e-2, 1e-3, 1e-4) if far * (~pairs.same).sum() >= 1]
        return PairFigures(
            float(np.mean(each)), each, {far: tar_at_far(*pooled, far) for far in rates}, roc(*pooled)
        )


@dataclass(frozen=True)
class Evaluation:
    pairs: int
    photos: int
    unusable: list[tuple[Path, str]]
    epsilon_total: float
    epsilon_mean: float
    sealed_packet_bytes: int
    protected: PairFigures
    unprotected: PairFigures | None
    open_set: list[OpenSet]
    unprotected_open_set: list[OpenSet]  # with thresholds from the photos themselves


def evaluate(
    pairs: Pairs,
    release: Release,
    *,
    draws: int = 1,
    backbone: Any = None,
    rate: float = DEFAULT_RATE,
    sizes: Sequence[int] = (),
    photos_each: Sequence[int] = (1,),
    leave_out: Collection[str] = (),
) -> Evaluation:
    """`backbone`, from models.backbone.load_backbone, adds its figures without protection.

    A gallery is tried for each of `sizes`, in people, with each of `photos_each`. `leave_out` names folders
    that are kept out of those galleries and their strangers, such as a person's second name.
    """
    check_rate(rate)
    inside = np.array([path.parent.name not in leave_out for path in pairs.paths])
    profile, most = release.profile, most_people(pairs.labels[inside])
    if not all(1 <= size <= most for size in sizes) or min(photos_each, default=0) < 1:
        raise InputError(f"These photos allow galleries of 1 to {most} people, with a photo or more each.")
    sizes = sizes or [people for people in (10, 100, 1000, 10_000) if people <= most] or [(most + 1) // 2]
    encoded = encode_photos(pairs.paths, release, draws, backbone)

    def searches(vectors: Sequence[NDArray[np.float32]], thresholds: Thresholds | None) -> list[OpenSet]:
        kept, labels = [draw[inside] for draw in vectors], pairs.labels[inside]
        return [
            open_set(kept, labels, thresholds, size, photos=photos, rate=rate)
            for photos in photos_each
            for size in sizes
            if size
        ]

    packet = Packet(np.zeros(profile.shape, np.int8), profile.fingerprint)
    return Evaluation(
        pairs=len(pairs.first),
        photos=len(pairs.paths),
        unusable=encoded.unusable,
        epsilon_total=profile.epsilon_total,
        epsilon_mean=profile.epsilon_mean,
        sealed_packet_bytes=len(packet.seal(Key.generate().public)),
        protected=PairFigures.measure(encoded.protected, pairs),
        unprotected=None
        if encoded.unprotected is None
        else PairFigures.measure([encoded.unprotected], pairs),
        open_set=searches(encoded.protected, release.thresholds),
        unprotected_open_set=[] if encoded.unprotected is None else searches([encoded.unprotected], None),
    )
