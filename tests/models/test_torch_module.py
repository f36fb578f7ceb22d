import io

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from pyprivface import samples
from pyprivface.errors import UnsupportedOperatorError
from pyprivface.models.backbone import load_backbone
from pyprivface.models.builder import Graph
from pyprivface.models.images import Pixels
from pyprivface.models.runtime import open_session
from pyprivface.train import OnnxModule
from pyprivface.train.networks import build_network

CROPS = np.random.default_rng(0).uniform(0, 255, (3, 3, 112, 112)).astype(np.float32)


def assert_matches_onnxruntime(model, module=None):
    expected = open_session(model).run(None, {"crop": CROPS})[0]
    crops = torch.tensor(CROPS, requires_grad=True)
    found = (module or OnnxModule(model))(crops)
    np.testing.assert_allclose(found.detach(), expected, atol=1e-4 * abs(expected).max())
    found.square().sum().backward()
    assert crops.grad.isfinite().all() and crops.grad.any()


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 16, 16, 16)
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True)

    def forward(self, x):
        return functional.normalize(self.layer(self.patches(x).flatten(2).transpose(1, 2)).mean(1))


class Shuffled(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 8, 3, 2), nn.InstanceNorm2d(4, affine=True)

    def forward(self, x):
        left, right = self.conv(functional.interpolate(x, size=48, mode="bilinear")).chunk(2, 1)
        gate = functional.hardsigmoid(left.mean((2, 3), keepdim=True))
        x = torch.cat([functional.hardswish(left) * gate, functional.relu6(self.norm(right))], 1)
        return functional.avg_pool2d(functional.leaky_relu(x), 3, 2, 1).view(x.size(0), -1)


def small(name):
    return build_network(name, channels=3, side=112, width=4, dimension=8, private=False)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("make", [lambda: small("ir18"), lambda: small("mobile"), Transformer, Shuffled])
def test_an_exported_network_gives_what_onnxruntime_gives(make, tmp_path):
    torch.manual_seed(0)
    torch.onnx.export(
        make().eval(),
        (torch.zeros(2, 3, 112, 112),),
        file := io.BytesIO(),
        input_names=["x"],
        dynamic_axes={"x": {0: "n"}},
        opset_version=14,
        dynamo=False,
    )
    (tmp_path / "model.onnx").write_bytes(file.getvalue())
    assert_matches_onnxruntime(load_backbone(tmp_path / "model.onnx", Pixels(bgr=True, mean=127.5, std=128)))


@pytest.mark.parametrize(
    "node",
    [
        lambda g, x: g.Conv(x, CROPS[:2, :, :4, :4], strides=[3, 3], auto_pad="SAME_UPPER"),
        lambda g, x: g.Conv(x, CROPS[:2, :, :2, :2], auto_pad="SAME_LOWER"),
        lambda g, x: g.ConvTranspose(x, CROPS[:, :2, :3, :3], strides=[2, 2], pads=[1, 0, 0, 1]),
        lambda g, x: g.MaxPool(g.Neg(x), kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 1, 1]),
        lambda g, x: g.AveragePool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]),
        lambda g, x: g.Slice(x, [-1, 3], [-200, 50], [3, 2], [-2, 3]),
        lambda g, x: g.Pad(x, [0, 0, 1, 2, 0, 0, 3, 4], mode="edge"),
        lambda g, x: g.Resize(x, "", [1.0, 1.0, 2.0, 0.5]),
        lambda g, x: g.DepthToSpace(g.Tile(x, [1, 4, 1, 1]), blocksize=2),
        lambda g, x: g.DepthToSpace(g.SpaceToDepth(x, blocksize=2), blocksize=2, mode="CRD"),
        lambda g, x: g.LRN(x, size=3),
    ],
)
def test_an_operator_gives_what_onnxruntime_gives(node):
    graph = Graph()
    x = node(graph, graph.input("crop", np.float32, (3, 112, 112)))
    assert_matches_onnxruntime(graph.model(graph.Flatten(x), "embedding", ("size",)))


def test_changed_weights_go_back_into_the_graph():
    module = OnnxModule(model := load_backbone(samples.backbone()))
    with torch.no_grad():
        for weight in module.parameters():
            weight *= 1 + 0.1 * torch.rand_like(weight)
    tuned = module.to_onnx()
    assert_matches_onnxruntime(tuned, module)
    assert sum(weight.numel() for weight in module.parameters()) > 5_000_000
    assert onnx.checker.check_model(tuned) is None and tuned != model


def test_an_operator_without_a_gradient_is_named():
    graph = Graph()
    model = graph.model(graph.Hardmax(graph.input("crop", np.float32, (4,))), "embedding", (4,))
    with pytest.raises(UnsupportedOperatorError, match="Hardmax"):
        OnnxModule(model)
