import numpy as np
import pytest

from pyprivface.errors import InputError
from pyprivface.evaluate import open_set
from pyprivface.thresholds import Thresholds
from pyprivface.thresholds.tail import Tail

# At a rate of 1e-3, the threshold is 0.5 for one signature and 0.67 for ten.
TAIL = Tail(np.array([0, 1.0]), np.array([1, 1e-6]), 1e-3)
THRESHOLDS = Thresholds(people=1000, tail=TAIL, locked_tail=TAIL)
LABELS = np.r_[np.arange(10).repeat(3), 10:20]  # ten members with three photos, and ten strangers
FACES = np.eye(20, dtype=np.float32)


def measure(vectors, **options):
    return open_set([vectors], LABELS, THRESHOLDS, 10, draws=4, **options)


def test_perfect_signatures_find_everyone():
    result = measure(FACES[LABELS], photos=5)
    assert (result.signatures, result.members, result.strangers) == (20, 40, 40)
    assert (result.members_found, result.strangers_let_in, result.extrapolated) == (1, 0, True)


@pytest.mark.parametrize(("cosine", "let_in"), [(0.6, 0), (0.8, 0.1)])
def test_a_look_alike_is_judged_by_the_threshold_for_the_size(cosine, let_in):
    vectors = FACES[LABELS]
    vectors[-1] = cosine * FACES[0] + np.sqrt(1 - cosine**2) * FACES[19]
    result = measure(vectors)
    assert (result.strangers_let_in, result.members_found_in_hindsight) == (let_in, 1)


def test_a_wrong_name_and_a_missing_face_are_misses():
    vectors = FACES[LABELS]
    vectors[:3] = FACES[1]  # two members look the same: one gets the other's name
    vectors[6:9] = vectors[-1] = np.nan
    result = measure(vectors)
    assert (result.members_found, result.members, result.strangers) == (0.8, 80, 36)


def test_more_people_than_there_are_is_refused():
    with pytest.raises(InputError, match="1 to 10 people"):
        open_set([FACES[LABELS]], LABELS, THRESHOLDS, 11)
