"""The table and plots of docs/profiles.md: python export/ablations.py DATA WORK

Each compact row is a short run of ablation.toml with one change, and each dctdp row one of dctdp.toml.
Rows already in WORK are kept.
"""

import json
import sys
from pathlib import Path

from benchmark import Benchmark
from matplotlib.figure import Figure

from pyprivface import Profile, progress
from pyprivface.train import Recipe, plot_budget, plot_channels, train

HERE = Path(__file__).parent
RUNS = {
    "uniform": ["budget.allocation=uniform"],
    "learned": [],
    "learned, range penalty": ["budget.range_penalty=1e-4"],
    "learned, entropy penalty": ["budget.entropy_penalty=0.1"],
    "learned, min-max ranges": ["budget.range=minmax"],
}
REGULARISERS = ["budget.range_penalty=1e-4", "budget.entropy_penalty=0.1"]
DCTDP_RUNS = {
    f"dctdp: mean epsilon {mean}{', regularised' * bool(penalties)}": [
        f"budget.epsilon_mean={mean}",
        *penalties,
    ]
    for mean in (0.5, 4)
    for penalties in ([], REGULARISERS)
}


def measured(label: str, profile: Profile) -> dict:
    path = work / f"{label}.json"
    if not path.exists():
        path.write_text(json.dumps(benchmark.figures(profile, draws=1)))
    return json.loads(path.read_text())


def plot(rows: list[tuple[str, Profile, dict]], unprotected: float, path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    measures = {"lfw_accuracy_percent": "LFW accuracy, %", "linear_decoder_psnr_db": "Linear decoder, dB"}
    for axes, (key, title) in zip(figure.subplots(1, 2), measures.items(), strict=True):
        for series, style in (("shipped", "ko-"), ("dctdp", "s--"), *zip(RUNS, "D^v<x", strict=True)):
            chosen = [row for row in rows if row[0] == series or row[0].startswith(f"{series}:")]
            axes.plot(
                [row[1].epsilon_total for row in chosen], [row[2][key] for row in chosen], style, label=series
            )
        axes.set(xscale="log", xlabel="epsilon_total", ylabel=title)
        axes.grid(alpha=0.3)
    figure.axes[0].axhline(unprotected, color="grey", linestyle=":", label="unprotected")
    figure.axes[0].legend(loc="lower left")
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    data, work = (Path(argument).resolve() for argument in sys.argv[1:3])
    progress.show()
    benchmark, runs, rows = Benchmark(data, work / "crops"), {}, []
    for label, changes in RUNS.items():
        recipe = Recipe.load(
            HERE / "ablation.toml", root=data, changes=[f"data.cache={work / 'crops'}", *changes]
        )
        runs[label] = Profile.load(train(recipe, work / label, report=print).profile)
        rows.append((label, runs[label], measured(label, runs[label])))
    for label, changes in DCTDP_RUNS.items():
        recipe = Recipe.load(
            HERE / "dctdp.toml", root=data, changes=[f"data.cache={work / 'crops'}", *changes]
        )
        profile = Profile.load(train(recipe, work / label, report=print).profile)
        rows.append((label, profile, measured(label, profile)))
    shipped = {name: Profile.load(name) for name in ("strict", "balanced", "accurate")}
    rows += [(f"shipped: {name}", profile, profile.card["figures"]) for name, profile in shipped.items()]

    print(f"| unprotected | | | {(unprotected := benchmark.unprotected()):.2f} | | |")
    for label, profile, figures in rows:
        accuracy, psnr = figures["lfw_accuracy_percent"], figures["linear_decoder_psnr_db"]
        sent = f"{profile.epsilon_total:,.0f} | {profile.span.size:,}"
        print(f"| {label} | {sent} | {accuracy:.2f} | {psnr:.1f} | {figures['stem_psnr_db']:.1f} |")
    plot(rows, unprotected, work / "tradeoff.png")
    allocations = {"balanced": shipped["balanced"]} | {label: runs[label] for label in list(RUNS)[1:4]}
    plot_budget(allocations, work / "budget.png")
    plot_budget(shipped, HERE.parent / "docs" / "budget.png")
    plot_channels(benchmark.known[0], runs, work / "channels.png")  # of a real face, so not for the docs
