import pickle

import pytest

from pyprivface import Packet, Profile
from pyprivface.kernels import Layout, block_dct


@pytest.mark.parametrize(("name", "number"), [("compact", 0), ("dctdp", 1)])
def test_a_layout_is_the_same_in_python_the_kernel_and_the_file(name, number, crops):
    layout = Layout(name)
    assert block_dct(crops[:1], layout=layout).shape[1:] == layout.shape
    profile = Profile.calibrate(crops[:2], layout=name, epsilon_mean=1)
    assert int.from_bytes(profile.to_bytes()[12:16], "little") == number
    assert Profile.from_bytes(profile.to_bytes()).layout is layout
    assert Packet(profile.protect(crops[:1])[0], profile.fingerprint).layout is layout
    assert pickle.loads(pickle.dumps(layout)) is layout
