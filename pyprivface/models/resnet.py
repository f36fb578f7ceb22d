"""ResNet-18 and ResNet-50 (He et al., 2016), named so that timm's ImageNet weights load."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn


class _Block(nn.Module):
    """Convolutions given as (channels, kernel, stride), beside a shortcut."""

    def __init__(self, inputs: int, convolutions: list[tuple[int, int, int]]) -> None:
        super().__init__()
        self.depth = len(convolutions)
        channels, shrink = inputs, 1
        for number, (outputs, kernel, stride) in enumerate(convolutions, 1):
            convolution = nn.Conv2d(channels, outputs, kernel, stride, kernel // 2, bias=False)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
            channels, shrink = outputs, shrink * stride
        self.downsample = nn.Sequential()
        if (channels, shrink) != (inputs, 1):
            self.downsample.append(nn.Conv2d(inputs, channels, 1, shrink, bias=False))
            self.downsample.append(nn.BatchNorm2d(channels))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = x
        for number in range(1, self.depth + 1):
            y = getattr(self, f"conv{number}")(y if number == 1 else y.relu_())
            y = getattr(self, f"bn{number}")(y)
        return torch.relu_(y + self.downsample(x))


class ResNet(nn.Module):
    """RGB 0-255 (N, 3, height, width) to pooled features (N, `dimension`)."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.dimension = 64
        for stage, count in enumerate({18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}[depth]):
            width, blocks = 64 << stage, nn.Sequential()
            for position in range(count):
                middle = (width, 3, 2 if stage and not position else 1)
                plain = [middle, (width, 3, 1)]
                bottleneck = [(width, 1, 1), middle, (4 * width, 1, 1)]
                convolutions = plain if depth == 18 else bottleneck
                blocks.append(_Block(self.dimension, convolutions))
                self.dimension = convolutions[-1][0]
            self.add_module(f"layer{stage + 1}", blocks)

    def stages(self, x: torch.Tensor, count: int = 4) -> list[torch.Tensor]:
        """The feature maps after each of the first stages."""
        mean, deviation = x.new_tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
        x = (x - mean[:, None, None]) / deviation[:, None, None]
        maps = [nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu_(), 3, 2, 1)]
        for stage in range(1, count + 1):
            maps.append(getattr(self, f"layer{stage}")(maps[-1]))
        return maps[1:]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.stages(x)[-1].mean((2, 3))


def pretrained(depth: int, weights: Path) -> ResNet:
    """The network with the weights of a safetensors file, less its ImageNet classifier."""
    model = ResNet(depth)
    model.load_state_dict({k: v for k, v in load_file(weights).items() if not k.startswith("fc.")})
    return model
