"""Recognition networks that read protected channels, for training from scratch."""

from collections.abc import Callable

from torch import Tensor, nn

Norm = Callable[[int], nn.Module]


class Residual(nn.Module):
    def __init__(self, *body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


def _conv(norm: Norm, inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(conv, norm(outputs))


def _improved_residual(norm: Norm, inputs: int, outputs: int, stride: int) -> nn.Module:
    """The IR unit of ArcFace (Deng et al., 2019)."""
    same = stride == 1 and inputs == outputs
    return Residual(
        norm(inputs),
        _conv(norm, inputs, outputs, 3),
        nn.PReLU(outputs),
        _conv(norm, outputs, outputs, 3, stride),
        shortcut=None if same else _conv(norm, inputs, outputs, 1, stride),
    )


def _inverted_residual(norm: Norm, inputs: int, outputs: int, stride: int) -> nn.Module:
    """The bottleneck of MobileFaceNet (Chen et al., 2018)."""
    hidden = 2 * outputs
    body = (
        _conv(norm, inputs, hidden, 1),
        nn.PReLU(hidden),
        _conv(norm, hidden, hidden, 3, stride, groups=hidden),
        nn.PReLU(hidden),
        _conv(norm, hidden, outputs, 1),
    )
    return Residual(*body) if stride == 1 and inputs == outputs else nn.Sequential(*body)


# The block, and for each of four stages the number of blocks and the multiple of the width.
NETWORKS = {
    "ir18": (_improved_residual, (2, 2, 2, 2), (1, 2, 4, 8)),
    "ir50": (_improved_residual, (3, 4, 14, 3), (1, 2, 4, 8)),
    "mobile": (_inverted_residual, (1, 5, 7, 3), (1, 1, 2, 2)),
}


def build_network(
    name: str, *, channels: int, side: int, width: int, dimension: int, private: bool
) -> nn.Sequential:
    """(N,channels,side,side) to (N,dimension). `side` is 112 or 14; both end at 7x7.

    BatchNorm lets one sample affect another's gradient, so `private` takes GroupNorm instead.
    """
    norm: Norm = (lambda count: nn.GroupNorm(1, count)) if private else nn.BatchNorm2d
    block, depths, multiples = NETWORKS[name]
    strides = (2, 2, 2, 2) if side == 112 else (1, 1, 1, 2)
    layers, inputs = [_conv(norm, channels, width, 3), nn.PReLU(width)], width
    for depth, multiple, stride in zip(depths, multiples, strides, strict=True):
        for index in range(depth):
            layers.append(block(norm, inputs, multiple * width, 1 if index else stride))
            inputs = multiple * width
    if name == "mobile":
        wide = 8 * width
        layers += [_conv(norm, inputs, wide, 1), nn.PReLU(wide), nn.Conv2d(wide, wide, 7, groups=wide)]
        layers += [norm(wide), nn.Flatten(), nn.Linear(wide, dimension)]
    else:
        layers += [norm(inputs), nn.Dropout(0.4), nn.Flatten(), nn.Linear(49 * inputs, dimension)]
    return nn.Sequential(*layers, nn.LayerNorm(dimension) if private else nn.BatchNorm1d(dimension))
