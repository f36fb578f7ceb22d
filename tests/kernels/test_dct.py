import numpy as np
import pytest
import scipy.fft
import torch
from PIL import Image

from pyprivface import PrivFaceError
from pyprivface.kernels import block_dct, force_target, reference


def ycbcr(crops):
    """JFIF's formulas, less 128."""
    r, g, b = np.moveaxis(crops.astype(float), -1, 0)
    y = 0.299 * r + 0.587 * g + 0.114 * b
    return np.stack([y - 128, (b - y) / 1.772, (r - y) / 1.402], axis=1)


def scipy_dct(planes):
    n = planes.shape[-1] // 8
    blocks = scipy.fft.dctn(planes.reshape(-1, 3, n, 8, n, 8), axes=(3, 5), norm="ortho")
    return blocks.transpose(0, 1, 3, 5, 2, 4).reshape(-1, 3, 64, n, n)[:, :, 1:].reshape(-1, 189, n, n)


def test_the_colour_space_is_jpegs(crops):
    pillows = np.asarray(Image.fromarray(crops[0]).convert("YCbCr")).transpose(2, 0, 1)
    assert abs(ycbcr(crops[:1])[0] + 128 - pillows).max() < 1.1


def test_compact_is_scipys_dct(target, crops):
    found = block_dct(crops, layout="compact")
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, scipy_dct(ycbcr(crops)), atol=5e-4)


def test_dctdp_is_scipys_dct_of_torchs_upsampling(target, crops):
    planes = torch.from_numpy(ycbcr(crops[:2]))
    large = torch.nn.functional.interpolate(planes, scale_factor=8, mode="bilinear", align_corners=True)
    assert abs(block_dct(crops[:2], layout="dctdp") - scipy_dct(large.numpy())).max() < 5e-4


@pytest.mark.parametrize("layout", ["compact", "dctdp"])
def test_the_reference_agrees(layout, crops):
    assert (
        abs(block_dct(crops[:1], layout=layout) - reference.block_dct(crops[:1], layout=layout)).max() < 5e-4
    )


def test_grey_has_exactly_no_chroma(crops):
    assert not block_dct(crops[..., :1].repeat(3, axis=-1))[:, 63:].any()


def test_sliced_and_read_only_arrays_give_the_same(crops):
    view = crops[::-3, :, ::-1, ::-1]
    view.flags.writeable = False
    np.testing.assert_array_equal(block_dct(view), block_dct(view.copy()))


def test_an_empty_batch_gives_an_empty_result(crops):
    assert block_dct(crops[:0], layout="dctdp").shape == (0, 189, 112, 112)


@pytest.mark.parametrize("spoil", [lambda c: c / 255, lambda c: c[0], lambda c: c[:, 1:], lambda c: "me.jpg"])
def test_other_input_is_refused_with_the_shape_wanted(spoil, crops):
    with pytest.raises(PrivFaceError, match=r"\(N, 112, 112, 3\)"):
        block_dct(spoil(crops))


def test_unknown_names_are_refused_with_the_known_ones(crops):
    with pytest.raises(PrivFaceError, match="compact"):
        block_dct(crops, layout="jpeg")
    with pytest.raises(PrivFaceError, match="Choose from"):
        force_target("mmx")
