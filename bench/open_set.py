"""Strangers let in and members found by a release's default thresholds, on people whom it has never seen.

    python bench/open_set.py PAIRS.txt --photos DIR --release DIR [--cache FILE.npz]

The second table shows thresholds from small folders: each is fitted on a few of these people, and measured
on the others.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyprivface import Release, progress
from pyprivface.evaluate import Pairs, open_set
from pyprivface.evaluate.run import encode_photos
from pyprivface.thresholds import Thresholds


def signatures(pairs, release, draws, cache):
    if cache and cache.exists() and (saved := np.load(cache))["fingerprint"].tobytes() == release.fingerprint:
        return list(saved["vectors"])
    vectors = encode_photos(pairs.paths, release, draws).protected
    if cache:
        np.savez(cache, vectors=vectors, fingerprint=np.frombuffer(release.fingerprint, np.uint8))
    return vectors


def release_table(vectors, labels, thresholds):
    cosine = replace(thresholds, cohort=replace(thresholds.cohort, weight=0.0))
    print("| people | signatures | strangers let in | found | in hindsight | ratio | plain cosine |")
    print("|---" * 7 + "|")
    for photos in 1, 3:
        for people in 10, 100, 1000:
            result, plain = (
                open_set(vectors, labels, t, people, photos=photos) for t in (thresholds, cosine)
            )
            print(
                f"| {people:,} | {result.signatures:,.0f} | "
                f"{result.strangers_let_in:.3%}{'*' * result.extrapolated} "
                f"| {result.members_found:.1%} | {result.members_found_in_hindsight:.1%} "
                f"| {result.members_found / result.members_found_in_hindsight:.2f} "
                f"| {plain.members_found_in_hindsight:.1%} |"
            )
    print("* extrapolated. The plain cosine has its best threshold in hindsight.\n")


def small_folder_table(vectors, labels, folders=20):
    rng, usable = np.random.default_rng(0), ~np.isnan(vectors[:, 0])
    print("| people in the folder | strangers let in, mean | worst folder | found | in hindsight |")
    print("|---" * 5 + "|")
    for people in 5, 10, 20, 40, 100:
        results = []
        for _ in range(folders):
            inside = np.isin(
                labels, rng.choice(np.flatnonzero(np.bincount(labels) > 1), people, replace=False)
            )
            thresholds = Thresholds.fit(vectors[inside & usable], labels[inside & usable])
            result = open_set([vectors[~inside]], labels[~inside], thresholds, 10)
            results.append([result.strangers_let_in, result.members_found, result.members_found_in_hindsight])
        (let_in, found, hindsight), worst = np.mean(results, 0), np.max(results, 0)[0]
        print(f"| {people} | {let_in:.3%} | {worst:.3%} | {found:.1%} | {hindsight:.1%} |")
    print(f"10 people enrolled by one photo; {folders} folders of each size")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--release", type=Release.open, required=True)
    parser.add_argument(
        "--draws", type=int, default=2, help="of the noise; the 20 galleries take them in turn"
    )
    parser.add_argument("--cache", type=Path, help="keeps the signatures of these pairs, unencrypted")
    arguments = parser.parse_args()
    progress.show()
    pairs = Pairs.read(arguments.pairs, arguments.photos)
    vectors = signatures(pairs, arguments.release, arguments.draws, arguments.cache)
    release_table(vectors, pairs.labels, arguments.release.thresholds)
    small_folder_table(vectors[0], pairs.labels)


if __name__ == "__main__":
    main()
