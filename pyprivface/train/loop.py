"""The steps of a run. Each depends on the seed and its own number, so that resuming is exact."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from torch import distributed, nn

from pyprivface.progress import track
from pyprivface.train.checkpoint import Checkpoint
from pyprivface.train.errors import TrainingError
from pyprivface.train.faces import Faces
from pyprivface.train.learner import Learner
from pyprivface.train.optimizers import Optimizers
from pyprivface.train.private import PrivateSteps


class Loop:
    def __init__(self, learner: Learner, faces: Faces, validation: Faces | None) -> None:
        self.learner, self.faces, self.validation = learner, faces, validation
        self.settings, privacy = learner.recipe.optimizer, learner.recipe.privacy
        units = len(faces.names) if privacy and privacy.unit == "person" else len(faces)
        self.epoch_steps = math.ceil(units / self.settings.batch)
        self.steps = self.settings.steps or self.settings.epochs * self.epoch_steps
        self.optimizer = Optimizers(learner)
        self.private: PrivateSteps | None = None
        if privacy:
            self.private = PrivateSteps(
                privacy, faces, self.optimizer, batch=self.settings.batch, steps=self.steps
            )
        self.device = learner.noise.rho.device
        self._order = lru_cache(1)(self._shuffle)

    def _shuffle(self, epoch: int) -> np.ndarray:
        recipe = self.learner.recipe
        order = self.faces.draw(
            self.epoch_steps * self.settings.batch, recipe.data.balance, [recipe.seed, epoch]
        )
        return order.reshape(self.epoch_steps, -1)

    def _schedule(self, step: int) -> None:
        """Tenfold drops at the milestones or, without any, a short warm-up and a straight line to zero."""
        for group in self.optimizer.param_groups:
            last = self.steps * group.get("until", 1.0)
            if step >= last:
                factor = 0.0
            elif self.settings.milestones is None:
                factor = min((step + 1) / (0.02 * last + 1), 1 - step / last)
            else:
                factor = 0.1 ** sum(step >= epoch * self.epoch_steps for epoch in self.settings.milestones)
            group["lr"] = group["initial_lr"] * factor

    def _autocast(self) -> torch.autocast:
        precision = self.settings.precision
        fast = self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast(
            self.device.type, torch.bfloat16, precision == "bfloat16" or (precision == "auto" and fast)
        )

    def _step(self, model: nn.Module, step: int, rank: int, ranks: int) -> float | None:
        """The loss; under DP-SGD none, as it would be a fact about the private faces."""
        self._schedule(step)
        if self.private:
            self.private.step(self.learner, self.private.sample(rank, ranks), step / self.steps)
            return None
        torch.manual_seed(int(np.random.default_rng([self.learner.recipe.seed, step, rank]).integers(2**63)))
        crops, labels = self.faces[
            self._order(step // self.epoch_steps)[step % self.epoch_steps, rank::ranks]
        ]
        with self._autocast():
            loss = model(crops.to(self.device), labels.to(self.device), step / self.steps)
        loss.backward()
        learned = [parameter for group in self.optimizer.param_groups for parameter in group["params"]]
        if not nn.utils.clip_grad_norm_(learned, 5.0).isfinite():
            raise TrainingError(f"The gradient overflowed at step {step + 1}. Lower optimizer.learning_rate.")
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()

    def run(self, checkpoint: Checkpoint) -> Iterator[dict]:
        """Go on from the checkpoint to the last step. Rank 0 yields each new entry of the history."""
        rank, ranks = (
            (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)
        )
        history = checkpoint.restore(self.learner, self.optimizer)
        model: nn.Module = self.learner
        if self.settings.batch < 2 * ranks and not self.private:
            raise TrainingError(f"{ranks} processes share optimizer.batch. Raise it to at least {2 * ranks}.")
        if ranks > 1:
            distributed.barrier()  # all have read the checkpoint before rank 0 replaces it
            if not self.private:
                model = nn.parallel.DistributedDataParallel(
                    model, broadcast_buffers=False, find_unused_parameters=True
                )
        steps, losses = range(history[-1]["step"] if history else 0, self.steps), []
        for step in steps if rank else track(steps, "Training"):
            if (loss := self._step(model, step, rank, ranks)) is not None and rank == 0:
                losses.append(loss)
            if rank == 0 and ((step + 1) % self.settings.checkpoint_steps == 0 or step + 1 == self.steps):
                entry = {"step": step + 1} | ({"loss": float(np.mean(losses))} if losses else {})
                if self.validation:
                    torch.manual_seed(self.learner.recipe.seed)
                    with self._autocast():
                        entry |= self.learner.validate(self.validation)
                history, losses = [*history, entry], []
                checkpoint.save(self.learner, self.optimizer, history)
                yield entry
