"""A run, from a recipe to a profile and, where one was learned, a backbone."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import onnx
import torch
from filelock import FileLock, Timeout
from torch import distributed

from pyprivface import samples
from pyprivface.files import StrPath, write_atomic
from pyprivface.kernels import Layout
from pyprivface.models.backbone import load_backbone, takes_packets
from pyprivface.models.torch_module import OnnxModule
from pyprivface.profile import Profile
from pyprivface.sealing.home import Keyring
from pyprivface.sealing.keys import Key
from pyprivface.train import plots
from pyprivface.train.adapt import Adapter
from pyprivface.train.allocation import importance, inherited_profile, starting_profile
from pyprivface.train.augment import augment
from pyprivface.train.checkpoint import Checkpoint
from pyprivface.train.errors import RecipeError, TrainingError
from pyprivface.train.faces import Faces
from pyprivface.train.learner import Learner
from pyprivface.train.loop import Loop
from pyprivface.train.perceptual import Perceptual
from pyprivface.train.recipe import MAX_ADAPTED, Adapt, Recipe
from pyprivface.train.scratch import Recogniser

MAX_UPSAMPLED_CROPS = 1024  # for measuring ranges, at 9 MB of coefficients each


@dataclass(frozen=True)
class Trained:
    profile: Path
    backbone: Path | None  # None if the recipe's backbone stayed frozen
    plots: list[Path]
    card: dict[str, Any]
    history: list[dict]  # step, loss, validation accuracy and d-prime at each checkpoint
    skipped: list[tuple[str, str]]  # photos that could not be used, and why


@contextmanager
def _process(out: Path) -> Iterator[tuple[int, torch.device]]:
    """This process's rank and device. Joins the group that torchrun describes; rank 0 locks the folder."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized():
            # The others wait while rank 0 measures ranges, which takes hours on millions of photos.
            distributed.init_process_group(
                "nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=2)
            )
            stack.callback(distributed.destroy_process_group)
        rank = distributed.get_rank() if distributed.is_initialized() else 0
        if rank == 0:
            out.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(out / ".lock", blocking=False))
            except Timeout:
                raise TrainingError(
                    f"Another run is training into {out}. Wait, or choose another folder."
                ) from None
        yield rank, device


def _load_faces(recipe: Recipe, cache: Path, key: Key | None) -> tuple[Faces, Faces, Faces | None]:
    """The faces to take steps on, those to start from, and those to validate on."""
    faces = Faces.load(recipe.data.train, recipe.data, cache, key)
    if recipe.privacy is None:
        faces, validation = faces.hold_out(recipe.data.validation_people)
        return faces, faces, validation
    public = Faces.load(recipe.privacy.public, recipe.data, cache, key)
    if shared := sorted(set(faces.names) & set(public.names)):
        raise RecipeError(
            f"{shared[0]} is in both data.train and privacy.public, and public people are not protected. "
            "Keep each person on one side, and give different people different folder names."
        )
    return faces, *public.hold_out(recipe.data.validation_people)


def _load_backbone(recipe: Recipe) -> onnx.ModelProto | None:
    if recipe.adapt is None:
        return None
    source = recipe.adapt.backbone
    model = load_backbone(samples.backbone() if source == "sample" else source, recipe.adapt.pixels())
    if takes_packets(model):
        raise RecipeError(f"adapt.backbone: {source} takes packets. Name a backbone that takes pictures.")
    return model


def _learner(recipe: Recipe, start: Profile, backbone: onnx.ModelProto | None, people: int) -> Learner:
    if recipe.scratch:
        return Recogniser(recipe, recipe.scratch, start, people)
    assert recipe.adapt and backbone
    return Adapter(recipe, recipe.adapt, start, backbone)


def _weigh(
    recipe: Recipe, settings: Adapt, faces: Faces, backbone: onnx.ModelProto, device: torch.device
) -> torch.Tensor:
    """What an error in each coefficient costs the backbone and, in equal part, the perceptual network."""
    order = faces.draw(settings.importance_crops, recipe.data.balance, [recipe.seed])
    networks: list[Callable[[torch.Tensor], torch.Tensor]] = [
        OnnxModule(backbone).requires_grad_(False).to(device)
    ]
    if settings.perceptual:
        networks.append(Perceptual(settings.perceptual).to(device).embed)
    each = []
    for network in networks:
        parts = faces.tracked(16, order, "Weighing coefficients")
        each.append(importance(network, (augment(part.to(device), recipe.data.augment) for part in parts)))
    # Faces have nearly all their power in the slower luma waves, so the scales are matched there.
    return sum((weights / weights[0].view(8, 8, -1)[:4, :4].mean() for weights in each), torch.zeros(1))


def _start(recipe: Recipe, faces: Faces, weights: torch.Tensor | None) -> Profile:
    if recipe.budget.profile:
        start = inherited_profile(recipe.budget.profile, recipe.budget)
        if recipe.adapt and start.layout.selects and start.span.size > MAX_ADAPTED:
            raise RecipeError(
                f"[adapt] takes a budget.profile of at most {MAX_ADAPTED} values. Name another."
            )
        return start
    # The statistics are those of the crops that the steps will see.
    count = min(len(faces), MAX_UPSAMPLED_CROPS) if Layout(recipe.budget.layout).upsampled else len(faces)
    order = faces.draw(count, recipe.data.balance, [recipe.seed])
    parts = faces.tracked(64, order, "Measuring ranges")
    arrays = (
        augment(part, recipe.data.augment).permute(0, 2, 3, 1).byte().contiguous().numpy() for part in parts
    )
    return starting_profile(arrays, recipe.budget, weights)


