"""libFuzzer, under sanitizers. PYPRIVFACE_FUZZ_SECONDS asks for longer runs."""

import os
import re
import struct

import numpy as np
import pytest

from pyprivface import Key, Profile, _native

LANDMARKS = [-12.7, -9.9, 17.9, -8.0, 2.0, 10.2, -10.5, 26.0, 14.0, 28.4]


@pytest.fixture(scope="module")
def fuzz(native, tmp_path_factory):
    """-> how many branches the run reached."""
    native.need("clang++")
    native.need_sodium()
    settings = "PRIVFACE_CHECKS=ON", "PRIVFACE_FUZZ=ON", "PRIVFACE_LIBRARY=OFF", "CMAKE_CXX_COMPILER=clang++"
    flags = "-O1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS"
    built = native.cmake(*settings, "CMAKE_BUILD_TYPE=Fuzz", flags=flags, target="fuzzers")

    def run(program, seeds, runs):
        folder = tmp_path_factory.mktemp("corpus")
        for number, seed in enumerate(seeds):
            (folder / str(number)).write_bytes(seed)
        seconds = os.environ.get("PYPRIVFACE_FUZZ_SECONDS")
        limits = [f"-max_total_time={seconds}"] if seconds else [f"-runs={runs}", "-seed=1"]
        # libFuzzer's own limit reads a peak that is inherited from this process. The sanitizer's does not.
        limits += ["-max_len=4096", "-rss_limit_mb=0", "-malloc_limit_mb=2048"]
        env = os.environ | {"ASAN_OPTIONS": "hard_rss_limit_mb=2048"}
        log = native.run(built / "tests/native" / program, *limits, folder, cwd=folder, env=env).stderr
        return int(re.findall(r"cov: (\d+)", log.decode())[-1])

    return run


def test_the_parsers_survive_fuzzing(fuzz, crops):
    seeds = [
        b"\0" + Profile.calibrate(crops, epsilon_mean=1, keep=5).to_bytes()[:-32],
        b"\1" + _native.pack_envelope(0, bytes(16), b"challenge", b"values"),
        b"\1" + _native.pack_signature(bytes(16), b"challenge", bytes(8), (3, 0.5), bytes(32), bytes(64)),
        *(
            b"\2" + struct.pack("<4i10f9h", 5, 5, kind, 0, *LANDMARKS, 160, 20, 0, *chroma, *chroma)
            for kind, chroma in [*((kind, [0] * 3) for kind in range(7)), (6, [21, 8, 2])]
        ),
        b"\3" + str(Key.generate().public).encode(),
        b"\4" + bytes.fromhex("3a 10 5a 0a 12 08 0a 06 12 04 0a 02 08 01 2a 02 6a 00"),
    ]
    assert fuzz("fuzz", seeds, 4000) > 300


def test_search_and_follower_survive_any_detector_outputs(fuzz):
    rng = np.random.default_rng(0)
    assert fuzz("fuzz_search", [rng.bytes(256) for _ in range(12)], 60) > 1000
