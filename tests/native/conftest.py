"""Builds and runs native programs. A missing tool skips its tests, except in CI."""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from pyprivface import testing

ROOT = Path(__file__).parents[2]
KEY = bytes(range(100, 132))


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")


def run(*command, check=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert not (check and result.returncode), (result.stdout[-2000:] + result.stderr[-4000:]).decode(
        errors="replace"
    )
    return result


@pytest.fixture(scope="session")
def native(tmp_path_factory):
    def cmake(*settings, source=ROOT, flags="", target="all"):
        need("cmake", "ninja")
        folder = tmp_path_factory.mktemp("build")
        flags = f"-DCMAKE_CXX_FLAGS=-Werror {flags}"
        run("cmake", "-GNinja", "-S", source, "-B", folder, flags, *(f"-D{setting}" for setting in settings))
        run("cmake", "--build", folder, "--target", target)
        return folder

    def case(profile, crops):
        """Files for a program's PROFILE KEY CROPS, and the values that the extension gives for them."""
        paths = [tmp_path_factory.mktemp("case") / name for name in ("profile", "key", "crops")]
        for path, data in zip(paths, (profile.to_bytes(), KEY, np.asarray(crops).tobytes()), strict=True):
            path.write_bytes(data)
        return paths, testing.protect(profile, crops, KEY).tobytes()

    def need_sodium():
        if run("c++", "-E", "-x", "c++", "-", input=b"#include <sodium.h>", check=False).returncode:
            need("libsodium-dev")

    return SimpleNamespace(root=ROOT, need=need, need_sodium=need_sodium, run=run, cmake=cmake, case=case)
