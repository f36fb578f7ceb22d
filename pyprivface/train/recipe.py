"""A recipe: everything that a run depends on, checked once as it is read."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pyprivface.kernels import Layout
from pyprivface.models import hub
from pyprivface.models.images import Pixels
from pyprivface.train.errors import RecipeError


def _locate(path: Path, info: ValidationInfo) -> Path:
    return (Path((info.context or {}).get("root", "")) / path.expanduser()).resolve()


def _locate_model(source: str, info: ValidationInfo) -> str:
    """A file beside the data if there is one; otherwise a shipped name or a hub id."""
    path = _locate(Path(source), info)
    return str(path) if path.is_file() or Path(str(path).rpartition("#")[0]).is_file() else source


def _check_name(name: str) -> str:
    if not name.strip(". ") or not name.isprintable() or {"/", "\\"} & set(name):
        raise ValueError("it names the run's files, so give printable text without slashes")
    return name


Folder = Annotated[Path, AfterValidator(_locate)]
Model = Annotated[str, AfterValidator(_locate_model)]
Fraction = Annotated[float, Field(ge=0, le=1)]

MAX_ADAPTED = 16_384  # coefficients; the decoder's fit holds their covariance, here 1 GiB
# Keys that may change when a run goes on.
INCIDENTAL = {"data.cache", "optimizer.checkpoint_steps", "privacy.physical_batch"}


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Data(Table):
    train: list[Folder] = Field(min_length=1)
    detector: Model = hub.DETECTOR
    face: Literal["only", "largest", "central"] = "central"
    aligned: bool = False
    validation_people: NonNegativeInt | None = None
    augment: Literal["flip", "strong"] = "strong"
    balance: Fraction = 0.0
    cache: Folder | None = None
    credit: str = ""


class Budget(Table):
    layout: Literal["compact", "dctdp"] = "compact"
    epsilon_total: PositiveFloat | None = None
    epsilon_mean: PositiveFloat | None = None
    keep: int | None = Field(default=None, ge=1, le=Layout.COMPACT.size)
    region: Literal["crop", "head"] = "crop"
    range: Literal["minmax", "quantile", "learned"] = "learned"
    quantile: float = Field(0.1, gt=0, lt=0.5)
    allocation: Literal["uniform", "learned"] = "learned"
    start: Literal["uniform", "importance"] = "uniform"
    profile: Model | None = None
    prune: NonNegativeFloat = 0.0
    range_penalty: NonNegativeFloat = 0.0
    entropy_penalty: NonNegativeFloat = 0.0
    learning_rate: PositiveFloat = 0.01
    until: Fraction = 1.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.epsilon_total is None) == (self.epsilon_mean is None):
            raise ValueError("give either epsilon_total or epsilon_mean")
        if not Layout(self.layout).selects and self.keep:
            raise ValueError('keep needs layout = "compact"')
        if not Layout(self.layout).selects and self.region != "crop":
            raise ValueError('region = "head" needs layout = "compact"')
        if self.profile and (given := {"keep", "region", "allocation", "start"} & self.model_fields_set):
            raise ValueError(f"profile gives the coefficients and their shares, so drop {min(given)}")
        if self.allocation == "uniform" and self.start != "uniform":
            raise ValueError('allocation = "uniform" needs start = "uniform"')
        return self


class Adapt(Table):
    backbone: Model = hub.BACKBONE
    bgr: bool = False
    mean: float | tuple[float, float, float] = 0.0
    std: float | tuple[float, float, float] = 1.0
    size: PositiveInt = 112
    finetune: NonNegativeFloat = 0.0
    start: Model | None = None
    rank: PositiveInt = 128
    width: PositiveInt = 32
    statistics_crops: PositiveInt = 16_384
    importance_crops: PositiveInt = 1024
    picture_phase: Fraction = 0.0
    picture_weight: NonNegativeFloat = 0.0
    pixel_weight: NonNegativeFloat = 0.05
    feature_weight: NonNegativeFloat = 1.0
    perceptual: Model | None = None
    perceptual_weight: PositiveFloat = 1.0
    reframe: Fraction = 0.0

    def pixels(self) -> Pixels:
        return Pixels(bgr=self.bgr, mean=self.mean, std=self.std, size=self.size)


class Scratch(Table):
    network: Literal["ir18", "ir50", "mobile"] = "ir18"
    width: PositiveInt = 64
    dimension: PositiveInt = 512
    loss: Literal["arcface", "cosface"] = "arcface"
    scale: PositiveFloat = 64.0
    margin: Fraction = 0.4


class Optimizer(Table):
    kind: Literal["adamw", "muon", "sgd"] = "adamw"
    learning_rate: PositiveFloat = 0.002
    weight_decay: NonNegativeFloat = 5e-4
    batch: int = Field(default=32, ge=2)
    epochs: PositiveInt = 10
    steps: PositiveInt | None = None
    milestones: list[PositiveInt] | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    checkpoint_steps: PositiveInt = 500


class Privacy(Table):
    epsilon: PositiveFloat
    delta: float = Field(1e-6, gt=0, lt=1)
    unit: Literal["person", "photo"] = "person"
    photos_per_person: PositiveInt = 4
    clip: PositiveFloat = 1.0
    public: list[Folder] = Field(min_length=1)
    physical_batch: PositiveInt = 8


class Recipe(Table):
    """The tables of a recipe file. docs/training.md explains each key."""

    name: Annotated[str, AfterValidator(_check_name)]
    seed: NonNegativeInt = 0
    data: Data
    budget: Budget
    adapt: Adapt | None = None
    scratch: Scratch | None = None
    optimizer: Optimizer = Optimizer()
    privacy: Privacy | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.adapt is None) == (self.scratch is None):
            raise ValueError("give either an [adapt] or a [scratch] table")
        if self.scratch and self.budget.start == "importance":
            raise ValueError('start = "importance" needs the backbone of an [adapt] table')
        if self.adapt and (self.budget.keep or 0) > MAX_ADAPTED:
            raise ValueError(f"[adapt] takes a budget.keep of at most {MAX_ADAPTED}")
        if self.privacy and self.data.balance:
            raise ValueError('DP-SGD does its own sampling: drop data.balance and use unit = "person"')
        return self

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        root: str | os.PathLike[str] | None = None,
        changes: Iterable[str] = (),
    ) -> Self:
        """Read a TOML file. Its paths are relative to `root`, by default its own folder.

        Each of `changes` sets a value, as "optimizer.steps=10" does, or removes one: "budget.keep=".
        """
        path = Path(path)
        try:
            tables = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise RecipeError(f"Cannot read {path} as a TOML recipe in UTF-8: {error}") from error
        for change in changes:
            dotted, equals, text = (part.strip() for part in change.partition("="))
            name, _, key = dotted.rpartition(".")
            table = tables.setdefault(name, {}) if name else tables
            if not equals or not isinstance(table, dict):
                raise RecipeError(
                    f"Cannot apply {change!r}. Write TABLE.KEY=VALUE, as in optimizer.steps=10."
                )
            try:
                table[key] = tomllib.loads(f"value = {text}")["value"]
            except ValueError:  # a shell has taken the quotes off a string
                table[key] = text
            if not text:
                del table[key]
        return cls.parse(tables, root=path.parent if root is None else root)

    @classmethod
    def parse(cls, tables: Mapping[str, Any], *, root: str | os.PathLike[str] = ".") -> Self:
        """A recipe from nested dictionaries."""
        try:
            return cls.model_validate(tables, context={"root": root})
        except ValidationError as error:
            faults = "; ".join(_explain(fault) for fault in error.errors())
            raise RecipeError(f"The recipe is refused: {faults}.") from error

    def settings(self) -> dict[str, Any]:
        """What decides the result, by dotted key, with each path cut down to its last part."""
        settings: dict[str, Any] = {"seed": self.seed}
        for name, table in self:
            if isinstance(table, Table):
                settings |= {f"{name}.{key}": value for key, value in table.model_dump(mode="json").items()}
        for key in settings.keys() & {"data.train", "privacy.public"}:
            settings[key] = [Path(path).name for path in settings[key]]
        for key in ("data.detector", "budget.profile", "adapt.backbone", "adapt.start", "adapt.perceptual"):
            if Path(settings.get(key) or "").is_absolute():
                settings[key] = Path(settings[key]).name
        return {key: value for key, value in settings.items() if key not in INCIDENTAL}

    def export_options(self, learned_backbone: Path | None) -> list[str]:
        """The options with which `pyprivface export` takes the same models as this run."""
        models = {
            "detector": self.data.detector,
            "backbone": learned_backbone or (self.adapt and self.adapt.backbone),
        }
        options = ["--samples"] * ("sample" in models.values())
        options += [f"--{name}={model}" for name, model in models.items() if model != "sample"]
        if self.adapt and not learned_backbone:  # a learned one has its pixel handling built in
            for name, value in self.adapt.model_dump(
                include={"bgr", "mean", "std", "size"}, exclude_defaults=True
            ).items():
                options.append(
                    "--bgr" if name == "bgr" else f"--{name}={str(value).strip('()').replace(' ', '')}"
                )
        return options


def _explain(fault: Mapping[str, Any]) -> str:
    *tables, key = fault["loc"] or ("recipe",)
    where = ".".join(map(str, [*tables, key]))
    if fault["type"] != "extra_forbidden":
        return f"{where}: {fault['msg'].removeprefix('Value error, ')}"
    table: Any = Recipe.model_fields[tables[0]].annotation if tables else Recipe
    known = list((get_args(table) or (table,))[0].model_fields)
    close = difflib.get_close_matches(key, known, n=1)
    hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
    return f"unknown key {where} ({hint})"
