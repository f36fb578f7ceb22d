import json

import numpy as np
import pytest
import safetensors.torch
import torch
from PIL import Image
from typer.testing import CliRunner

from pyprivface.audit import AuditError
from pyprivface.audit.nfleak import dataset, encoders, protocol
from pyprivface.audit.nfleak.dataset import load_dataset
from pyprivface.cli import app
from pyprivface.models.resnet import ResNet


def write(folder, names, rng):
    """Each person, the number before the first underscore, wears a colour of their own."""
    folder.mkdir(parents=True)
    for name in names:
        colour = np.random.default_rng(abs(int(name.split("_")[0]))).integers(30, 220, 3)
        Image.fromarray((colour + rng.integers(-30, 30, (32, 16, 3))).astype(np.uint8)).save(folder / name)


def test_market_names_give_people_and_tracks(tmp_path):
    sightings = ["c1s1_000100_01", "c1s1_000125_01", "c1s1_000900_01", "c2s1_000900_02"]
    names = [
        f"{person}_{sighting}.jpg" for person in ("-1", "0000", "0002", "0007") for sighting in sightings
    ]
    write(tmp_path / "bounding_box_train", [*names, "0009_c1s1_000001_01.jpg"], np.random.default_rng(0))
    (tmp_path / "bounding_box_train" / "Thumbs.db").touch()
    data = load_dataset(tmp_path)
    assert data.images.shape == (8, 128, 64, 3)
    assert data.labels.tolist() == [0] * 4 + [1] * 4
    assert data.tracks.tolist() == [0, 0, 1, 2, 3, 3, 4, 5]


@pytest.mark.parametrize("flat", [True, False])
def test_cuhk03_names_and_identity_folders_load(tmp_path, crowd, flat):
    if flat:
        write(
            tmp_path / "set",
            [f"{p:04}_c1_{n}.png" for p in (1, 2) for n in range(4)],
            np.random.default_rng(0),
        )
    else:
        crowd("set", people=2, photos=4)
    data = load_dataset(tmp_path / "set")
    assert (data.labels.tolist(), data.tracks.tolist()) == ([0] * 4 + [1] * 4, list(range(8)))


def test_too_few_photos_are_refused(crowd):
    with pytest.raises(AuditError, match="four photos"):
        load_dataset(crowd(people=3, photos=3)[0])


def test_the_mask_blacks_out_the_top_fifth():
    rows = encoders.masked(np.ones((1, 128, 64, 3), np.uint8), 0.2).max((0, 2, 3))
    assert rows.tolist() == [0] * 26 + [1] * 102


@pytest.mark.parametrize(("depth", "published", "width"), [(18, 11_689_512, 512), (50, 25_557_032, 2048)])
def test_resnets_have_their_published_sizes(depth, published, width):
    with torch.device("meta"):
        assert sum(p.numel() for p in ResNet(depth).parameters()) == published - 1000 * (width + 1)


class TinyNetwork(torch.nn.Sequential):
    dimension = 8

    def __init__(self, depth, weights):
        super().__init__(torch.nn.Conv2d(3, 8, 4, 4), torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
        self[0].load_state_dict(safetensors.torch.load_file(weights))


def test_the_whole_protocol_runs_as_one_command_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "pretrained", TinyNetwork)
    monkeypatch.setattr(dataset, "HEIGHT", 32)
    torch.manual_seed(0)
    safetensors.torch.save_file(torch.nn.Conv2d(3, 8, 4).state_dict(), tmp_path / "weights")
    write(
        tmp_path / "set",
        [f"{p}_c1_{n}.png" for p in range(1, 9) for n in range(10)],
        np.random.default_rng(0),
    )
    command = [
        "audit",
        "nfleak",
        f"{tmp_path}/set",
        "--out",
        f"{tmp_path}/out",
        "--seeds",
        "1",
        "--epochs",
        "2",
    ]
    command += ["--resnet18", f"{tmp_path}/weights", "--resnet50", f"{tmp_path}/weights"]
    first = CliRunner().invoke(app, command, catch_exceptions=False)
    assert "| R4 | A2 |" in first.stdout and "| 0.691 |" in first.stdout
    assert "one seed" in first.stdout and "±" not in first.stdout
    results = json.loads((tmp_path / "out/nfleak.json").read_text())
    assert all(result["pressures"][1]["p_guess"] > 0.5 for result in results["ladders"][0]["R4"].values())
    assert len(results["diagnostics"]["mask"]) == len(protocol.MASKS)
    assert len(results["diagnostics"]["overlap"]["alone"]) == 3 and "| A3, R2 |" in first.stdout
    # At the lowest temperature a posterior is all but one-hot, and the norm of such a one is 1.
    assert results["diagnostics"]["temperature"]["0.025"]["A3"][1]["phi"] == pytest.approx(1, abs=0.1)

    cached = [path.read_bytes() for path in tmp_path.rglob("*.st")]
    assert cached and not any(b'"dtype"' in data for data in cached)  # as a plain safetensors file has
    monkeypatch.setattr(encoders, "fine_tune", None)  # the cache must serve
    assert CliRunner().invoke(app, command, catch_exceptions=False).stdout == first.stdout
