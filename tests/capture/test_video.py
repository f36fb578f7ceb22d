"""Following a face, and the best frames of a visit, in made-up videos of 30 frames a second."""

import itertools

import cv2
import numpy as np
import pytest

from pyprivface import Capture, Encoder, Visit, _native
from pyprivface.capture.photo import decode
from pyprivface.errors import FormatError, InputError, NoFaceError, PoorPhotoError, SeveralFacesError

EMPTY = np.full((480, 640, 3), 80, np.uint8)


@pytest.fixture(scope="module")
def shot(all_faces):
    def draw(photo, x=320, y=240, *, zoom=2, tilt=0, onto=EMPTY):
        matrix = cv2.getRotationMatrix2D((46, 56), tilt, zoom)
        matrix[:, 2] += x - 46, y - 56
        face = decode(all_faces / f"{photo}.png")
        return cv2.warpAffine(face, matrix, (640, 480), onto.copy(), borderMode=cv2.BORDER_TRANSPARENT)

    return draw


@pytest.fixture
def capture(release):
    return Capture(release)


@pytest.fixture(scope="module")
def encoder(release):
    return Encoder(release)


def play(follower, frames, rate=30):
    return [follower.see(frame, number / rate) for number, frame in enumerate(frames)]


@pytest.mark.parametrize("turn", [0, 90, 180])
def test_a_moving_face_is_followed_with_one_small_look(capture, shot, turn):
    looks, network = [], capture.detector.network
    capture.detector.network = lambda picture: looks.append(picture.shape[2:]) or network(picture)
    follower = capture.follow()
    frames = [shot("s1/1", 200 + 6 * n, zoom=2 + n / 100, tilt=turn + n / 2) for n in range(31)]
    seen, counts = [], []
    for number, frame in enumerate(frames):
        looks.clear()
        seen.append(follower.see(frame, number / 30))
        counts.append(sum(height * width for height, width in looks))
    assert {(guidance.problem, guidance.track) for guidance in seen} == {(None, 1)}
    assert counts.count(96 * 96) >= 26 and np.mean(counts[1:]) < 2 * 96 * 96
    searched = np.array(capture.faces(frames[-1])[0].landmarks)
    between_eyes = np.linalg.norm(searched[0] - searched[1])
    assert np.linalg.norm(searched - seen[-1].face.landmarks, axis=1).mean() < 0.08 * between_eyes


