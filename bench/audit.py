"""A0 at four orders on 100,000 queries and 10,000 people, against the plain NumPy formula.

python bench/audit.py [--queries N] [--people N]

Each contender runs in a process of its own, so that the peak memory is its own.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from pyprivface.audit import ATTACKERS, Artifact, Evidence, Split, measure
from pyprivface.audit.attackers.evidence import unit
from pyprivface.audit.attackers.retrieval import gallery_scores
from pyprivface.audit.pressure.metrics import ORDERS
from pyprivface.audit.split import GALLERY, QUERY, VALIDATION
from pyprivface.batches import batch_count

DIMENSION, GALLERY_PHOTOS, TEMPERATURE = 128, 3, 0.04


def simulate(people, queries):
    rng = np.random.default_rng(0)
    counts = {GALLERY: GALLERY_PHOTOS * people, VALIDATION: people, QUERY: queries}
    labels = np.concatenate([np.sort(np.arange(count) % people) for count in counts.values()])
    features = rng.standard_normal((len(labels), DIMENSION), np.float32)
    features += 0.7 * rng.standard_normal((people, DIMENSION), np.float32)[labels]
    return unit(features), Split(
        labels, np.repeat(list(counts), list(counts.values())), np.arange(len(labels))
    )


def plain(features, split):
    """The formulas as printed, on 1,000 queries at a time: all at once would take 12 GB."""
    gallery, norms, terms = features[split.gallery.reshape(-1, GALLERY_PHOTOS).T.ravel()], [], []
    for photos in np.array_split(split.query, batch_count(len(split.query), 1000)):
        q = np.exp(features[photos] @ gallery.T / TEMPERATURE).reshape(len(photos), GALLERY_PHOTOS, -1)
        q = q.sum(1).astype(float)  # in float32 the tenth powers would be subnormal, and far slower
        q /= q.sum(1, keepdims=True)
        truth = q[np.arange(len(q)), split.labels[photos]]
        norms.append([np.linalg.norm(q, alpha, axis=1) for alpha in ORDERS])
        terms.append([(truth / norm) ** (alpha - 1) for alpha, norm in zip(ORDERS, norms[-1], strict=True)])
    phi = np.hstack(norms).mean(1, dtype=float)
    return [
        np.log(split.people) + alpha / (alpha - 1) * np.log(p) for alpha, p in zip(ORDERS, phi, strict=True)
    ]


def given_temperature(features, split):
    """The same estimates, with certified bounds and calibration."""
    result = measure(gallery_scores(features, split, TEMPERATURE), split, temperature=1.0)
    return [pressure.estimate for pressure in result.pressures]


def whole_attack(features, split):
    """As an audit runs it, with every temperature fitted on validation photos."""
    result = measure(ATTACKERS["A0"](Evidence([Artifact("simulated", features)], split)), split)
    return [pressure.estimate for pressure in result.pressures]


def run(contender, people, queries):
    data = simulate(people, queries)
    start = time.perf_counter()
    estimates = contender(*data)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak, estimates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--people", type=int, default=10_000)
    sizes = parser.parse_args()
    print(f"| A0 | seconds | peak MB | speed-up | estimates at orders {ORDERS} |\n|---|---|---|---|---|")
    baseline = None
    for contender in (plain, given_temperature, whole_attack):
        with ProcessPoolExecutor(1) as pool:
            seconds, peak, estimates = pool.submit(run, contender, sizes.people, sizes.queries).result()
        baseline = baseline or seconds
        figures = ", ".join(f"{estimate:.3f}" for estimate in estimates)
        name = contender.__name__.replace("_", " ")
        print(f"| {name} | {seconds:.1f} | {peak / 1e6:.0f} | {baseline / seconds:.1f}x | {figures} |")


if __name__ == "__main__":
    main()