def _begin(
    recipe: Recipe, faces: Faces, backbone: onnx.ModelProto | None, people: int, device: torch.device
) -> Learner:
    """All that is computed rather than learned by gradient. Under DP-SGD, `faces` are public."""
    torch.manual_seed(recipe.seed)
    weights = None
    if recipe.adapt and backbone:
        weights = _weigh(recipe, recipe.adapt, faces, backbone, device)
    learner = _learner(recipe, _start(recipe, faces, weights), backbone, people).to(device)
    if isinstance(learner, Adapter) and weights is not None:
        learner.fit(faces, weights.to(device))
    return learner


def _card(recipe: Recipe, loop: Loop, history: list[dict]) -> dict[str, Any]:
    """What a release will say about its training. It holds no person's name and no path."""
    card = {
        "name": recipe.name,
        "method": "scratch" if recipe.scratch else "adapt",
        "recipe": recipe.settings(),
        "data": {"people": len(loop.faces.names), "photos": len(loop.faces)},
        "steps": loop.steps,
    }
    if loop.validation:
        figures = {name: history[-1][name] for name in ("accuracy", "d_prime")}
        card["validation"] = {"people": len(loop.validation.names), "photos": len(loop.validation), **figures}
    if loop.private:
        del card["data"]
        card["dp_sgd"] = loop.private.guarantee()
    return card


def train(
    recipe: Recipe | StrPath,
    out: StrPath,
    *,
    key: Key | None = None,
    report: Callable[[str], object] = lambda line: None,
) -> Trained | None:
    """Run a recipe in the folder `out`, or go on with the run that is there.

    `report` gets a line for each skipped photo and each checkpoint. Under torchrun all processes need
    the same `out` and the same `key`, and all but rank 0 return None. The key, by default this user's own,
    encrypts the crops, the people's names and the checkpoint.
    """
    recipe, out = recipe if isinstance(recipe, Recipe) else Recipe.load(recipe), Path(out)
    profile_path, backbone_path = out / f"{recipe.name}.profile", out / f"{recipe.name}.onnx"
    start_path, checkpoint_path = out / "checkpoint.start", out / "checkpoint.safetensors"
    plot_paths = [out / "budget.png", out / "channels.png"]
    with _process(out) as (rank, device):
        fresh = not checkpoint_path.exists()
        if fresh and (
            taken := [path for path in (profile_path, backbone_path, *plot_paths) if path.exists()]
        ):
            raise TrainingError(
                f"{taken[0]} exists, and is not from a run that can go on. Choose another folder."
            )
        backbone = _load_backbone(recipe)
        faces, public, validation = _load_faces(recipe, recipe.data.cache or out / "crops", key)
        skipped = faces.skipped + (public.skipped if recipe.privacy else [])
        if recipe.scratch and len(faces.names) < 2:
            raise TrainingError("Training from scratch needs at least two people. Give each a subfolder.")
        photos = {"the photos": [file.name.partition(".")[0] for file in (*faces.files, *public.files)]}
        checkpoint = Checkpoint(checkpoint_path, recipe.settings() | photos, Keyring(key, b"cache"))
        if rank == 0:
            report(
                f"{len(faces):,} photos of {len(faces.names):,} people to train on; {len(skipped):,} skipped."
            )
            for path, reason in skipped:
                report(f"Skipped {path}: {reason}")
            if fresh:
                begun = _begin(recipe, public, backbone, len(faces.names), device)
                begun.noise.start.save(start_path)
                checkpoint.save(begun, Loop(begun, faces, validation).optimizer, [])
                del begun
        if distributed.is_initialized():
            distributed.barrier()
        learner = _learner(recipe, Profile.load(start_path), backbone, len(faces.names)).to(device)
        loop = Loop(learner, faces, validation)
        for entry in loop.run(checkpoint):
            figures = (
                f", {name.replace('_', ' ')} {value:.4f}" for name, value in entry.items() if name != "step"
            )
            report(f"Step {entry['step']:,} of {loop.steps:,}{''.join(figures)}")
        if rank:
            return None

        history, (stem, encoder) = checkpoint.history(), learner.cpu().graphs()
        card = _card(recipe, loop, history)
        profile = replace(
            learner.noise.to_profile(), stem=stem.SerializeToString() if stem else None, card=card
        )
        if encoder:
            write_atomic(backbone_path, encoder.SerializeToString())
        profile.save(profile_path)
        plots.plot_budget({recipe.name: profile}, plot_paths[0])
        crop = public[public.draw(256, 1.0, [recipe.seed])][0].float().mean(0).byte().numpy()  # no one's face
        plots.plot_channels(crop, {"start": learner.noise.start, recipe.name: profile}, plot_paths[1])
    return Trained(profile_path, backbone_path if encoder else None, plot_paths, card, history, skipped)
