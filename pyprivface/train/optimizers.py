"""What moves the weights and the budget."""

import torch

from pyprivface.train.learner import Learner


class ConvolutionMuon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024): momentum made orthogonal. PyTorch's own takes no convolution weights."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9).flatten(1)
                tall = update.shape[0] > update.shape[1]
                x = (update.T if tall else update) / (update.norm() + 1e-20)
                for _ in range(5):  # Newton-Schulz steps take every singular value to about 1
                    gram = x @ x.T
                    x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
                size = 0.2 * max(x.shape) ** 0.5  # as large as a step of Adam
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_((x.T if tall else x).reshape(weight.shape), alpha=group["lr"] * size)


class Optimizers(torch.optim.Optimizer):
    """Adam for the budget and the recipe's choice for the weights, as the one optimiser that Opacus wraps."""

    def __init__(self, learner: Learner) -> None:
        settings, budget = learner.recipe.optimizer, learner.recipe.budget
        self.parts: list[torch.optim.Optimizer] = []
        for module, rate in learner.rates():
            options: dict = {"lr": settings.learning_rate * rate, "weight_decay": settings.weight_decay}
            weights = list(module.parameters())
            if settings.kind == "muon" and (kernels := [weight for weight in weights if weight.ndim == 4]):
                self.parts.append(ConvolutionMuon(kernels, options))
                weights = [weight for weight in weights if weight.ndim != 4]
            if weights and settings.kind == "sgd":
                self.parts.append(torch.optim.SGD(weights, momentum=0.9, **options))
            elif weights:
                self.parts.append(torch.optim.AdamW(weights, betas=(0.9, 0.98), fused=True, **options))
        if learned := [parameter for parameter in learner.noise.parameters() if parameter.requires_grad]:
            # One share of millions has a gradient far below Adam's usual eps.
            group = {"params": learned, "until": budget.until}
            self.parts.append(torch.optim.Adam([group], budget.learning_rate, eps=1e-15))
        super().__init__([group for part in self.parts for group in part.param_groups], {})
        for group in self.param_groups:
            group["initial_lr"] = group["lr"]
        for part in self.parts:
            part.state = self.state

    def step(self) -> None:  # type: ignore[override]
        for part in self.parts:
            part.step()
