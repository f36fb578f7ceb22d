"""Whether a new release can take an earlier one's signatures, and thresholds that hold across both.

Both encode the same photos. A gallery will then compare old with old, old with new, and new with new. The
thresholds rise until strangers reach them no more often in the first two pairings than in the third, and
members must still be found in each about as well as the weaker release finds them alone.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.encoder import Encoder
from pyprivface.errors import InputError, MismatchError
from pyprivface.files import StrPath
from pyprivface.people import People
from pyprivface.release import Release
from pyprivface.thresholds import Thresholds
from pyprivface.thresholds.labels import rank_within

Floats = NDArray[np.float32]

MAX_LOSS = 0.05  # of the share of pairs of one person's photos that match
_MAX_PHOTOS, _MAX_PHOTOS_EACH = 3000, 6  # since all pairs are compared
_ENOUGH_PAIRS = 100  # of strangers above a score, for the score to count as measured


@dataclass(frozen=True)
class Succession:
    """One entry of a manifest's `succeeds`."""

    fingerprint: str  # of the earlier encoder
    found_alone: float  # the share of one person's pairs that match, under the weaker release alone
    found_across: float  # the same in the worst pairing, at a threshold that holds for all three
    margin: float  # by which the thresholds must rise
    measured: bool = True  # else carried over from a release in between, with the losses added up

    @property
    def loss(self) -> float:
        return max(self.found_alone - self.found_across, 0)


def open_predecessors(paths: StrPath | Sequence[StrPath]) -> list[Release]:
    releases = [Release.open(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    for release in releases:
        _ = release.thresholds  # a client-only release fails here, before any work
    return releases


def succeed(
    predecessors: Sequence[Release], thresholds: Thresholds, vectors: Floats, people: People
) -> tuple[Thresholds, list[dict[str, Any]]]:
    """The thresholds to ship, and the manifest's entries. `vectors` are the new signatures of `people`."""
    rows = _sample(people.labels)
    entries: dict[str, Succession] = {}
    for old in predecessors:
        if old.dimension != vectors.shape[1]:
            raise _incomparable(old, f"they have {old.dimension} values, and the new ones {vectors.shape[1]}")
        earlier = Encoder(old).encode_crops(people.crops[rows], label=f"Comparing with {old.path.name}")
        step = measure(old, earlier, thresholds, vectors[rows], people.labels[rows])
        entries[step.fingerprint] = step
        for carried in _carry_over(old, step):
            entries.setdefault(carried.fingerprint, carried)
    margin = max((entry.margin for entry in entries.values()), default=0)
    return replace(thresholds, margin=margin), [asdict(e) for e in entries.values()]


def measure(
    old: Release, earlier: Floats, thresholds: Thresholds, later: Floats, labels: NDArray[np.int64]
) -> Succession:
    """From the signatures of the same photos under `old` and under the new release's encoder."""
    same = labels[:, None] == labels
    genuine, strangers = same & ~np.eye(len(labels), dtype=bool), ~same
    if not genuine.any() or not strangers.any():
        raise InputError("Comparing releases needs two people, and two photos of one. Add to --faces.")
    rates = np.geomspace(0.1, np.clip(2 * _ENOUGH_PAIRS / strangers.sum(), 1e-4, 0.05), 8)

    def pairing(one: Floats, other: Floats, under: Thresholds) -> tuple[Floats, NDArray[np.float64]]:
        """The scores of one person's pairs, and those that strangers reach at each of `rates`."""
        scores = one @ other.T - under.offsets(one)[:, None] - under.offsets(other)
        return scores[genuine], np.quantile(scores[strangers], 1 - rates)

    new = pairing(later, later, thresholds)
    mixed = new, pairing(earlier, later, thresholds), pairing(earlier, earlier, thresholds)
    alone = min(np.mean(own >= tail[-1]) for own, tail in (new, pairing(earlier, earlier, old.thresholds)))
    highest = np.max([tail for _, tail in mixed], axis=0)
    across = min(np.mean(own >= highest[-1]) for own, _ in mixed)
    step = Succession(old.fingerprint.hex(), float(alone), float(across), float((highest - new[1]).max()))
    luck = 2 * math.sqrt(alone * (1 - alone) / len(labels))  # of the packets' noise, on a small folder
    if step.loss > MAX_LOSS + luck:
        raise _incomparable(
            old, f"{across:.0%} of one person's photos match across them, and {alone:.0%} within"
        )
    return step


def _carry_over(old: Release, step: Succession) -> list[Succession]:
    """Those that `old` succeeds, whose rows its galleries may hold, while all steps together lose little."""
    carried = (
        replace(
            entry,
            found_across=min(entry.found_across, entry.found_alone) - step.loss,
            margin=entry.margin + step.margin,
            measured=False,
        )
        for entry in (Succession(**fields) for fields in old.manifest.get("succeeds", []))
    )
    return [entry for entry in carried if entry.loss <= 2 * MAX_LOSS]


def describe(release: Release, predecessors: Sequence[Release]) -> list[str]:
    """For the operator: what a release takes over, and which older releases it has had to drop."""
    lines = [
        f"It takes the signatures and galleries of encoder {entry['fingerprint'][:12]}: "
        f"{entry['found_across']:.1%} of one person's photos match across them, and "
        f"{entry['found_alone']:.1%} within."
        for entry in release.manifest.get("succeeds", [])
        if entry["measured"]
    ]
    for dropped in sorted({each for old in predecessors for each in old.comparable} - release.comparable):
        lines.append(
            f"It is too many steps from encoder {dropped.hex()[:12]} to open a gallery that has its "
            "signatures. To measure that directly, export again with one more --succeeds for its release."
        )
    return lines


def _sample(labels: NDArray[np.int64]) -> NDArray[np.intp]:
    """Rows with a few photos of each person, first of those who have several."""
    order = np.argsort(labels, kind="stable")
    rows = order[rank_within(labels)[order] < _MAX_PHOTOS_EACH]
    alone = np.bincount(labels)[labels[rows]] == 1
    return rows[np.argsort(alone, kind="stable")][:_MAX_PHOTOS]


def _incomparable(old: Release, finding: str) -> MismatchError:
    return MismatchError(
        f"The signatures of {old.path} cannot be compared with this release's: {finding}. Export with that "
        "release's backbone and input options. For another backbone, export without --succeeds, and move the "
        "members over with pyprivface.gallery.Migration."
    )
