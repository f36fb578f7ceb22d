import json
import os
import socket
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
import torch
from filelock import FileLock
from safetensors.numpy import load_file

from pyprivface import Key, Profile
from pyprivface.models import graph
from pyprivface.models.backbone import load_backbone
from pyprivface.models.runtime import open_session
from pyprivface.train import train
from pyprivface.train.allocation import starting_profile
from pyprivface.train.errors import RecipeError, TrainingError
from pyprivface.train.faces import Faces
from pyprivface.train.graphs import stored_weights
from pyprivface.train.recipe import Budget
from pyprivface.train.scratch import margin_loss

ONE_THREAD = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}


def command(data, method, out, *changes):
    sets = [f"--set={change}" for change in changes]
    return [
        sys.executable,
        "-m",
        "pyprivface",
        "train",
        data / f"{method}.toml",
        "--out",
        out,
        "--json",
        *sets,
    ]


def rank_one(trained, recipe):
    """The share of photos whose nearest other is of the same person, through the real kernel and graph."""
    profile = Profile.load(trained.profile)
    backbone = load_backbone(trained.backbone or recipe.adapt.backbone)
    encoder = graph.encoder(profile.stem and onnx.load_from_string(profile.stem), backbone, mirror=False)
    faces = Faces.load(recipe.data.train, recipe.data, recipe.data.cache)
    crops = faces[np.arange(32)][0].numpy()
    vectors = open_session(encoder).run(None, {"packet": profile.protect(crops)})[0]
    return (faces.labels[(vectors @ vectors.T - 9 * np.eye(32)).argmax(1)] == faces.labels[:32]).mean()


def test_a_run_from_scratch_learns(recipe, tmp_path):
    settings = recipe(
        "scratch", "optimizer.steps=150", "optimizer.checkpoint_steps=30", "optimizer.learning_rate=0.01"
    )
    trained = train(settings, tmp_path)
    first, *_, last = trained.history
    assert last["loss"] < 0.5 * first["loss"]
    assert rank_one(trained, settings) > 0.5  # chance is 0.1
    assert all("head" not in tensor.name for tensor in onnx.load(trained.backbone).graph.initializer)
    assert len(np.unique(Profile.load(trained.profile).span)) > 1


def test_adapting_learns_a_stem_and_leaves_the_backbone_alone(recipe, tmp_path):
    settings = recipe(
        "adapt", "optimizer.steps=90", "optimizer.checkpoint_steps=30", "budget.start=importance"
    )
    trained = train(settings, tmp_path)
    assert trained.backbone is None and trained.history[-1]["loss"] < trained.history[0]["loss"]
    assert rank_one(trained, settings) > 0.5
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in trained.plots)
    card = json.dumps(Profile.load(trained.profile).card)
    assert '"people": 16' in card and "person1" not in card and str(tmp_path.parent) not in card


def test_fine_tuning_from_another_profile_writes_a_changed_backbone(recipe, tmp_path):
    first = train(recipe("adapt", "optimizer.steps=2"), tmp_path / "first")
    changes = f"adapt.start={first.profile}", "adapt.finetune=0.1", "adapt.picture_phase=0.5"
    second = train(settings := recipe("adapt", *changes), tmp_path / "second")
    feed = {"crop": np.full((1, 3, 112, 112), 99, np.float32)}
    before, after = (
        open_session(load_backbone(p)).run(None, feed)[0] for p in (settings.adapt.backbone, second.backbone)
    )
    assert 0 < abs(after - before).max() < 0.1 * abs(before).max()
    with pytest.raises(RecipeError, match="width 8"):
        train(recipe("adapt", *changes, "adapt.width=8"), tmp_path / "third")


@pytest.mark.parametrize(
    ("method", "changes"), [("adapt", ["adapt.statistics_crops=8"]), ("scratch", ["scratch.network=mobile"])]
)
def test_both_methods_run_in_the_dctdp_layout(recipe, tmp_path, method, changes):
    common = "budget.layout=dctdp", "budget.keep=", "budget.range=minmax", "data.train=['public']"
    short = "optimizer.steps=1", "optimizer.batch=2", "data.validation_people=0"
    trained = train(recipe(method, *common, *short, *changes), tmp_path)
    profile = Profile.load(trained.profile)
    session = open_session(profile.stem or trained.backbone)
    crops = np.random.default_rng(0).integers(0, 256, (3, 112, 112, 3), dtype=np.uint8)
    outputs = session.run(None, {"packet": profile.protect(crops)})[0]
    assert len(outputs) == 3 and np.isfinite(outputs).all() and (outputs[0] != outputs[1]).any()


