"""What both ways to an encoder share: the noise layer, its regularisers and the validation."""

from abc import ABC, abstractmethod

import numpy as np
import onnx
import torch
from sklearn.metrics import roc_curve
from torch import Tensor, nn
from torch.nn import functional

from pyprivface.profile import Profile
from pyprivface.train.augment import augment
from pyprivface.train.faces import Faces
from pyprivface.train.noise import NoiseLayer
from pyprivface.train.recipe import Recipe


class Learner(nn.Module, ABC):
    """Everything that a run learns. Calling it on a batch gives the loss."""

    def __init__(self, recipe: Recipe, start: Profile, *, clamp: bool) -> None:
        super().__init__()
        self.recipe = recipe
        self.noise = NoiseLayer(
            start,
            learn_budget=recipe.budget.allocation == "learned",
            learn_range=recipe.budget.range == "learned",
            prune=recipe.budget.prune,
            clamp=clamp,
        )

    @abstractmethod
    def loss(self, crops: Tensor, labels: Tensor, done: float) -> Tensor:
        """For (N,3,112,112) crops, when the share `done` of the run is over."""

    @abstractmethod
    def embed(self, crops: Tensor) -> Tensor:
        """Protect and encode, as a release would."""

    @abstractmethod
    def rates(self) -> list[tuple[nn.Module, float]]:
        """Each learned part but the noise layer, with its multiple of the learning rate."""

    @abstractmethod
    def graphs(self) -> tuple[onnx.ModelProto | None, onnx.ModelProto | None]:
        """The stem and the backbone, where they were learned."""

    def protect(self, crops: Tensor) -> Tensor:
        return self.noise.standardize(self.noise(crops))

    def forward(self, crops: Tensor, labels: Tensor, done: float) -> Tensor:
        loss, budget = self.loss(augment(crops, self.recipe.data.augment), labels, done), self.recipe.budget
        if budget.range_penalty:
            loss = loss + budget.range_penalty * self.noise.range_penalty()
        if budget.entropy_penalty:
            loss = loss + budget.entropy_penalty * self.noise.entropy_penalty()
        return loss

    @torch.no_grad()
    def validate(self, faces: Faces) -> dict[str, float]:
        """Over all pairs: the mean of the accept and reject rates at the best threshold, and d-prime."""
        self.eval()
        crops = (batch.to(self.noise.rho.device).permute(0, 3, 1, 2).float() for batch in faces.batches(16))
        vectors = (
            functional.normalize(torch.cat([self.embed(batch) for batch in crops]).float()).cpu().numpy()
        )
        self.train()
        first, second = np.triu_indices(len(faces), 1)
        scores, same = (vectors @ vectors.T)[first, second], faces.labels[first] == faces.labels[second]
        false_accepts, true_accepts, _ = roc_curve(same, scores)
        spread = np.sqrt((scores[same].var() + scores[~same].var()) / 2 + 1e-12)
        return {
            "accuracy": float(np.max(true_accepts + 1 - false_accepts) / 2),
            "d_prime": float((scores[same].mean() - scores[~same].mean()) / spread),
        }
