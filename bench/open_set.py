"""Members found and strangers let in under a release's own thresholds, on people whom it has never seen.

    python bench/open_set.py PAIRS --photos DIR --release DIR [DIR ...] [--leave-out FILE] [--cache FILE.npz]

The releases share an encoder, and differ in their `--faces`. Each gets a row for each gallery, and one for
galleries whose members and strangers all come from one tight cluster of faces.
"""

import argparse
from pathlib import Path

import numpy as np

from pyprivface import Release, progress
from pyprivface.evaluate import Pairs, open_set
from pyprivface.evaluate.pairs import read_names
from pyprivface.evaluate.run import encode_photos
from pyprivface.thresholds.pooling import pool

GALLERIES = (10, 1), (60, 1), (300, 1), (1000, 1), (300, 3)
CLUSTERS, CLUSTER_PEOPLE, CLUSTER_MEMBERS = 12, 200, 40


def signatures(pairs, release, cache):
    if cache and cache.exists() and (saved := np.load(cache))["fingerprint"].tobytes() == release.fingerprint:
        return saved["vectors"]
    (vectors,) = encode_photos(pairs.paths, release).protected
    if cache:
        np.savez(cache, vectors=vectors, fingerprint=np.frombuffer(release.fingerprint, np.uint8))
    return vectors


def tight_clusters(vectors, labels):
    """Masks of the photos of the people who lie closest to a centre, which starts at a random person."""
    usable = ~np.isnan(vectors[:, 0])
    people, owners = np.unique(labels[usable], return_inverse=True)
    faces = pool(vectors[usable], owners).vectors
    for centre in np.random.default_rng(0).choice(faces, CLUSTERS, replace=False):
        for _ in range(3):
            closest = np.argsort(-faces @ centre)[:CLUSTER_PEOPLE]
            centre = faces[closest].mean(0)
        yield np.isin(labels, people[closest])


def print_row(release, gallery, results):
    shares = [(r.members_found, r.members_found_in_hindsight, r.strangers_let_in) for r in results]
    found, hindsight, let_in = np.mean(shares, axis=0)
    print(
        f"| {release.thresholds.people:,} | {gallery} | {found:.1%} | {hindsight:.1%} | {let_in:.3%} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--photos", type=Path, required=True)
    parser.add_argument("--release", type=Release.open, nargs="+", required=True)
    parser.add_argument("--leave-out", type=read_names, default=set())
    parser.add_argument("--cache", type=Path, help="keeps the signatures of these pairs, unencrypted")
    options = parser.parse_args()
    if len({release.fingerprint for release in options.release}) > 1:
        parser.error("the releases have different encoders")
    progress.show()
    pairs = Pairs.read(options.pairs, options.photos)
    inside = np.array([path.parent.name not in options.leave_out for path in pairs.paths])
    vectors, labels = signatures(pairs, options.release[0], options.cache)[inside], pairs.labels[inside]
    print("| people in --faces | gallery | found | in hindsight | strangers let in |")
    for release in options.release:
        for people, photos in GALLERIES:
            result = open_set([vectors], labels, release.thresholds, people, photos=photos)
            print_row(release, f"{people:,} by {photos}", [result])
        results = [
            open_set([vectors[inside]], labels[inside], release.thresholds, CLUSTER_MEMBERS, draws=5)
            for inside in tight_clusters(vectors, labels)
        ]
        print_row(release, f"{CLUSTER_MEMBERS} of one cluster", results)


if __name__ == "__main__":
    main()
