import numpy as np
import pytest
import torch
from scipy import special, stats

from pyprivface import Profile
from pyprivface.train import private, run, train
from pyprivface.train.errors import RecipeError
from pyprivface.train.faces import Faces
from pyprivface.train.loop import Loop

PRIVATE = "privacy.epsilon=4", "privacy.delta=1e-4", "privacy.public=['public']", "optimizer.batch=5"


def renyi_epsilon(sigma, rate, steps, delta):
    """Renyi divergences of the sampled Gaussian by quadrature, converted as by Balle et al. (2020)."""
    x, orders = np.linspace(-60 * sigma, 60 * sigma + 70, 4001), np.arange(1.1, 64, 0.1)[:, None]
    log_ratio = np.logaddexp(np.log1p(-rate), np.log(rate) + (2 * x - 1) / (2 * sigma**2))
    moments = special.logsumexp(
        stats.norm.logpdf(x, 0, sigma) + orders * log_ratio, axis=1, b=x[1] - x[0], keepdims=True
    )
    return ((steps * moments - np.log(delta * orders)) / (orders - 1) + np.log1p(-1 / orders)).min()


def loop_for(recipe, method, *changes):
    settings = recipe(method, *PRIVATE, *changes)
    faces, public, _ = run._load_faces(settings, settings.data.cache, None)
    begun = run._begin(settings, public, run._load_backbone(settings), len(faces.names), torch.device("cpu"))
    return Loop(begun, faces, None)


@pytest.mark.parametrize(("method", "unit", "units"), [("scratch", "person", 20), ("adapt", "photo", 80)])
def test_the_recorded_epsilon_agrees_with_an_independent_accountant(
    recipe, tmp_path, monkeypatch, method, unit, units
):
    draws, add_noise = [], private.SecretNoiseOptimizer.add_noise
    monkeypatch.setattr(
        private.SecretNoiseOptimizer,
        "add_noise",
        lambda self: (draws.append(self.noise_multiplier), add_noise(self)),
    )
    trained = train(recipe(method, *PRIVATE, f"privacy.unit={unit}", "privacy.physical_batch=3"), tmp_path)
    card = Profile.load(trained.profile).card
    spent = card["dp_sgd"]
    assert (spent["unit"], spent["delta"], spent["steps"]) == (unit, 1e-4, len(draws))
    independent = renyi_epsilon(draws[0], 5 / units, len(draws), 1e-4)  # over a finer grid of orders
    assert 0.999 * independent <= spent["epsilon"] <= 1.03 * independent
    assert 3.9 < spent["epsilon"] <= 4
    assert "data" not in card and all("loss" not in entry for entry in trained.history)


def test_private_faces_reach_nothing_before_the_first_step(recipe, tmp_path, monkeypatch):
    read, getitem = [], Faces.__getitem__
    monkeypatch.setattr(
        Faces, "__getitem__", lambda self, at: (read.append(self.names[0]), getitem(self, at))[1]
    )
    monkeypatch.setattr(private.PrivateSteps, "step", lambda *_: None)
    train(recipe("adapt", *PRIVATE, "budget.start=importance"), tmp_path)
    assert read and all(name.startswith("star") for name in read)


@pytest.mark.parametrize(("method", "change"), [("scratch", "seed=0"), ("adapt", "adapt.finetune=0.1")])
def test_one_person_moves_the_whole_gradient_by_at_most_the_clip(recipe, monkeypatch, method, change):
    loop = loop_for(
        recipe, method, change, "privacy.clip=0.01", "data.augment=strong", "budget.entropy_penalty=1"
    )
    monkeypatch.setattr(private, "secret_normal", lambda count: torch.zeros(count))
    monkeypatch.setattr(
        private, "random_words", lambda count: np.zeros(count, np.uint32)
    )  # the same augmentation
    seen = []
    parameters = [p for p in loop.learner.parameters() if p.requires_grad]
    monkeypatch.setattr(
        loop.optimizer, "step", lambda: seen.append(torch.cat([5 * p.grad.flatten() for p in parameters]))
    )
    people = np.arange(16).reshape(4, 4)
    for sample in (people[:0], people[:1], people[:3], np.vstack([people[:2], people[3:]])):
        loop.private.step(loop.learner, sample, 1.0)
    nobody, one, three, swapped = seen
    assert not nobody.any() and one.norm() == pytest.approx(0.01, rel=1e-3)
    assert 0 < (three - swapped).norm() <= 0.02 and one[:200].any()  # the budget comes first


def test_the_noise_has_its_scale_on_every_parameter_and_ignores_seeds(recipe, monkeypatch):
    loop, seen = loop_for(recipe, "scratch", "privacy.clip=2"), []
    monkeypatch.setattr(
        loop.optimizer, "step", lambda: seen.append([p.grad.flatten() for p in loop.learner.parameters()])
    )
    for _ in range(2):
        torch.manual_seed(0)
        loop.private.step(loop.learner, np.empty((0, 4), int), 0.0)
    first, second = (torch.cat(parts) * 5 / (2 * loop.private.optimizer.noise_multiplier) for parts in seen)
    assert stats.kstest(first, "norm").pvalue > 1e-6 and abs(np.corrcoef(first, second)[0, 1]) < 0.03


def test_people_are_sampled_independently_with_only_their_own_photos(recipe):
    loop = loop_for(recipe, "scratch")
    owners = [
        loop.faces.labels[np.vstack([loop.private.sample(rank, 2) for rank in (0, 1)])] for _ in range(2000)
    ]
    assert all((rows == rows[:, :1]).all() and len(set(rows[:, 0])) == len(rows) for rows in owners)
    sizes = [len(rows) for rows in owners]
    assert np.mean(sizes) == pytest.approx(5, abs=0.25) and np.var(sizes) == pytest.approx(
        20 * 0.25 * 0.75, abs=0.7
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("privacy.public=['private']", "both"),
        ("privacy.delta=0.1", "delta"),
        ("privacy.epsilon=1e-9", "Raise"),
    ],
)
def test_a_guarantee_that_would_be_empty_is_refused(recipe, tmp_path, change, message):
    with pytest.raises(RecipeError, match=message):
        train(recipe("scratch", *PRIVATE, change), tmp_path)
