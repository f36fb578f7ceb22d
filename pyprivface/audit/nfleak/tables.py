"""A run of the protocol as Markdown, beside what Joshi and Wang (2026) report for Market-1501."""

import math
from collections.abc import Iterable

import numpy as np

from pyprivface.audit.nfleak.protocol import SWEPT, Point, Run, Sweep
from pyprivface.audit.pressure.measurement import Measurement

_ON_ENCODERS = ("A0", "A1", "A3", "A4")
ROWS = {"R1": _ON_ENCODERS, "R2": _ON_ENCODERS, "R3": _ON_ENCODERS, "R4": ("A0-Graph", "A2")}
# P_guess in the paper's table for the 736 identities with four photos or more, which are those used here.
PAPER = {("R1", "A0"): 0.197, ("R2", "A0"): 0.547, ("R1", "A3"): 0.368, ("R2", "A3"): 0.691}


def _table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _over_seeds(values: list[float], *, digits: int) -> str:
    """One seed has no spread to show, and 0 would read as certainty."""
    spread = f" ± {np.std(values):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"


def _ladder_row(run: Run, release: str, attacker: str) -> list[str]:
    results = [ladder[release][attacker] for ladder in run.ladders]
    measured = [result for result in results if isinstance(result, Measurement)]
    points = [Point.of(result, np.ones(run.people)) for result in measured]
    guesses, estimates = [point.p_guess for point in points], [point.vrpi for point in points]
    return [
        release,
        attacker,
        _over_seeds(guesses, digits=3),
        f"{np.mean([point.phi for point in points]):.2f}",
        _over_seeds(estimates, digits=2),
        f"{np.mean([result.at(2.0).lower_bound for result in measured]):.2f}",
        str(PAPER.get((release, attacker), "")),
    ]


def _sweep_table(name: str, sweep: Sweep) -> str:
    rows = []
    for attacker in SWEPT:
        for state, release in enumerate(("R1", "R2")):
            points = (setting[attacker][state] for setting in sweep.values())
            rows.append(
                [f"{attacker}, {release}", *(f"{p.p_guess:.3f} / {p.phi:.3f} / {p.vrpi:.2f}" for p in points)]
            )
    return _table([name, *sweep], rows)


def markdown(run: Run) -> str:
    ladders, diagnostics = run.ladders, run.diagnostics
    photos = ", ".join(f"{count:,} {role}" for role, count in run.photos.items())
    seeds = f"mean ± standard deviation over {len(ladders)} seeds" if len(ladders) > 1 else "one seed"
    parts = [
        f"{run.people} people (log N = {math.log(run.people):.2f}); {seeds}. Photos of the first: {photos}.",
        _table(
            ["release", "attacker", "P_guess", "Phi_2", "vRPI_2", "lower bound", "paper's P_guess, N = 736"],
            (_ladder_row(run, release, attacker) for release in ROWS for attacker in ROWS[release]),
        ),
        "The sweeps give P_guess / Phi_2 / vRPI_2.",
        _sweep_table("mask", diagnostics.mask),
        _sweep_table("temperature", diagnostics.temperature),
        _sweep_table("zipf", diagnostics.zipf),
    ]
    shared = diagnostics.overlap
    singles = " + ".join(f"{single:.2f}" for single in shared.alone)
    parts.append(f"Overlap of the three encoders: {singles} - {shared.joint:.2f} = {shared.overlap:.2f}")
    return "\n\n".join(parts)
