import sys
from importlib import metadata

import numpy as np
import pytest
from PIL import Image

from pyprivface import Profile, Release, kernels
from pyprivface.bench import Sweep, peers, time_kernel, time_stages, torch_peers

QUICK = "--seconds", "0", "--batches", "2", "--threads", "1"


def test_the_version_is_the_packages(cli):
    assert cli("--version").out == f"pyprivface {metadata.version('pyprivface')}\n"


def test_each_target_stands_beside_the_peers_and_the_floor(cli, target):
    rows = cli("bench", *QUICK, "--layouts", "compact", "--devices", "cpu", "--json").json["kernel"]
    ours = [f"ours {name}" for name, runs in kernels.built_targets().items() if runs]
    assert [row["name"] for row in rows] == [*reversed(ours), "JPEG", "SciPy + NumPy", "floor"]
    assert all(0 < row["p50_us"] <= row["p99_us"] for row in rows[:-1])
    assert rows[-1]["times_ours"] == pytest.approx(rows[-1]["p50_us"] / rows[0]["p50_us"])
    assert kernels.active_target() == target


def test_peers_that_are_not_installed_are_left_out(monkeypatch):
    for name in ("torch", "scipy"):
        monkeypatch.setitem(sys.modules, name, None)
    sweep = Sweep(targets=[kernels.active_target()], devices=["cpu"], batches=[1], threads=[1], seconds=0)
    names = [row.name.split()[0] for row in time_kernel(sweep)]
    assert names == ["ours", "JPEG", "floor", "ours", "floor"]


def test_the_peers_compute_the_kernels_transform(crops):
    compact = Profile.calibrate(crops[:2], epsilon_mean=1e9)
    expected = kernels.block_dct(crops[:1]).reshape(1, -1)[:, compact.kept]
    np.testing.assert_allclose(peers.scipy_numpy(compact, 1)(crops[:1]), expected, atol=0.01)
    paper = Profile.calibrate(crops[:2], layout="dctdp", epsilon_mean=1e9)
    found = torch_peers.eager(paper, "cpu")(crops[:1])
    np.testing.assert_allclose(found, kernels.block_dct(crops[:1], layout="dctdp"), atol=0.01)


def test_a_release_is_timed_from_photo_to_match_without_any_data(cli, release, tmp_path):
    result = cli("bench", *QUICK, "--no-peers", "--release", release.path, "--plot", tmp_path / "times.png")
    assert result.code == 0 and "dctdp" not in result.out
    for stage in ("decode", "detect and align", "protect", "encode", "identify", "photo to match"):
        assert f"\n{stage} " in result.out
    assert Image.open(tmp_path / "times.png").width > 1000


def test_a_client_only_release_has_the_clients_stages(release, face_folder, tmp_path):
    files = {name: release.read(name) for name in ("capture.profile", "detector.onnx")}
    rows = time_stages(Release.write(tmp_path, files, {}), (face_folder / "s1/1.png").read_bytes(), seconds=0)
    assert rows[-1].stage == "photo to packet"


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--layouts", "wide", "no layout"),
        ("--targets", "mmx", "does not run here"),
        ("--devices", "tpu", "no device"),
        ("--batches", "0", "holds no face"),
        ("--batches", "few", "whole numbers"),
        ("--batches", "9" * 12, "memory"),
        ("--threads", "0", "from 1 to 1024"),
        ("--seconds", "nan", "seconds is nan"),
        ("--plot", "times.doc", "no picture format"),
        ("--photo", "me.jpg", "--release"),
        ("--crops", __file__, "not an array"),
    ],
)
def test_a_bad_option_is_named_before_any_row(cli, option, value, cause):
    result = cli("bench", *QUICK, option, value)
    assert (result.code, result.out) == (2, "") and cause in result.err
