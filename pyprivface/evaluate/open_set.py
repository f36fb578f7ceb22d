"""1:N figures: enrol some people, then search with their other photos and with everyone else's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyprivface.errors import InputError
from pyprivface.evaluate.metrics import Floats, roc
from pyprivface.thresholds import DEFAULT_RATE, Thresholds, check_rate, fit_to_members
from pyprivface.thresholds.labels import numbered
from pyprivface.thresholds.pooling import pool


@dataclass(frozen=True)
class OpenSet:
    """Pooled over all draws. A member is found if the best match is accepted and has the right name."""

    people: int
    photos: int  # for each, or all but one of those who have fewer
    signatures: float  # in a gallery, on average
    stated_rate: float
    extrapolated: bool
    strangers: int  # searches
    strangers_let_in: float
    members: int
    members_found: float
    members_found_in_hindsight: float  # by the best threshold that lets in at most the stated rate
    curve: tuple[Floats, Floats] = field(repr=False, compare=False)  # strangers let in, members found


def most_people(labels: ArrayLike) -> int:
    """How many can be enrolled: each needs a photo to search with, and someone must remain a stranger."""
    sizes = np.unique(np.asarray(labels), return_counts=True)[1]
    return min(int((sizes > 1).sum()), len(sizes) - 1)


def open_set(
    vectors: Sequence[NDArray[np.float32]],
    labels: ArrayLike,
    thresholds: Thresholds | None,
    people: int,
    *,
    photos: int = 1,
    draws: int = 20,
    rate: float = DEFAULT_RATE,
) -> OpenSet:
    """Draw galleries of `people`, each enrolled by `photos` photos or, lacking those, by all but one.

    `vectors` holds an (N, d) array for each draw of the noise; galleries take them in turn. A row of NaN
    is an unusable photo: it enrols nothing, misses as a member and is left out as a stranger. Without
    `thresholds`, they are set on these very people, which flatters a little.
    """
    labels = numbered(labels)
    if not 1 <= people <= most_people(labels) or photos < 1 or draws < 1:
        raise InputError(
            f"These photos allow 1 to {most_people(labels)} people, with a photo and a draw or more."
        )
    check_rate(rate)
    if thresholds is None:
        usable = ~np.isnan(vectors[0][:, 0])
        thresholds = Thresholds.fit(vectors[0][usable], labels[usable])
    rng = np.random.default_rng(0)
    searches, sizes = [], []
    for draw in range(draws):
        drawn = vectors[draw % len(vectors)]
        usable = ~np.isnan(drawn[:, 0])
        enrolled, member = _choose(labels, people, photos, rng)
        rows = np.flatnonzero(enrolled & usable)
        fitted = fit_to_members(thresholds, drawn[rows], labels[rows])
        scores, named = _search(drawn, labels, rows, fitted)
        scores[member & (named != labels)] = np.nan
        accepted = scores >= fitted.threshold(rate, people)
        searches.append([column[~enrolled] for column in (scores, member, accepted)])
        sizes.append(len(rows))
    scores, member, accepted = map(np.concatenate, zip(*searches, strict=True))
    stranger = ~member & ~np.isnan(scores)
    let_in, found = roc(scores, member)
    return OpenSet(
        people=people,
        photos=photos,
        signatures=float(np.mean(sizes)),
        stated_rate=rate,
        extrapolated=fitted.extrapolated(rate, people),
        strangers=int(stranger.sum()),
        strangers_let_in=float(accepted[stranger].sum() / max(int(stranger.sum()), 1)),
        members=int(member.sum()),
        members_found=float(accepted[member].mean()),
        members_found_in_hindsight=float(found[let_in <= rate].max()),
        curve=(let_in, found),
    )


def _choose(
    labels: NDArray[np.int64], people: int, photos: int, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Masks of the enrolled photos and of all members' photos. People with enough photos go first."""
    sizes = np.bincount(labels)
    spare = np.minimum(sizes - 1, photos)
    member = np.isin(labels, np.lexsort([rng.random(len(sizes)), -spare])[:people])
    order = np.lexsort([rng.random(len(labels)), labels])
    rank = np.argsort(order) - (sizes.cumsum() - sizes)[labels]  # among that person's photos
    return member & (rank < spare[labels]), member


def _search(
    vectors: NDArray[Any], labels: NDArray[np.int64], rows: NDArray[np.intp], thresholds: Thresholds
) -> tuple[Floats, NDArray[np.int64]]:
    """Each photo's best score in a gallery of `rows`, scored as a Gallery does, and whose it is."""
    scores, named = np.full(len(vectors), np.nan), np.full(len(vectors), -1)
    if not len(rows):
        return scores, named
    members, owners = np.unique(labels[rows], return_inverse=True)
    enrolled = pool(vectors[rows], owners).scaled(thresholds.pool_power)
    offsets = thresholds.offsets(enrolled)
    for start in range(0, len(vectors), 1024):
        part = slice(start, start + 1024)
        table = vectors[part] @ enrolled.T - offsets
        best = table.max(1) - thresholds.offsets(np.nan_to_num(vectors[part]))
        scores[part] = thresholds.as_single(best, np.linalg.norm(enrolled, axis=1)[table.argmax(1)])
        named[part] = members[table.argmax(1)]
    return scores, named
