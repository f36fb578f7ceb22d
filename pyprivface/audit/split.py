"""Deal each person's photos into the disjoint roles that an audit needs."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

# In the order in which a person's first photos are dealt.
GALLERY, QUERY, VALIDATION, EXPOSURE = range(4)
FINISHED_MODEL = (0.3, 0.5, 0.2)  # its exposure photos are elsewhere
WITH_EXPOSURE = (0.25, 0.2, 0.1, 0.45)


@dataclass(frozen=True)
class Split:
    """Per photo: its person (0..N-1), its role, and its group of near-duplicate frames.

    Models learn from exposure photos and attackers from their own gallery of known photos. Settings are
    chosen on validation photos, and every reported figure comes from the queries.
    """

    labels: Indices
    roles: Indices
    groups: Indices

    @cached_property
    def people(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def gallery(self) -> Indices:
        return np.flatnonzero(self.roles == GALLERY)

    @cached_property
    def query(self) -> Indices:
        return np.flatnonzero(self.roles == QUERY)

    @cached_property
    def validation(self) -> Indices:
        return np.flatnonzero(self.roles == VALIDATION)

    @cached_property
    def exposure(self) -> Indices:
        return np.flatnonzero(self.roles == EXPOSURE)

    @property
    def independent_queries(self) -> int:
        return len(np.unique(self.groups[self.query]))

    @classmethod
    def deal(
        cls,
        labels: Indices,
        groups: Indices | None = None,
        *,
        shares: tuple[float, ...] = FINISHED_MODEL,
        seed: int = 0,
    ) -> Self:
        """Deal whole groups at random, each to the role that is furthest below its share."""
        groups = np.arange(len(labels)) if groups is None else groups
        rng = np.random.default_rng(seed)
        roles = np.empty(len(labels), np.intp)
        for photos in by_label(labels):
            hands = [photos[run] for run in by_label(groups[photos])]
            # Every model must meet every person, even one who was filmed only once.
            while len(shares) > EXPOSURE and len(hands) < min(len(shares), len(photos)):
                hands.sort(key=len)
                hands += np.array_split(hands.pop(), 2)
            wanted = np.array(shares) * len(photos)
            for turn, hand in enumerate(rng.permutation(len(hands))):
                role = turn if turn < len(shares) else int(wanted.argmax())
                roles[hands[hand]] = role
                wanted[role] -= len(hands[hand])
        # Where nearly everyone has two photos, some must lend their query to validation.
        asked = np.unique(labels[roles == QUERY])
        validated = np.unique(labels[roles == VALIDATION])
        short = max(math.ceil(len(asked) / 10) - len(validated), 0)
        lenders = rng.permutation(np.setdiff1d(asked, validated))[:short]
        roles[(roles == QUERY) & np.isin(labels, lenders)] = VALIDATION
        return cls(labels, roles, groups)


def by_label(labels: Indices) -> list[Indices]:
    """The positions of each distinct label, in ascending order of label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
