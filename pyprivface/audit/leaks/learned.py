"""A small network that improves on the other decoders. Needs the `train` extra."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from pyprivface.audit.attackers.evidence import Features
from pyprivface.audit.leaks.channel import Channel, Crops, Decoder
from pyprivface.audit.leaks.linear import LinearDecoder, rebuild_from_signatures
from pyprivface.audit.leaks.quality import as_pixels
from pyprivface.batches import spread_evenly
from pyprivface.progress import track

_STEPS, _BATCH, _WIDTH = 400, 8, 32
_MAX_EXAMPLES = 128  # from each half
_FOLDS = 4


def _planes(crops: Crops) -> torch.Tensor:
    return torch.tensor(crops).permute(0, 3, 1, 2) / 64 - 2


def learn_decoder(channel: Channel, known: Crops, linear: Decoder, stem: Decoder | None) -> Decoder:
    """Learn what to add to the linear decoder's picture, given that picture and the stem's."""

    def views(first: Decoder, crops: Crops, captures: int) -> torch.Tensor:
        return torch.cat([_planes(decoder(crops, captures)) for decoder in (first, stem) if decoder], 1)

    # A linear decoder remembers its own examples, so each half is rebuilt by the other half's.
    halves = np.array_split(known, 2)
    examples = [spread_evenly(half, at_most=_MAX_EXAMPLES) for half in halves]
    teachers = [LinearDecoder(channel, half).rebuild for half in reversed(halves)]
    inputs = torch.cat([views(teacher, crops, 1) for teacher, crops in zip(teachers, examples, strict=True)])
    improve = _learn_correction(inputs, np.concatenate(examples))
    return lambda crops, captures: improve(views(linear, crops, captures))


def draw_from_signatures(known: Features, crops: Crops, signatures: Features) -> Crops:
    """Learn what to add to the pictures of `rebuild_from_signatures`, whose arguments these are."""
    drafts = []
    for fold in np.array_split(np.arange(len(crops)), _FOLDS):  # each drawn by a decoder that never saw it
        drafts.append(
            rebuild_from_signatures(np.delete(known, fold, 0), np.delete(crops, fold, 0), known[fold])
        )
    improve = _learn_correction(_planes(np.concatenate(drafts)), crops)
    return improve(_planes(rebuild_from_signatures(known, crops, signatures)))


def _learn_correction(inputs: torch.Tensor, crops: Crops) -> Callable[[torch.Tensor], Crops]:
    """From the planes of one picture or more of each crop, to the first picture improved."""
    errors = _planes(crops) - inputs[:, :3]
    last = nn.Conv2d(_WIDTH, 3 * 16, 3, padding=1)
    middle = [(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=reach, dilation=reach), nn.GELU()) for reach in (1, 2, 4)]
    first = nn.Conv2d(inputs.shape[1], _WIDTH, 8, 4, 2)
    network = nn.Sequential(
        first, nn.GELU(), *(layer for pair in middle for layer in pair), last, nn.PixelShuffle(4)
    )
    for parameter in last.parameters():
        nn.init.zeros_(parameter)  # start as the linear decoder
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _STEPS)
    for step in track(range(_STEPS), "Training a decoder"):
        batch, axes = torch.randint(len(inputs), (_BATCH,)), [3] * (step % 2)
        loss = nn.functional.l1_loss(network(inputs[batch].flip(axes)), errors[batch].flip(axes))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    def improve(x: torch.Tensor) -> Crops:
        with torch.no_grad():
            return as_pixels(((x[:, :3] + network(x) + 2) * 64).permute(0, 2, 3, 1).numpy())

    return improve
