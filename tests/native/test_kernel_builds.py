import platform

import numpy as np
import pytest

from pyprivface import _native
from pyprivface.kernels import block_dct, built_targets

CHECKS = "PRIVFACE_CHECKS=ON", "PRIVFACE_LIBRARY=OFF"
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 host")


@pytest.fixture(scope="session")
def for_arm(native):
    return (
        native.cmake(*CHECKS, *native.for_arm(), "CMAKE_EXE_LINKER_FLAGS=-static") / "tests/native/run_kernel"
    )


@pytest.fixture(scope="session")
def under_valgrind(native):
    native.need("valgrind")
    return "valgrind", "-q", "--error-exitcode=9", native.cmake(*CHECKS) / "tests/native/run_kernel"


def test_neon_gives_the_same_bits_as_this_machine(native, for_arm, calibrated, crops):
    batch = crops[7:9] if calibrated.layout == "dctdp" else crops
    paths, values = native.case(calibrated, batch)
    found = native.run("qemu-aarch64", for_arm, "neon", *paths).stdout
    assert found == values + block_dct(batch, layout=calibrated.layout).tobytes()


@pytest.mark.parametrize("name", ["baseline", "avx2"])  # valgrind does not know AVX-512
def test_no_branch_or_address_depends_on_a_pixel_or_the_key(native, under_valgrind, name, calibrated, crops):
    if not built_targets()[name]:
        pytest.skip(f"this processor lacks {name}")
    paths, values = native.case(calibrated, crops[8:9])
    assert native.run(*under_valgrind, name, *paths).stdout.startswith(values)


@pytest.fixture
def lock_case(tmp_path):
    """A file for run_lock, and what the extension gives for it."""
    secret, vector = bytes(range(32)), np.random.default_rng(0).standard_normal((1, 515), np.float32)
    (tmp_path / "case").write_bytes(secret + vector.tobytes())
    return tmp_path / "case", _native.lock(secret, vector).tobytes() + _native.signing_seed(secret)


def test_the_lock_gives_the_same_bits_on_arm(native, for_arm, lock_case):
    assert native.run("qemu-aarch64", for_arm.with_name("run_lock"), lock_case[0]).stdout == lock_case[1]


def test_no_branch_or_address_depends_on_a_personal_key_or_a_signature(native, under_valgrind, lock_case):
    *valgrind, run_kernel = under_valgrind
    assert native.run(*valgrind, run_kernel.with_name("run_lock"), lock_case[0]).stdout == lock_case[1]


def test_that_check_catches_a_planted_branch(native, under_valgrind, crops):
    from pyprivface import Profile

    paths, _ = native.case(Profile.calibrate(crops, epsilon_mean=1), crops[:1])
    result = native.run(*under_valgrind, "baseline", *paths, "plant", check=False)
    assert result.returncode == 9 and b"Conditional jump" in result.stderr
