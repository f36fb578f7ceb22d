"""DP-SGD through Opacus, with its noise and its sampling drawn from ChaCha20.

Gradients are taken for each unit (a photo or a person) on its own, under `vmap`, and for every
parameter, budget and ranges included. So no layer, augmentation or loss can mix two units.
"""

import warnings
from typing import Any

import numpy as np
import torch
from opacus.accountants import RDPAccountant
from opacus.accountants.utils import get_noise_multiplier
from opacus.optimizers import DPOptimizer
from torch import Tensor, distributed, nn

from pyprivface.kernels import random_words
from pyprivface.train.errors import RecipeError
from pyprivface.train.faces import Faces
from pyprivface.train.recipe import Privacy

ORDERS = [1.5, 2, 2.5, 3, 3.5, *range(4, 25), 28, 32, 40, 48, 64, 96, 128, 256]  # fractional ones are slow


def secret_uniform(count: int) -> np.ndarray:
    """float64 strictly between 0 and 1, from 52 secret bits each."""
    return ((random_words(2 * count).view(np.uint64) >> 12) + 0.5) * 2.0**-52


def secret_normal(count: int) -> Tensor:
    """Standard normal float64.

    One transformed uniform leaves gaps among the floats that betray what it was added to; a sum
    of four fills them (Holohan and Braghin, 2021), as in the secure mode of Opacus.
    """
    draws = (torch.special.ndtri(torch.from_numpy(secret_uniform(count))) for _ in range(4))
    return sum(draws, torch.zeros(count, dtype=torch.float64)) / 2


class SecretNoiseOptimizer(DPOptimizer):  # type: ignore[misc]
    def add_noise(self) -> None:
        """Sum the clipped gradients of all ranks, and one draw of noise made by rank 0."""
        several = distributed.is_initialized()
        for parameter in self.params:
            total = parameter.summed_grad.double()
            if not several or distributed.get_rank() == 0:
                noise = secret_normal(total.numel()).to(total.device).view(total.shape)
                total += self.noise_multiplier * self.max_grad_norm * noise
            if several:
                distributed.all_reduce(total := total.contiguous())
            parameter.grad = torch.empty_like(parameter).copy_(total)


class PrivateSteps:
    """Takes `steps` steps within the guarantee, each on a Poisson sample of `batch` units on average."""

    def __init__(
        self, privacy: Privacy, faces: Faces, optimizer: torch.optim.Optimizer, *, batch: int, steps: int
    ) -> None:
        self.privacy, self.faces, self.steps = privacy, faces, steps
        # Unit u owns the photos order[starts[u]:starts[u + 1]].
        owners = faces.labels if privacy.unit == "person" else np.arange(len(faces))
        self.order = np.argsort(owners, kind="stable")
        self.starts = np.append(np.unique(owners[self.order], return_index=True)[1], len(faces))
        self.units = len(self.starts) - 1
        if privacy.delta * self.units >= 1:
            raise RecipeError(
                f"privacy.delta = {privacy.delta} would allow one of the {self.units} units to be "
                f"published whole. Choose a delta well below {1 / self.units:.1g}."
            )
        self.sample_rate = min(batch / self.units, 1.0)
        try:
            with warnings.catch_warnings(action="ignore"):  # about the orders, for the search's wild guesses
                multiplier = get_noise_multiplier(
                    target_epsilon=privacy.epsilon,
                    target_delta=privacy.delta,
                    sample_rate=self.sample_rate,
                    steps=steps,
                    epsilon_tolerance=privacy.epsilon / 1000,
                    alphas=ORDERS,
                )
        except ValueError as error:
            raise RecipeError(f"No noise reaches privacy.epsilon = {privacy.epsilon}. Raise it.") from error
        self.optimizer = SecretNoiseOptimizer(
            optimizer,
            noise_multiplier=multiplier,
            max_grad_norm=privacy.clip,
            expected_batch_size=min(batch, self.units),
        )

    def sample(self, rank: int = 0, ranks: int = 1) -> np.ndarray:
        """(units, photos) indices of a Poisson sample of this rank's units."""
        own = np.arange(rank, self.units, ranks)
        chosen = own[secret_uniform(len(own)) < self.sample_rate, None]
        photos = self.privacy.photos_per_person if self.privacy.unit == "person" else 1
        picks = secret_uniform(len(chosen) * photos).reshape(-1, photos)
        counts = self.starts[chosen + 1] - self.starts[chosen]
        return self.order[self.starts[chosen] + (picks * counts).astype(int)]

    def step(self, model: nn.Module, sample: np.ndarray, done: float) -> None:
        # With a known seed, one unit's presence would shift the augmentation of all that follow it.
        torch.manual_seed(int(random_words(2).view(np.uint64)[0]))
        learned = {name: value for name, value in model.named_parameters() if value.requires_grad}
        device = next(model.parameters()).device

        def loss(weights: dict[str, Tensor], crops: Tensor, labels: Tensor) -> Tensor:
            return torch.func.functional_call(model, weights, (crops, labels, done))

        by_unit = torch.vmap(torch.func.grad(loss), in_dims=(None, 0, 0), randomness="different")
        starts = range(0, max(len(sample), 1), self.privacy.physical_batch)
        for start in starts:
            part = sample[start : start + self.privacy.physical_batch]
            if len(part):
                crops, labels = (tensor.to(device) for tensor in self.faces[part])
                gradients = by_unit({name: value.detach() for name, value in learned.items()}, crops, labels)
            else:  # An empty sample still takes its step, of noise alone.
                gradients = {name: value.new_zeros(1, *value.shape) for name, value in learned.items()}
            for name, value in learned.items():
                # A NaN would pass the clipping and mark its unit's presence.
                value.grad_sample = gradients[name].nan_to_num(0, 0, 0)  # type: ignore[attr-defined]
            self.optimizer.signal_skip_step(start != starts[-1])
            self.optimizer.step()
            self.optimizer.zero_grad(set_to_none=True)

    def guarantee(self) -> dict[str, Any]:
        """What the finished run has spent."""
        accountant = RDPAccountant()
        accountant.history = [(self.optimizer.noise_multiplier, self.sample_rate, self.steps)]
        return {
            "epsilon": float(accountant.get_epsilon(self.privacy.delta, alphas=ORDERS)),
            "delta": self.privacy.delta,
            "unit": self.privacy.unit,
            "accountant": "rdp",
            "noise_multiplier": self.optimizer.noise_multiplier,
            "sample_rate": self.sample_rate,
            "steps": self.steps,
            "clip": self.privacy.clip,
        }
