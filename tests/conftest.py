import json
import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from pyprivface import Profile, Release, Signature, kernels, progress, samples
from pyprivface.thresholds import Thresholds

DIMENSION = 128  # of the release without models

pytest_plugins = ["native_programs"]  # in tests/native; the browser's tests use them too

# For the workers of `pytest -n`, which fill the cores by themselves.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def new_home(tmp_path_factory):
    """The default ledger and its key must not touch the user's own, or another test's."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_DATA_HOME", "XDG_CONFIG_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        for name in ("RELEASE", "GALLERY", "KEY", "LEDGER"):
            patch.delenv(f"PYPRIVFACE_{name}", raising=False)
        yield


home_of_fixtures = pytest.fixture(new_home, scope="session", autouse=True, name="home_of_fixtures")
home_of_test = pytest.fixture(new_home, autouse=True, name="home_of_test")


@pytest.fixture(scope="session")
def crops():
    """16 colourful, textured crops that reach both 0 and 255."""
    rng = np.random.default_rng(0)
    smooth = rng.normal(size=(16, 112, 112, 3)).cumsum(1).cumsum(2)
    return np.clip(128 + 1.5 * smooth + rng.normal(0, 8, smooth.shape), 0, 255).astype(np.uint8)


@pytest.fixture(scope="session", params=["compact", "dctdp"])
def calibrated(request, crops):
    """A profile of each layout with unequal spans, some of them 0."""
    even = Profile.calibrate(crops[:8], layout=request.param, epsilon_mean=4)
    span = np.random.default_rng(1).choice([0, 1, 2, 7, 40, 224], even.shape) * (even.span > 0)
    fields = {"layout": even.layout, "kept": even.kept, "low": even.low, "high": even.high}
    return Profile(**fields, span=span, epsilon_total=0.4 * span.sum())


@pytest.fixture(params=[name for name, runs in kernels.built_targets().items() if runs])
def target(request):
    before = kernels.active_target()
    kernels.force_target(request.param)
    yield request.param
    kernels.force_target(before)


@pytest.fixture(scope="session")
def all_faces(tmp_path_factory):
    return samples.write_faces(tmp_path_factory.mktemp("orl"))


@pytest.fixture(scope="session")
def face_folder(all_faces, tmp_path_factory):
    """People s1 to s12, with photos 1 to 6."""
    folder = tmp_path_factory.mktemp("faces")
    for person in range(1, 13):
        shutil.copytree(
            all_faces / f"s{person}",
            folder / f"s{person}",
            ignore=shutil.ignore_patterns("[789].png", "10.png"),
        )
    return folder


@pytest.fixture(scope="session")
def people(face_folder):
    from pyprivface.capture import Detector
    from pyprivface.people import load_people

    return load_people(face_folder, Detector(samples.detector()))


@pytest.fixture(scope="session")
def release(face_folder, tmp_path_factory):
    from pyprivface.export import export_release

    out = tmp_path_factory.mktemp("exported") / "release"
    return export_release(
        out, faces=face_folder, backbone=samples.backbone(), detector=samples.detector()
    ).release


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


@pytest.fixture(scope="session")
def make_release(tmp_path_factory):
    """Gives a release without models."""
    rng = np.random.default_rng(0)
    thresholds = Thresholds.fit(unit(rng.normal(size=(400, DIMENSION))), np.arange(400) // 2).to_bytes()

    def make(encoder=b"", **facts):
        files = {"capture.profile": b"", "detector.onnx": b"", "encoder.onnx": encoder}
        folder = tmp_path_factory.mktemp("release")
        return Release.write(
            folder, files | {"thresholds.json": thresholds}, {"dimension": DIMENSION} | facts
        )

    return make


@pytest.fixture(scope="session")
def bare_release(make_release):
    return make_release()


@pytest.fixture
def faces(bare_release):
    """faces(n): signatures of n new people. faces(like=s): another signature of the same person."""
    rng = np.random.default_rng(1)

    def make(count=None, like=None):
        vectors = unit(rng.normal(size=(count or 1, DIMENSION)))
        vectors = vectors if like is None else unit(like.vector + 0.3 * vectors)
        signatures = [Signature(vector, bare_release.fingerprint) for vector in vectors]
        return signatures if count else signatures[0]

    return make


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process. An unexpected exception fails the test."""
    from pyprivface.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pyprivface", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        progress.show(False)
        out, err = capsys.readouterr()
        data = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err, json=data)

    return run
