"""The real CUDA sources: compiled by nvcc, and run on the host through emulation/cuda_runtime.h."""

import re
import runpy
import shutil
from dataclasses import replace

import numpy as np
import pytest

from pyprivface import Profile

SANITIZERS = "-fsanitize=address,undefined", "-fno-sanitize-recover=all"


@pytest.fixture(scope="session")
def emulate(native, tmp_path_factory):
    native.need("c++")
    tests, sources = native.root / "tests/native", native.root / "csrc"
    compiler = (
        "c++",
        "-std=c++17",
        "-O1",
        "-ffp-contract=off",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pthread",
        *SANITIZERS,
    )
    mechanism = tmp_path_factory.mktemp("emulated") / "mechanism.o"
    native.run(*compiler, f"-I{sources}", "-c", sources / "core/mechanism.cpp", "-o", mechanism)

    def build(*replacements):
        folder = tmp_path_factory.mktemp("emulated")
        kernels = shutil.copytree(sources / "cuda", folder / "cuda") / "kernels.cuh"
        for right, wrong in replacements:
            assert kernels.read_text().count(right) == 1
            kernels.write_text(kernels.read_text().replace(right, wrong))
        includes = (f"-I{path}" for path in (folder, sources, tests / "emulation"))
        native.run(*compiler, *includes, tests / "run_emulated.cpp", mechanism, "-o", folder / "run")
        return folder / "run"

    return build


@pytest.fixture(scope="session")
def emulated(emulate):
    return emulate()


def test_the_kernels_match_the_cpu_bit_for_bit(native, emulated, calibrated, crops):
    paths, values = native.case(calibrated, crops[7:9])
    assert native.run(emulated, *paths).stdout == values


@pytest.mark.parametrize("keep", [1, 17, 4096, 4097, 37044])
def test_compact_profiles_of_any_size_match(native, emulated, keep, crops):
    paths, values = native.case(Profile.calibrate(crops[:8], keep=keep, epsilon_mean=100), crops[6:9])
    assert native.run(emulated, *paths).stdout == values


def test_a_batch_that_goes_through_in_parts_matches_with_channels_left_out(native, emulated, crops):
    whole = Profile.calibrate(crops[:4], layout="dctdp", epsilon_mean=4)
    sent = np.random.default_rng(0).random((189, 1, 1)) < 0.1
    paths, values = native.case(replace(whole, span=whole.span * sent, epsilon_total=1e6), crops[4:8])
    assert native.run(emulated, *paths).stdout == values


def test_planted_indexing_errors_are_caught(native, emulate, crops):
    planted = emulate(
        ("first + 16 * w < count", "first + 16 * w <= count"),
        ("weight[u][j][top + row]", "weight[u][j][row]"),
    )
    paths, _ = native.case(Profile.calibrate(crops, epsilon_mean=4), crops[:1])
    assert b"heap-buffer-overflow" in native.run(planted, *paths, check=False).stderr
    paths, values = native.case(Profile.calibrate(crops[:4], layout="dctdp", epsilon_mean=4), crops[:1])
    assert (
        np.mean(np.frombuffer(native.run(planted, *paths).stdout, "i1") != np.frombuffer(values, "i1")) > 0.1
    )


@pytest.fixture
def setup_py(native, monkeypatch):
    """The names in setup.py, which builds nothing here."""
    native.need("nvcc")
    monkeypatch.delenv("PYPRIVFACE_CUDA_ARCHITECTURES", raising=False)
    monkeypatch.setattr("setuptools.setup", lambda **_: None)
    return runpy.run_path(str(native.root / "setup.py"))


def test_every_gpu_that_nvcc_knows_gets_code_or_ptx(native, setup_py):
    known = {int(n) for n in re.findall(rb"sm_(\d+)", native.run("nvcc", "--list-gpu-code").stdout)}
    flags = setup_py["cuda_architectures"]("nvcc")
    machine_code, ptx = (
        {int(n) for n in re.findall(f"code={kind}_(\\d+)", flags)} for kind in ("sm", "compute")
    )
    assert min(ptx) == min(known) and known & {87, 90, 110} <= machine_code


def test_nvcc_compiles_them_for_every_architecture_without_spills(native, setup_py, tmp_path):
    flags = f"{setup_py['CUDA_FLAGS']} {setup_py['cuda_architectures']('nvcc')}"
    source = native.root / "csrc/cuda/protect.cu"
    strict = "-Werror=all-warnings", "-Xptxas=-v", f"-I{native.root / 'csrc'}"
    report = native.run("nvcc", *flags.split(), *strict, "-c", source, "-o", tmp_path / "protect.o").stderr
    usage = re.findall(rb"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", report)
    assert len(usage) >= 2 * flags.count("code=sm_") and set(usage) == {(b"0", b"0", b"0")}
