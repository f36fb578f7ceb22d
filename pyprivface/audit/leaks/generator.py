"""A small network that draws a face from a signature. Needs the `train` extra."""

import math

import numpy as np
import torch
from torch import nn

from pyprivface.audit.attackers.evidence import Features
from pyprivface.audit.leaks.channel import Crops
from pyprivface.audit.leaks.quality import as_pixels
from pyprivface.progress import track

_STEPS, _BATCH, _WIDTH = 600, 32, 24
_TRIALS = 12  # times that held-out people judge the network
_INPUT_NOISE = 0.7  # in the signatures' own deviations: there are few examples for so many weights


def _network(dimension: int) -> nn.Module:
    last = nn.Conv2d(_WIDTH, 3 * 16, 3, padding=1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)  # start as the mean face
    doublings = [(nn.ConvTranspose2d(_WIDTH, _WIDTH, 4, 2, 1), nn.GELU()) for _ in range(2)]
    return nn.Sequential(
        nn.Linear(dimension, _WIDTH * 7 * 7),
        nn.Unflatten(1, (_WIDTH, 7, 7)),
        *(layer for pair in doublings for layer in pair),
        last,
        nn.PixelShuffle(4),
    )


def draw_from_signatures(known: Features, crops: Crops, signatures: Features) -> Crops:
    """Learn from the `known` signatures and their `crops` (ordered by person), and draw the others."""
    centre = known.mean(0)
    inputs, asked = (
        torch.tensor((x - centre) / ((known - centre).std() + 1e-9)) for x in (known, signatures)
    )
    mean_face = crops.mean(0, dtype=np.float32)
    targets = torch.tensor((crops - mean_face) / 64).permute(0, 3, 1, 2)
    held = math.ceil(len(crops) / 10)

    network = _network(inputs.shape[1])
    optimizer = torch.optim.AdamW(network.parameters(), 2e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    drawings = []
    for _ in track(range(_TRIALS), "Training a decoder"):
        for _ in range(math.ceil(_STEPS / _TRIALS)):
            batch = torch.randint(len(inputs) - held, (_BATCH,))
            noised = inputs[batch] + _INPUT_NOISE * torch.randn(_BATCH, inputs.shape[1])
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.mse_loss(network(noised), targets[batch]))
            optimizer.step()
            schedule.step()
        with torch.no_grad():
            error = nn.functional.mse_loss(network(inputs[-held:]), targets[-held:])
            drawings.append((float(error), network(asked)))
    _, best = min(drawings, key=lambda drawing: drawing[0])
    return as_pixels(mean_face + 64 * best.permute(0, 2, 3, 1).numpy())