def test_a_killed_run_resumes_to_the_very_same_weights(recipe, data, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # a GPU sums in any order
    changes = "optimizer.steps=40", "optimizer.checkpoint_steps=5"
    unbroken = train(recipe("scratch", *changes), tmp_path / "unbroken")
    arguments = command(data, "scratch", tmp_path / "killed", *changes)
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD
    ) as process:
        next(line for line in process.stderr if "Step 10 of 40" in line)
        time.sleep(0.02)
        process.kill()
    lines = []
    resumed = train(recipe("scratch", *changes), tmp_path / "killed", report=lines.append)
    assert 0 < sum("Step" in line for line in lines) <= 6
    assert resumed.history == unbroken.history
    assert resumed.backbone.read_bytes() == unbroken.backbone.read_bytes()
    assert resumed.profile.read_bytes() == unbroken.profile.read_bytes()


@pytest.mark.parametrize("private", [False, True])
def test_two_ranks_on_gloo_train_one_model(recipe, data, tmp_path, private):
    changes = ["privacy.epsilon=5", "privacy.public=['public']"] * private
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1]), "WORLD_SIZE": "2"}
    # What torchrun does, with each rank leaving its weights behind.
    script = f"""
import os, safetensors.torch
from pyprivface.train import Recipe, loop, train
run = loop.Loop.run
def run_and_save(self, checkpoint):
    yield from run(self, checkpoint)
    weights = {{name: p.detach().contiguous() for name, p in self.learner.named_parameters()}}
    safetensors.torch.save_file(weights, "rank" + os.environ["RANK"])
loop.Loop.run = run_and_save
print(train(Recipe.load({str(data / "scratch.toml")!r}, changes={changes}), "run") is None)
"""
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", script], env=os.environ | ONE_THREAD | group | {"RANK": r}, **options
        )
        for r in "01"
    ]
    try:
        assert [rank.communicate(timeout=300)[0].split()[-1] for rank in ranks] == ["False", "True"]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = load_file(tmp_path / "rank0"), load_file(tmp_path / "rank1")
    assert first["noise.rho"].std() > 0
    assert all((first[name] == second[name]).all() for name in first)


def test_names_and_class_head_are_under_a_key_that_machines_share(recipe, tmp_path, monkeypatch):
    out, key = tmp_path / "run", Key.generate()
    (out / "crops").mkdir(parents=True)
    for suffix in "crops", "json":  # as an earlier version left them
        (out / "crops" / f"earlier.tag.{suffix}").write_text("person1" * (suffix == "json"))
    settings = recipe("scratch", "optimizer.steps=1", f"data.cache='{out / 'crops'}'")
    train(settings, out, key=key)
    assert not any(b"person1" in file.read_bytes() for file in out.rglob("*") if file.is_file())
    assert [tensor.dtype for tensor in load_file(out / "checkpoint.safetensors").values()] == [np.uint8]
    private = [out / "checkpoint.safetensors", *out.glob("crops/*.index")]
    assert [file.stat().st_mode & 0o777 for file in private] == [0o600] * 2

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another machine"))
    cached = {file: file.stat().st_mtime_ns for file in out.glob("crops/*.crops")}
    for shared in key, Key.generate().succeeding(key):
        assert train(settings, out, key=shared).history[-1]["step"] == 1
    assert {file: file.stat().st_mtime_ns for file in out.glob("crops/*.crops")} == cached
    with pytest.raises(TrainingError, match="--key"):
        train(settings, out)


def test_a_folder_s_other_work_is_never_overwritten(recipe, tmp_path):
    settings = recipe("scratch", "optimizer.steps=1")
    profile = train(settings, tmp_path).profile.read_bytes()
    with pytest.raises(TrainingError, match=r"differs in scratch\.margin"):
        train(recipe("scratch", "optimizer.steps=1", "scratch.margin=0.3"), tmp_path)
    with FileLock(tmp_path / ".lock"), pytest.raises(TrainingError, match="Another run"):
        train(settings, tmp_path)
    (tmp_path / "checkpoint.safetensors").write_bytes(b"cut short")
    with pytest.raises(TrainingError, match="damaged"):
        train(settings, tmp_path)
    (tmp_path / "checkpoint.safetensors").unlink()
    with pytest.raises(TrainingError, match="exists"):
        train(settings, tmp_path)
    assert (tmp_path / "scratch.profile").read_bytes() == profile


