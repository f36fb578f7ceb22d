import numpy as np
import pytest
from PIL import Image

from pyprivface import Key, samples
from pyprivface.capture import Detector
from pyprivface.people import load_people


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture(scope="session")
def orl(tmp_path_factory):
    """The sample faces: their folder, and their crops."""
    folder = samples.write_faces(tmp_path_factory.mktemp("orl") / "faces")
    return folder, load_people(folder, Detector(samples.detector()))


@pytest.fixture
def crowd(tmp_path):
    """Makes a folder of tiny pictures of noise, and returns it with each picture's person."""

    def make(name="crowd", people=20, photos=10, seed=0):
        rng = np.random.default_rng(seed)
        labels = np.repeat(np.arange(people), photos)
        for number, person in enumerate(labels):
            path = tmp_path / name / f"Secret Name {person:03}" / f"{number:04}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).save(path)
        return tmp_path / name, labels

    return make


@pytest.fixture(scope="session")
def features_of():
    """A point for each person, plus noise for each photo. `signal` 0 tells nothing, and 2 everything."""

    def make(labels, signal, seed=0, dimension=32):
        rng = np.random.default_rng(seed)
        centres = rng.standard_normal((labels.max() + 1, dimension))
        return (signal * centres[labels] + rng.standard_normal((len(labels), dimension))).astype(np.float32)

    return make


@pytest.fixture
def ledger(tmp_path):
    return {"ledger": tmp_path / "team.ledger", "key": Key.generate()}
