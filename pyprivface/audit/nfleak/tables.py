"""A run of the protocol as Markdown, beside what Joshi and Wang (2026) report for Market-1501."""

import math
from collections.abc import Iterable
from dataclasses import astuple

import numpy as np

from pyprivface.audit.nfleak.protocol import Run
from pyprivface.audit.pressure import State, highest

PAPER = {  # P_guess and vRPI at order 2, on all 751 training identities
    "R1": {"A0": (0.288, 4.33), "A1": (0.160, 1.66), "A3": (0.407, 4.72), "A4": (0.507, 5.09)},
    "R2": {"A0": (0.749, 6.21), "A1": (0.538, 5.00), "A3": (0.706, 5.94), "A4": (0.730, 6.01)},
    "R3": {"A0": (0.753, 5.93), "A1": (0.537, 4.99), "A3": (0.709, 5.94), "A4": (0.724, 6.01)},
    "R4": {"A0-Graph": (0.737, 5.67), "A2": (0.752, 6.36)},
}


def _table(heading: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def _ladder_row(ladders: list[dict[str, State]], release: str, attacker: str) -> list[str]:
    found = [highest([ladder[release][attacker]]) for ladder in ladders]
    values = np.array([astuple(figures) for figures in found if figures])
    (estimate, bound, guess), spread = values.mean(0), values.std(0)
    ours = [f"{guess:.3f} ± {spread[2]:.3f}", f"{estimate:.2f} ± {spread[0]:.2f}", f"{bound:.2f}"]
    return [release, attacker, *ours, "{:.3f} / {:.2f}".format(*PAPER[release][attacker])]


def markdown(run: Run) -> str:
    ladders, diagnostics = run.ladders, run.diagnostics
    photos = ", ".join(f"{count:,} {role}" for role, count in run.photos.items())
    parts = [
        f"{run.people} people (log N = {math.log(run.people):.2f}); mean ± standard "
        f"deviation over {len(ladders)} seed(s). Photos of the first: {photos}.",
        _table(
            ["release", "attacker", "P_guess", "vRPI_2", "lower bound", "paper, Market-1501"],
            (_ladder_row(ladders, release, attacker) for release in PAPER for attacker in PAPER[release]),
        ),
    ]
    sweeps = {"mask": diagnostics.mask, "temperature": diagnostics.temperature, "zipf": diagnostics.zipf}
    for name, sweep in sweeps.items():
        first, second = np.transpose(list(sweep.values()))
        rows = {"R1": first, "R2": second, "rise": second - first}
        cells = ([label, *(f"{value:.2f}" for value in row)] for label, row in rows.items())
        parts.append(_table([name, *sweep], cells))
    shared = diagnostics.overlap
    parts.append(
        "Overlap: {:.2f} + {:.2f} - {:.2f} = {:.2f}".format(*shared.alone, shared.joint, shared.overlap)
    )
    return "\n\n".join(parts)
