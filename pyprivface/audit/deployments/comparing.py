"""What plain cosines achieve: recognising a person, and linking them across two services."""

import numpy as np

from pyprivface.audit.attackers.evidence import Features
from pyprivface.audit.pressure.measurement import held_out
from pyprivface.audit.pressure.metrics import cache_blocks
from pyprivface.audit.split import Split
from pyprivface.batches import spread_evenly

FALSE_MATCH_RATE = 1e-3
_MAX_PHOTOS = 2000  # on each side of the pairs


def recognised(features: Features, split: Split) -> float:
    """The share of pairs of one person that match, when FALSE_MATCH_RATE of the others do."""
    asked = spread_evenly(split.query, at_most=_MAX_PHOTOS)
    theirs = split.gallery[np.isin(split.labels[split.gallery], split.labels[asked])]
    known = spread_evenly(theirs if np.ptp(split.labels[theirs]) else split.gallery, at_most=_MAX_PHOTOS)
    cosines = features[asked] @ features[known].T
    same = split.labels[asked, None] == split.labels[known]
    return float(np.mean(cosines[same] > np.quantile(cosines[~same], 1 - FALSE_MATCH_RATE, method="higher")))


def linked(held: Features, split: Split) -> float:
    """How often a record at one service is nearest to its person's at another, which has one of everyone."""
    first_of_each = np.unique(split.labels[split.gallery], return_index=True)[1]
    centre = held[split.gallery].mean(0)
    theirs, ours = held[split.gallery[first_of_each]] - centre, held[split.query] - centre
    theirs /= np.linalg.norm(theirs, axis=1, keepdims=True) + 1e-20
    blocks = cache_blocks(len(ours), len(theirs) // 16 + 1)
    nearest = np.concatenate([(ours[block] @ theirs.T).argmax(1) for block in blocks])
    return held_out(split).mean((nearest == split.labels[split.query]).astype(float))
