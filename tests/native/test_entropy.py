import os
import sys

import pytest

NO_ENTROPY = b"""
#include <cerrno>
#include <cstddef>
extern "C" int getentropy(void*, size_t) { return errno = ENOSYS, -1; }
"""

CLIENT = """
import numpy as np
from pyprivface import Profile, kernels
from pyprivface.errors import EntropyError

profile, crops = Profile.load("strict"), np.zeros((1, 112, 112, 3), np.uint8)
for draw in (lambda: profile.protect(crops), lambda: kernels.random_words(4)):
    try:
        print(draw().shape)
    except EntropyError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="replaces getentropy through LD_PRELOAD")
def test_without_entropy_nothing_is_protected(native, tmp_path):
    native.need("c++")
    native.run("c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", tmp_path / "shim.so", input=NO_ENTROPY)
    starved = os.environ | {"LD_PRELOAD": str(tmp_path / "shim.so")}
    lines = native.run(sys.executable, "-c", CLIENT, env=starved).stdout.decode().splitlines()
    assert ["gave no entropy" in line for line in lines] == [True, True]
    assert b"entropy" not in native.run(sys.executable, "-c", CLIENT).stdout
