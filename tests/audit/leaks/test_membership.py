import numpy as np

from pyprivface.audit import Artifact, Split
from pyprivface.audit.leaks.membership import membership
from pyprivface.audit.pressure import Missing

LABELS = np.repeat(np.arange(30), 16)
SPLIT = Split.deal(LABELS)


def test_membership_sees_only_a_real_difference(features_of):
    members = np.arange(30) % 2 == 0
    memorised = np.where(members[LABELS, None], features_of(LABELS, 1.2), features_of(LABELS, 0.5))
    found = membership(Artifact("", memorised), SPLIT, members)
    assert found.p_value < 0.001 and found.auc > 0.9
    assert membership(Artifact("", features_of(LABELS, 0.7)), SPLIT, members).p_value > 0.05
    assert isinstance(membership(Artifact("", memorised), SPLIT, np.arange(30) < 2), Missing)
