import cv2
import numpy as np
import pytest

from pyprivface import PrivFaceError, _native

TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)


def landmarks(matrix):
    return (TEMPLATE @ matrix[:, :2].T + matrix[:, 2]).ravel().tolist()


@pytest.mark.parametrize(("angle", "scale"), [(0, 1), (25, 0.6), (-90, 1.3), (180, 1)])
def test_alignment_is_opencvs_warp_onto_the_template(crops, angle, scale):
    image = cv2.GaussianBlur(crops[0], (0, 0), 1.5)
    matrix = cv2.getRotationMatrix2D((50, 60), angle, scale)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    expected = cv2.warpAffine(image, matrix, (112, 112), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    assert abs(_native.align(image, landmarks(matrix)).astype(int) - expected).max() <= 1


def test_a_large_face_is_averaged_and_not_aliased():
    image = np.random.default_rng(0).integers(0, 256, (448, 448, 3), np.uint8)
    found = _native.align(image, landmarks(np.array([[4, 0, 1.5], [0, 4, 1.5]])))
    assert abs(found - image.reshape(112, 4, 112, 4, 3).mean((1, 3))).max() < 0.51


@pytest.mark.parametrize(
    "points", [np.zeros(10), np.full(10, np.nan), TEMPLATE.ravel() + 5000, TEMPLATE.ravel() * 1e30]
)
def test_landmarks_that_mark_no_face_in_the_frame_are_refused(crops, points):
    with pytest.raises(PrivFaceError, match="landmarks"):
        _native.align(crops[0], points.tolist())