@pytest.mark.parametrize(("kind", "own"), [("arcface", np.cos(np.arccos(0.6) + 0.4)), ("cosface", 0.6 - 0.4)])
def test_the_margin_handicaps_only_the_true_class(kind, own):
    loss = margin_loss(torch.tensor([[0.1, 0.6, -0.3]]), torch.tensor([1]), kind, scale=8, margin=0.4)
    assert loss.item() == pytest.approx(
        np.log(np.exp(8 * np.array([0.1, own, -0.3])).sum()) - 8 * own, rel=1e-5
    )


def test_a_budget_for_the_head_sends_nothing_of_the_corners(recipe, tmp_path):
    trained = train(recipe("adapt", "budget.region=head", "budget.keep=3000", "optimizer.steps=1"), tmp_path)
    blocks = np.bincount(Profile.load(trained.profile).kept % 196, minlength=196).reshape(14, 14)
    assert not blocks[:2, :2].any() and not blocks[-1, -2:].any() and blocks[5:9, 4:10].all()


def test_a_budget_for_the_head_sends_no_more_than_the_head_has():
    crops = np.random.default_rng(0).integers(0, 256, (4, 112, 112, 3), dtype=np.uint8)
    kept = starting_profile([crops], Budget(epsilon_mean=8, keep=37_044, region="head"), None).kept
    assert 20_000 < len(kept) < 30_000 and not np.isin(kept % 196, [0, 13, 182, 195]).any()


def test_every_weight_of_a_stem_is_trained(recipe, tmp_path):
    def weights(steps):
        trained = train(recipe("adapt", f"optimizer.steps={steps}"), tmp_path / str(steps))
        stem = Profile.load(trained.profile).stem
        return stored_weights(stem, "refiner.") | stored_weights(stem, "reader.mix.")

    early, late = weights(1), weights(6)
    assert "weight" in early and [name for name in early if torch.equal(early[name], late[name])] == []


@pytest.mark.parametrize("share", [1, 2])
def test_a_run_goes_on_from_another_profile_s_budget(recipe, tmp_path, share):
    shipped = Profile.load("strict")
    changes = "budget.keep=", "budget.epsilon_mean=", "budget.learning_rate=1e-9", "optimizer.steps=1"
    total = f"budget.epsilon_total={share * shipped.epsilon_total}"
    profile = Profile.load(train(recipe("adapt", "budget.profile=strict", total, *changes), tmp_path).profile)
    assert np.array_equal(profile.kept, shipped.kept) and np.array_equal(profile.span, share * shipped.span)
    stretch = np.median((profile.high - profile.low) / (shipped.high - shipped.low))
    assert stretch == pytest.approx(1) if share == 1 else 1.1 < stretch < 2
    assert profile.high + profile.low == pytest.approx(shipped.high + shipped.low, abs=1e-3)
    assert profile.step_epsilon == pytest.approx(shipped.step_epsilon)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["budget.keep=100"], "drop keep"),
        (["budget.layout=dctdp"], "another layout"),
        (["budget.epsilon_mean=0.01"], "too far"),
        (["budget.epsilon_mean=5000"], "too far"),
    ],
)
def test_a_profile_that_does_not_fit_the_budget_is_refused(recipe, tmp_path, changes, cause):
    with pytest.raises(RecipeError, match=cause):
        train(recipe("adapt", "budget.keep=", "budget.profile=strict", *changes), tmp_path)


def test_adapting_refuses_a_profile_whose_covariance_would_not_fit_in_memory(recipe, tmp_path):
    crops = np.random.default_rng(0).integers(0, 256, (4, 112, 112, 3), dtype=np.uint8)
    Profile.calibrate(crops, epsilon_mean=8, keep=20_000).save(tmp_path / "large.profile")
    with pytest.raises(RecipeError, match="at most 16384"):
        train(
            recipe("adapt", "budget.keep=", f"budget.profile={tmp_path / 'large.profile'}"), tmp_path / "run"
        )
