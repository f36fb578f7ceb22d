"""Builds and runs native programs. A missing tool skips its tests, except in CI."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from pyprivface import testing
from pyprivface.capture.photo import decode

ROOT = Path(__file__).parents[2]
KEY = bytes(range(100, 132))


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            missing(f"{tool} is not installed")


def need_header(header, package):
    if run("c++", "-M", "-x", "c++", "-", input=f"#include <{header}>".encode(), check=False).returncode:
        missing(f"{package} is not installed")


def for_arm():
    """CMake's settings for a cross build."""
    need("aarch64-linux-gnu-g++", "qemu-aarch64")
    compilers = "CMAKE_C_COMPILER=aarch64-linux-gnu-gcc", "CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"
    return "CMAKE_SYSTEM_NAME=Linux", "CMAKE_SYSTEM_PROCESSOR=aarch64", *compilers


def c_libraries(processor):
    """The folder with ONNX Runtime's C library for this machine ("host") or for "aarch64"."""
    folder = Path(os.environ.get("PYPRIVFACE_TEST_C_LIBRARIES", ""), processor).resolve()
    if not (folder / "lib/libonnxruntime.so").exists():
        missing("needs ONNX Runtime's C library: run `.ci/c-libraries $PYPRIVFACE_TEST_C_LIBRARIES`")
    need_header("nlohmann/json.hpp", "nlohmann-json3-dev")
    return folder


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
        need_header("sodium.h", "libsodium-dev")

    def install(*settings, toolchain=()):
        """libprivface in a new prefix, and the programs of clients/c, built against it as a user's are."""
        prefix = tmp_path_factory.mktemp("prefix")
        built = cmake("CMAKE_INSTALL_LIBDIR=lib", *settings, *toolchain)
        run("cmake", "--install", built, "--prefix", prefix)
        strict = "CMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
        programs = cmake(f"CMAKE_PREFIX_PATH={prefix}", strict, *toolchain, source=ROOT / "clients/c")
        return SimpleNamespace(
            prefix=prefix, library=prefix / "lib/libprivface.so", programs=programs, built=built
        )

    def client_of(*command):
        def seal(release, public, *photos, personal=None, challenge="", digest=None, crop=False):
            folder = tmp_path_factory.mktemp("c_client")
            public.save(folder / "key.pub")
            options = ["-c", challenge, "-k", folder / "mine"] if personal else ["-c", challenge, "-p"]
            options += ["-d", digest] * bool(digest) + ["-w", folder / "crop"] * crop
            if personal:
                personal.save(folder / "mine")
            frames = [folder / f"{number}.ppm" for number in range(len(photos))]
            for photo, path in zip(photos, frames, strict=True):
                Image.fromarray(decode(photo)).save(path)
            result = run(
                *command,
                *options,
                getattr(release, "path", release),
                folder / "key.pub",
                *frames,
                check=False,
            )
            log = result.stderr.decode()
            assert result.returncode in (0, 1, 2), log
            problems = re.findall(r"\.ppm: (\w+)$", log, re.MULTILINE)
            written = (folder / "crop").exists()
            return SimpleNamespace(
                sealed=result.stdout if result.returncode == 0 else None,
                problem=problems[-1] if problems and result.returncode else None,
                error=log.splitlines()[-1] if result.returncode else None,
                crop=np.fromfile(folder / "crop", np.uint8).reshape(112, 112, 3) if written else None,
            )

        return seal

    return SimpleNamespace(
        root=ROOT,
        need=need,
        need_sodium=need_sodium,
        c_libraries=c_libraries,
        for_arm=for_arm,
        run=run,
        cmake=cmake,
        install=install,
        client_of=client_of,
        case=case,
    )


@pytest.fixture(scope="session")
def full_library(native):
    """libprivface with the detector and the encoder, installed."""
    native.need_sodium()
    return native.install(
        "PRIVFACE_ONNXRUNTIME=ON", "PRIVFACE_CHECKS=ON", f"CMAKE_PREFIX_PATH={c_libraries('host')}"
    )


@pytest.fixture(scope="session")
def c_client(native, full_library):
    """c_client(release, public_key, *photos, personal=None, challenge="", digest=None, crop=False).

    Runs clients/c/seal_face on one photo, or on several as a video. The result has the `sealed` signature,
    locked if there is a `personal` key, or else the `problem` and the `error`; and the `crop`, if asked for.
    """
    return native.client_of(full_library.programs / "seal_face")
