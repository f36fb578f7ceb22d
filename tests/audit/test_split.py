import numpy as np

from pyprivface.audit import Split
from pyprivface.audit.split import WITH_EXPOSURE


def test_split_gives_everyone_each_role_and_keeps_tracks_whole():
    labels = np.repeat(np.arange(20), 18)
    split = Split.deal(labels, np.arange(360) // 3, shares=WITH_EXPOSURE)
    assert (np.ptp(split.roles.reshape(-1, 3), axis=1) == 0).all()
    assert all(set(split.roles[labels == person]) == {0, 1, 2, 3} for person in range(20))


def test_split_of_two_photos_each_still_has_validation():
    split = Split.deal(np.repeat(np.arange(50), 2))
    assert (len(split.gallery), len(split.validation), len(split.query)) == (50, 5, 45)
