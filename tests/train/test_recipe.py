from pathlib import Path

import pytest

from pyprivface import Profile
from pyprivface.train import Recipe
from pyprivface.train.errors import RecipeError

EXPORT = Path(__file__).parents[2] / "export"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("budget.epsilon_totl=5", r"budget\.epsilon_totl \(did you mean epsilon_total"),
        ("optimiser.steps=5", r"optimiser \(did you mean optimizer"),
        ("adapt.zzz=5", r"adapt\.zzz \(the keys are backbone"),
        ("budget.epsilon_total=5", "either epsilon_total or epsilon_mean"),
        ("budget.epsilon_mean=nan", "finite"),
        ("optimizer.steps=-1", r"optimizer\.steps"),
        ("scratch.width=4", r"either an \[adapt\] or a \[scratch\]"),
        ("privacy.epsilon=1", r"privacy\.public"),
        ("name=../elsewhere", "name"),
        ("optimizer.steps", "TABLE.KEY=VALUE"),
    ],
)
def test_a_bad_recipe_is_refused_by_the_key_s_name(recipe, change, message):
    with pytest.raises(RecipeError, match=message):
        recipe("adapt", change)


def test_a_recipe_saved_on_windows_is_the_same(recipe, data, tmp_path):
    (tmp_path / "adapt.toml").write_text(
        (data / "adapt.toml").read_text(), encoding="utf-8-sig", newline="\r\n"
    )
    assert Recipe.load(tmp_path / "adapt.toml", root=data) == recipe("adapt")


@pytest.mark.parametrize("content", [b"[data", b"\xff\xfe", None])
def test_an_unreadable_file_is_a_recipe_error(tmp_path, content):
    if content:
        (tmp_path / "r.toml").write_bytes(content)
    with pytest.raises(RecipeError, match=r"r\.toml"):
        Recipe.load(tmp_path / "r.toml")


def test_the_export_hint_repeats_the_backbone_s_pixel_options(recipe):
    settings = recipe("adapt", "adapt.bgr=true", "adapt.mean=[1, 2, 3]", "data.detector=sample")
    assert settings.export_options(None) == [
        "--samples",
        f"--backbone={settings.adapt.backbone}",
        "--bgr",
        "--mean=1.0,2.0,3.0",
    ]
    assert settings.export_options(Path("tuned.onnx")) == ["--samples", "--backbone=tuned.onnx"]


@pytest.mark.parametrize(
    ("name", "budget"), [("strict", 10_000), ("balanced", 30_000), ("accurate", 100_000)]
)
def test_a_shipped_profile_is_what_its_recipe_describes(name, budget):
    profile = Profile.load(name)
    assert profile.card["recipe"] == Recipe.load(EXPORT / f"{name}.toml").settings()
    assert profile.epsilon_total <= budget and len(profile.to_bytes()) <= 4_000_000
