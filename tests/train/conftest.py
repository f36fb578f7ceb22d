import numpy as np
import onnx
import pytest
import torch
from PIL import Image

from pyprivface.models.builder import Graph
from pyprivface.train import Recipe

torch.set_num_threads(1)


def write_people(folder, names, photos, seed):
    """Aligned crops in which a person is a smooth pattern, and each photo adds a weaker one of its own."""
    generator = np.random.default_rng(seed)
    for name in names:
        (folder / name).mkdir(parents=True)
        person = generator.normal(128, 40, (14, 14, 3))
        for photo in range(photos):
            pattern = (person + generator.normal(0, 15, person.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pattern).resize((112, 112), Image.BICUBIC).save(folder / name / f"{photo}.bmp")


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with `private` and `public` people, and a tiny `backbone.onnx`."""
    root = tmp_path_factory.mktemp("data")
    write_people(root / "private", [f"person{i}" for i in range(20)], 4, seed=0)
    write_people(root / "public", [f"star{i}" for i in range(8)], 3, seed=1)
    generator, graph = np.random.default_rng(0), Graph()
    x = graph.Div(graph.Sub(graph.input("x", np.float32, (3, 112, 112)), 128.0), 128.0)
    x = graph.Relu(graph.Conv(x, generator.normal(0, 0.1, (8, 3, 8, 8)), strides=[8, 8]))
    x = graph.BatchNormalization(x, np.ones(8), np.zeros(8), np.full(8, 0.2), np.ones(8))
    x = graph.Flatten(graph.Conv(x, generator.normal(0, 0.1, (2, 8, 2, 2)), strides=[2, 2]))
    onnx.save(graph.model(x, "y", (98,)), root / "backbone.onnx")
    return root


COMMON = """
[data]
train = ["private"]
aligned = true
augment = "flip"
validation_people = 4
cache = "cache"
[budget]
epsilon_mean = 8
keep = 200
[optimizer]
batch = 8
steps = 6
"""
METHODS = {
    "adapt": '[adapt]\nbackbone = "backbone.onnx"\nwidth = 4\nrank = 8\n'
    "statistics_crops = 128\nimportance_crops = 16",
    "scratch": '[scratch]\nnetwork = "ir18"\nwidth = 4\ndimension = 16\nscale = 16\nmargin = 0.2',
}


@pytest.fixture(scope="session")
def recipe(data):
    """recipe("adapt", "optimizer.steps=3") loads data/adapt.toml with that change."""
    for method, table in METHODS.items():
        (data / f"{method}.toml").write_text(COMMON + table)
    return lambda method, *changes: Recipe.load(data / f"{method}.toml", changes=changes)
