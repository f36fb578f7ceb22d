"""Train an image encoder to tell people apart. Needs the `train` extra."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from pyprivface.audit.split import Indices
from pyprivface.batches import batch_count
from pyprivface.progress import track

Images = NDArray[np.uint8]  # (N, height, width, 3) RGB

BATCH = 64
COSINE_SCALE = 20.0


def _autocast() -> torch.autocast:
    # Without hardware support bfloat16 is emulated, and far slower than float32.
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def _planes(images: Images) -> torch.Tensor:
    """Float (N, 3, height, width), 0-255, still channels-last in memory."""
    return torch.tensor(images).permute(0, 3, 1, 2).float()


def _jitter(images: Images, rng: np.random.Generator) -> Images:
    """Each image mirrored at random and shifted by up to a sixteenth of its width."""
    _, height, width, _ = images.shape
    reach = width // 16
    padded = np.pad(images, ((0, 0), (reach, reach), (reach, reach), (0, 0)), mode="edge")
    shifts = rng.integers(0, 2 * reach + 1, (len(images), 2))
    steps = rng.choice([-1, 1], len(images))
    return np.stack(
        [
            image[y : y + height, x : x + width][:, ::step]
            for image, (y, x), step in zip(padded, shifts, steps, strict=True)
        ]
    )


def embed(model: torch.nn.Module, images: Images) -> NDArray[np.float32]:
    """Unit features of `images`."""
    model.eval()
    with torch.no_grad(), _autocast():
        parts = [
            model(_planes(images[start : start + BATCH])).float().flatten(1)
            for start in track(range(0, len(images), BATCH), "Embedding")
        ]
    return functional.normalize(torch.cat(parts)).numpy()


def fine_tune(
    model: torch.nn.Module, images: Images, labels: Indices, *, epochs: int, rate: float, seed: int
) -> NDArray[np.float32]:
    """Train `model` in place under a cosine classifier, and return that: (people, d), unit rows.

    The classifier starts at each person's mean feature, which saves the epochs that a random one
    would spend disturbing the pretrained weights.
    """
    rng = np.random.default_rng(seed)
    targets = torch.from_numpy(labels)
    features = torch.from_numpy(embed(model, images))
    sums = torch.zeros(int(labels.max()) + 1, features.shape[1])
    head = torch.nn.Parameter(functional.normalize(sums.index_add(0, targets, features)))
    batches = [
        batch
        for _ in range(epochs)
        for batch in np.array_split(rng.permutation(len(images)), batch_count(len(images), BATCH))
    ]
    optimizer = torch.optim.AdamW([*model.parameters(), head], weight_decay=0.05, fused=True)
    model.train()
    for step, batch in enumerate(track(batches, "Training")):
        done = (step + 0.5) / len(batches)
        optimizer.param_groups[0]["lr"] = rate * min(done / 0.1, (1 - done) / 0.9)
        with _autocast():
            output = model(_planes(_jitter(images[batch], rng)))
        cosines = functional.normalize(output.float().flatten(1)) @ functional.normalize(head).T
        loss = functional.cross_entropy(
            COSINE_SCALE * cosines, targets[torch.from_numpy(batch)], label_smoothing=0.1
        )
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
    return functional.normalize(head.detach()).numpy()
