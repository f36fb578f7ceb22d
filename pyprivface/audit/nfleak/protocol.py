"""The ladder R1 to R4 under every attacker, and the four diagnostics. Needs the `train` extra."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from huggingface_hub import hf_hub_download

from pyprivface.audit.attackers import ATTACKERS, attack
from pyprivface.audit.attackers.evidence import Artifact, Evidence, Features, unit
from pyprivface.audit.attackers.retrieval import gallery_scores, retrieval
from pyprivface.audit.errors import AuditError
from pyprivface.audit.nfleak.dataset import load_dataset
from pyprivface.audit.nfleak.encoders import LadderEncoder, ladder_encoders
from pyprivface.audit.pressure import CONFIDENCE, State
from pyprivface.audit.pressure.measurement import Measurement, Scores, measure
from pyprivface.audit.pressure.metrics import Floats, overlap
from pyprivface.audit.split import WITH_EXPOSURE, Indices, Split, by_label
from pyprivface.batches import batch_count
from pyprivface.files import StrPath
from pyprivface.progress import track

MASK = 0.2
MASKS = (0.0, 0.1, 0.2, 0.3, 0.4)
TEMPERATURES = (0.025, 0.05, 0.1, 0.2, 0.5, 1.0)
ZIPF_EXPONENTS = (0.0, 0.5, 1.0, 1.5)
NEIGHBOURS = 10
ROLES = ("exposure", "gallery", "validation", "query")
HUB_WEIGHTS = {18: "timm/resnet18.a1_in1k", 50: "timm/resnet50.a1_in1k"}


SWEPT = ("A0", "A3")


@dataclass(frozen=True)
class Point:
    """One attacker at order 2."""

    p_guess: float
    phi: float
    vrpi: float  # the plug-in estimate

    @classmethod
    def of(cls, measurement: Measurement, prior: Floats) -> Self:
        pressure = measurement.at(2.0)
        phi = np.linalg.norm(prior / prior.sum()) * math.exp(pressure.estimate / 2)
        return cls(pressure.p_guess, float(phi), pressure.estimate)


Sweep = dict[str, dict[str, list[Point]]]  # for each setting and attacker: R1, and R1 with R2


@dataclass(frozen=True)
class Overlap:
    """A0's estimates at order 2, for the three encoders."""

    alone: list[float]
    joint: float
    overlap: float


@dataclass(frozen=True)
class Diagnostics:
    mask: Sweep
    temperature: Sweep
    zipf: Sweep
    overlap: Overlap


@dataclass(frozen=True)
class Run:
    epochs: int
    attack_epochs: int
    ladders: list[dict[str, State]]  # for each seed, by release
    people: int
    photos: dict[str, int]  # of the first seed, by role
    diagnostics: Diagnostics


def _imagenet_weights(depth: int, given: StrPath | None) -> Path:
    try:
        return Path(given or hf_hub_download(HUB_WEIGHTS[depth], "model.safetensors"))
    except Exception as error:  # the HTTP client's errors share no base with the hub's
        raise AuditError(
            f"Cannot download {HUB_WEIGHTS[depth]}: {error}\nPass its model.safetensors as --resnet{depth}."
        ) from error


def _bank(features: Features, split: Split) -> Features:
    """Each person's mean exposure feature."""
    runs = by_label(split.labels[split.exposure])
    return unit(np.stack([features[split.exposure[run]].mean(0) for run in runs]))


def _graph(features: Features, split: Split) -> Indices:
    """Each gallery photo's nearest others."""
    gallery = features[split.gallery]
    count = min(NEIGHBOURS, len(gallery) - 1)
    graph = np.full((len(features), count), -1)
    for rows in np.array_split(np.arange(len(gallery)), batch_count(len(gallery), 1024)):
        distances = -gallery[rows] @ gallery.T
        distances[np.arange(len(rows)), rows] = np.inf
        graph[split.gallery[rows]] = split.gallery[np.argpartition(distances, count - 1)[:, :count]]
    return graph


