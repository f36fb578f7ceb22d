"""The three encoders of the protocol, trained once and cached. Needs the `train` extra."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray

from pyprivface.audit.attackers.finetune import Images, embed, fine_tune
from pyprivface.audit.split import Indices, Split, by_label
from pyprivface.files import write_atomic
from pyprivface.models.resnet import pretrained
from pyprivface.sealing.home import Keyring

Tensors = dict[str, torch.Tensor]

FEW_PHOTOS = 2
TRAINING_RATE = 1e-3
ATTACK_RATE = 3e-4


def masked(images: Images, share: float) -> Images:
    """The images with that share of their rows, from the top, set to black."""
    result = images.copy()
    result[:, : round(share * images.shape[1])] = 0
    return result


def few_photos(split: Split) -> Indices:
    """The first exposure photos of each person."""
    runs = by_label(split.labels[split.exposure])
    return split.exposure[np.concatenate([run[:FEW_PHOTOS] for run in runs])]


@dataclass(frozen=True)
class LadderEncoder:
    """An ImageNet ResNet, trained further on `photos` unless there are none."""

    depth: int
    weights: Path
    images: Images
    mask: float
    cache: Path
    labels: Indices
    photos: Indices
    epochs: int = 0
    seed: int = 0

    @cached_property
    def _recipe(self) -> bytes:
        digest = hashlib.sha256(repr((self.depth, self.mask, self.epochs, self.seed)).encode())
        for part in (self.weights.read_bytes(), self.images, self.labels, self.photos):
            digest.update(memoryview(part))
        return digest.digest()

    def _cached(self, step: str, compute: Callable[[], Tensors]) -> Tensors:
        cipher = Keyring(None, b"cache")
        path = self.cache / f"{hashlib.sha256(self._recipe + step.encode()).hexdigest()[:24]}.{cipher.tag}.st"
        if not path.exists():
            tensors = {name: tensor.contiguous() for name, tensor in compute().items()}
            write_atomic(path, cipher.encrypt(safetensors.torch.save(tensors)))
        return safetensors.torch.load(cipher.decrypt(path.read_bytes()))

    def model(self) -> torch.nn.Module:
        """A fresh copy of the encoder as released."""
        backbone = pretrained(self.depth, self.weights)
        backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        if not len(self.photos):
            return backbone
        model = torch.nn.Sequential(backbone, torch.nn.BatchNorm1d(backbone.dimension))

        def train() -> Tensors:
            self._fit(model, self.photos, self.epochs, TRAINING_RATE)
            return model.state_dict()

        model.load_state_dict(self._cached("weights", train))
        return model

    def _fit(self, model: torch.nn.Module, photos: Indices, epochs: int, rate: float) -> NDArray[np.float32]:
        images = masked(self.images[photos], self.mask)
        return fine_tune(model, images, self.labels[photos], epochs=epochs, rate=rate, seed=self.seed)

    def features(self, mask: float) -> NDArray[np.float32]:
        """Unit features of every image, under that mask."""

        def compute() -> Tensors:
            return {"features": torch.from_numpy(embed(self.model(), masked(self.images, mask)))}

        return self._cached(f"features {mask}", compute)["features"].numpy()

    def tuned(self, split: Split, epochs: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Fine-tune on the gallery, as A4 does: every image's features, and the classifier."""

        def compute() -> Tensors:
            model = self.model()
            head = self._fit(model, split.gallery, epochs, ATTACK_RATE)
            features = embed(model, masked(self.images, self.mask))
            return {"features": torch.from_numpy(features), "head": torch.from_numpy(head)}

        tensors = self._cached(f"tuned {epochs} {split.gallery.tolist()}", compute)
        return tensors["features"].numpy(), tensors["head"].numpy()


def ladder_encoders(
    images: Images,
    split: Split,
    *,
    weights: dict[int, Path],
    mask: float,
    epochs: int,
    seed: int,
    cache: Path,
) -> list[LadderEncoder]:
    """What R1, R2 and R3 add: trained on a few photos a person, on all exposure, on ImageNet."""
    cache.mkdir(parents=True, exist_ok=True)
    shared = (images, mask, cache, split.labels)
    return [
        LadderEncoder(18, weights[18], *shared, few_photos(split), epochs, seed),
        LadderEncoder(18, weights[18], *shared, split.exposure, epochs, seed),
        LadderEncoder(50, weights[50], *shared, split.exposure[:0]),
    ]
