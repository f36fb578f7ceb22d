"""Whether the people that a model was trained on are easier to identify than others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyprivface.audit.attackers.evidence import Artifact, Evidence
from pyprivface.audit.attackers.retrieval import retrieval
from pyprivface.audit.pressure import Missing
from pyprivface.audit.pressure.measurement import held_out, measure, tally_queries
from pyprivface.audit.split import Split

MIN_PEOPLE = 5


@dataclass(frozen=True)
class Membership:
    members: int
    others: int
    p_guess_members: float
    p_guess_others: float
    auc: float  # the chance that a random member is easier than a random other: 0.5 if there is no sign
    p_value: float


def membership(artifact: Artifact, split: Split, members: NDArray[np.bool_]) -> Membership | Missing:
    """Compare A0's mean log-posterior of each person, members against the rest, by the Mann-Whitney test."""
    from scipy.stats import mannwhitneyu

    queries = held_out(split)
    counts = np.bincount(queries.labels, minlength=split.people)
    inside, outside = members & (counts > 0), ~members & (counts > 0)
    if artifact.features is None or min(inside.sum(), outside.sum()) < MIN_PEOPLE:
        return Missing(
            f"it needs an encoder, {MIN_PEOPLE} of its training people and {MIN_PEOPLE} others "
            f"among the audited; there are {inside.sum()} and {outside.sum()}"
        )
    scores = retrieval(Evidence([artifact], split))
    tally = tally_queries(scores, split, measure(scores, split, orders=()).temperature, queries.prior, [1.0])
    ease, guessed = (
        np.bincount(queries.labels, values, split.people) / np.maximum(counts, 1)
        for values in (tally.truth - tally.log_sums[1], tally.hit)
    )
    test = mannwhitneyu(ease[inside], ease[outside], alternative="greater")
    return Membership(
        members=int(inside.sum()),
        others=int(outside.sum()),
        p_guess_members=float(guessed[inside].mean()),
        p_guess_others=float(guessed[outside].mean()),
        auc=float(test.statistic / (inside.sum() * outside.sum())),
        p_value=float(test.pvalue),
    )