def _releases(encoders: Sequence[LadderEncoder], split: Split, attack_epochs: int) -> list[Artifact]:
    few, full, imagenet = (encoder.features(MASK) for encoder in encoders)
    return [
        Artifact("R1", few, tuner=partial(encoders[0].tuned, epochs=attack_epochs)),
        Artifact("R2", full, tuner=partial(encoders[1].tuned, epochs=attack_epochs)),
        Artifact("R3", imagenet),
        Artifact("R4", bank=_bank(full, split), bank_encoder="R2", graph=_graph(full, split)),
    ]


def _ladder(releases: Sequence[Artifact], split: Split) -> dict[str, State]:
    risk = (1 - CONFIDENCE) / len(releases)
    return {r.name: attack(releases[:count], split, ATTACKERS, risk) for count, r in enumerate(releases, 1)}


def _diagnostics(encoders: Sequence[LadderEncoder], split: Split) -> Diagnostics:
    uniform = np.ones(split.people)
    ranks = np.random.default_rng(0).permutation(split.people) + 1.0

    def evidence(chosen: Sequence[LadderEncoder], mask: float = MASK) -> Evidence:
        return Evidence([Artifact("", encoder.features(mask)) for encoder in chosen], split)

    def attacks(mask: float) -> dict[str, list[Scores]]:
        states = [evidence(encoders[:count], mask) for count in (1, 2)]
        return {name: [ATTACKERS[name](state) for state in states] for name in SWEPT}

    def point(scores: Scores, prior: Floats = uniform, **settings: Any) -> Point:
        return Point.of(measure(scores, split, orders=[2.0], prior=prior, **settings), prior)

    def points(attackers: dict[str, list[Scores]], **settings: Any) -> dict[str, list[Point]]:
        return {name: [point(scores, **settings) for scores in states] for name, states in attackers.items()}

    by_mask = {mask: attacks(mask) for mask in track(MASKS, "Masks")}
    usual = by_mask[MASK]
    fused = [evidence(encoders[:count]).features for count in (1, 2)]

    def at_temperature(temperature: float) -> dict[str, list[Point]]:
        """A0's temperature also pools each person's photos, so it goes inside."""
        cosines = [gallery_scores(features, split, temperature) for features in fused]
        return points({"A0": cosines}, temperature=1.0) | points({"A3": usual["A3"]}, temperature=temperature)

    singles = [point(retrieval(evidence([encoder]))).vrpi for encoder in encoders]
    joint = point(retrieval(evidence(encoders))).vrpi
    return Diagnostics(
        mask={str(mask): points(attackers) for mask, attackers in by_mask.items()},
        temperature={str(temperature): at_temperature(temperature) for temperature in TEMPERATURES},
        zipf={str(exponent): points(usual, prior=ranks**-exponent) for exponent in ZIPF_EXPONENTS},
        overlap=Overlap(singles, joint, overlap(singles, joint)),
    )


def run_nfleak(
    folder: StrPath,
    cache: StrPath,
    *,
    seeds: int = 3,
    epochs: int = 10,
    attack_epochs: int = 4,
    resnet18: StrPath | None = None,
    resnet50: StrPath | None = None,
) -> Run:
    """Each seed deals its own split and trains its own encoders; the first also serves the diagnostics.

    `cache` keeps weights and features, so that a stopped run goes on from its last finished step.
    """
    if min(seeds, epochs, attack_epochs) < 1:
        raise AuditError("Seeds and epochs must be 1 or more.")
    data = load_dataset(Path(folder))
    weights = {18: _imagenet_weights(18, resnet18), 50: _imagenet_weights(50, resnet50)}
    ladders = []
    for seed in track(range(seeds), "Seeds"):
        split = Split.deal(data.labels, data.tracks, shares=WITH_EXPOSURE, seed=seed)
        encoders = ladder_encoders(
            data.images, split, weights=weights, mask=MASK, epochs=epochs, seed=seed, cache=Path(cache)
        )
        ladders.append(_ladder(_releases(encoders, split, attack_epochs), split))
        if not seed:
            photos = {role: len(getattr(split, role)) for role in ROLES}
            diagnostics = _diagnostics(encoders, split)
    return Run(epochs, attack_epochs, ladders, split.people, photos, diagnostics)