@pytest.mark.parametrize(("rate", "arrival", "zoom"), [(30, 1, 2), (30, 13, 1), (10, 4, 1), (4, 2, 2)])
def test_a_second_face_is_noticed_within_half_a_second(capture, shot, rate, arrival, zoom):
    alone = shot("s1/1", 180)
    frames = [alone] * arrival + [shot("s2/1", 480, zoom=zoom, onto=alone)] * (rate // 2) + [alone]
    follower = capture.follow()
    *_, together, after = play(follower, frames, rate)
    assert (together.problem, together.faces, together.track) == ("several_faces", 2, 0)
    assert after.problem is None and after.track == 2
    with pytest.raises(SeveralFacesError):
        follower.protect(together)


def test_the_largest_face_takes_over_under_a_new_track(capture, shot):
    alone = shot("s1/1", 150, zoom=1.2)
    seen = play(capture.follow("largest"), [alone] * 3 + [shot("s2/1", 450, zoom=2.5, onto=alone)] * 15)
    assert seen[2].face.box.x < 320 < seen[-1].face.box.x and seen[-1].track == 2


def test_a_face_is_found_in_the_frame_in_which_it_comes_jumps_or_changes_size(capture, shot):
    frames = [EMPTY, EMPTY, shot("s1/1", 150), shot("s1/1", 500), shot("s1/1")[50:400, 100:500], EMPTY]
    follower = capture.follow()
    seen = play(follower, frames)
    assert [guidance.problem for guidance in seen] == ["no_face", "no_face", None, None, None, "no_face"]
    assert follower.protect(seen[3]).face == seen[3].face
    with pytest.raises(NoFaceError, match="Look at the camera"):
        follower.protect(seen[-1])


def test_a_cut_to_another_person_or_a_pause_starts_a_new_track(capture, shot):
    follower = capture.follow()
    tracks = [guidance.track for guidance in play(follower, [shot(f"s{n}/1") for n in range(1, 11)])]
    assert tracks == list(range(1, 11))
    assert [follower.see(shot("s10/1"), seconds).track for seconds in (0.34, 5, 2)] == [10, 11, 12]
    with pytest.raises(InputError, match="seconds"):
        follower.see(EMPTY, float("nan"))


def test_a_visit_pools_frames_of_the_person_now_in_view(capture, encoder, shot):
    visit = Visit(capture, encoder)
    frames = [shot("s2/1")] * 6 + [shot("s1/1", 300 + n) for n in range(9)]
    ready = [visit.see(frame, number / 30) and visit.ready for number, frame in enumerate(frames)]
    assert ready == [False] * 14 + [True]
    signature = visit.signature()
    ada, other = (encoder.encode(capture.protect(shot(photo))).vector for photo in ("s1/1", "s2/1"))
    assert signature.pooled > 1 and signature.vector @ ada > signature.vector @ other
    with pytest.raises(InputError, match="no frame"):
        visit.signature()


def test_a_visit_keeps_its_best_frames_and_none_of_someone_who_left(capture, encoder, shot):
    follower, best = capture.follow(), _native.Visit(2)
    seen = play(follower, [cv2.GaussianBlur(shot("s1/1"), (0, 0), blur) for blur in (2, 0.5, 1.5, 3, 4, 5)])
    for guidance in seen:
        best.offer(guidance.native, guidance.seconds)
    ranked = sorted(seen, key=lambda guidance: -guidance.face.quality)
    assert seen[-1].problem
    assert np.array_equal(best.crops(), [guidance.native.sighting()[0] for guidance in ranked[:2]])

    visit = Visit(capture, encoder)
    play(visit, [shot("s1/1")] * 9 + [EMPTY])
    assert not visit.ready
    with pytest.raises(PoorPhotoError, match="No face"):
        visit.signature()


def test_only_signatures_that_all_agree_and_say_enough_are_pooled():
    """Strangers reach a cosine of 0.9 rarely, which is 26 degrees; and above 100 degrees is refused."""
    rules = _native.SignatureRules(
        2, [-1, 0, np.cos(np.radians(100))], [0, 0.5, 0.9, 1], [1, 0.1, 1e-3, 1e-9]
    )

    def pooled(*degrees):
        return rules.frames_to_pool(np.c_[np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    assert pooled(0, 10, 20) == [0, 1, 2] and pooled(0, 60) == [0] and pooled(0, 60, 70) == [1, 2]
    assert pooled(110, 95) == [1] and pooled(110, 120, np.nan) == []
    for degrees in itertools.permutations([0, 20, 40]):  # a face in between joins no two others
        assert len(pooled(*degrees)) == 2
    with pytest.raises(FormatError, match="damaged"):
        _native.SignatureRules(2, [1, 0], [0], [1])


def test_the_core_refuses_the_signatures_that_a_matcher_does(release):
    refusals = release.thresholds.damage.refusals
    mixes = np.random.default_rng(0).normal(size=(200, len(refusals))) ** 3
    vectors = (mixes @ refusals[:, :-1]).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rules = _native.SignatureRules(release.dimension, refusals.ravel(), [0], [1])
    refused = [not rules.frames_to_pool(vector) for vector in vectors]
    assert refused == release.thresholds.refused(vectors).tolist() and 0 < sum(refused) < 200


@pytest.mark.parametrize("zoom", [1.7, 2.3])
def test_a_detector_that_is_stuck_on_one_answer_leads_nowhere_without_end(capture, shot, zoom):
    """It says in each frame that the face has shrunk, or grown."""
    answers, network = [], capture.detector.network

    def detect(picture):
        if picture.shape[2:] != (96, 96):
            return network(picture)
        if not stuck:
            answers.append(network(picture))
        return answers[-1]

    capture.detector.network, stuck = detect, False
    follower = capture.follow()
    play(follower, [shot("s1/1"), shot("s1/1", zoom=zoom)])
    stuck = True
    seen = [follower.see(EMPTY, (2 + number) / 30) for number in range(400)]
    sizes = [np.ptp(guidance.face.landmarks, axis=0).max() for guidance in seen if guidance.face]
    assert min(sizes) > 1e-3 and max(sizes) < 1e9 and max(sizes) > 100 * min(sizes)
