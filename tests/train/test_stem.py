import numpy as np
import pytest
import torch
from torch.nn import functional

from pyprivface.train.picture_loss import PictureLoss
from pyprivface.train.stem import BlockReader


def read(kept, radius, z):
    torch.manual_seed(0)
    reader = BlockReader(np.array(kept), torch.tensor(radius), width=2)
    torch.nn.init.normal_(reader.mix.weight)
    return reader(torch.tensor([z])).detach()[0]


def test_a_coefficient_speaks_in_its_own_block_and_alike_under_any_profile():
    place = 8 * 196 + 3 * 14 + 5  # a slow luma wave, in row 3 and column 5
    alone = read([place], [40.0], [0.5])
    assert functional.max_pool2d(alone.abs(), 2).sum(0).nonzero().tolist() == [[3, 5]]
    among_others = read([0, place, 62 * 196], [9.0, 80.0, 9.0], [0.0, 0.25, 0.5])  # the last is not read
    assert torch.allclose(alone, among_others)


def test_a_value_at_the_end_of_its_range_reads_differently_from_the_same_within():
    assert not torch.allclose(read([0], [20.0], [1.0]), read([0], [40.0], [0.5]))


def test_the_picture_loss_minds_detail_on_a_smooth_face_most():
    torch.manual_seed(0)
    loss, smooth = PictureLoss(), torch.full((1, 3, 112, 112), 128.0)
    busy = smooth + 50 * torch.randn(112, 112)
    grain = torch.zeros(112, 112)
    grain[56:72, 48:64] = 10 * torch.randn(16, 16)
    shading = torch.full((112, 112), float(grain.square().mean().sqrt()))
    worst = float(loss(smooth + grain, smooth))
    assert loss(busy, busy) == 0
    assert float(loss(smooth - 2 * grain, smooth)) == pytest.approx(4 * worst, rel=1e-4)
    assert loss(busy + grain, busy) < worst / 10
    assert loss(smooth + shading, smooth) < worst / 10
    assert loss(smooth + grain.roll((-56, -48), (0, 1)), smooth) < worst / 10
