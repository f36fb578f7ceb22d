"""A gallery of a million signatures: enrolment, opening and search, against FAISS and NumPy.

    python bench/gallery.py [--rows N] [--postgres URL]

URL is a scratch database; the run works in a schema of its own and drops it. The signatures are synthetic.
"""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import faiss
import numpy as np

from pyprivface import Gallery, Key, Release, Signature
from pyprivface.kernels import active_target, thread_count
from pyprivface.thresholds import Thresholds

DIMENSION, K, BATCHES = 128, 10, (16, 256)


def population(rng, count):
    """Unit vectors in a narrow cone, like dlib's, where two strangers have a cosine near 0.82. That is
    harder for an 8-bit scan than vectors all over the sphere."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(DIMENSION, DIMENSION)))[0]
    spread = (0.11 * np.exp(-np.arange(DIMENSION) / 35))[:, None] * turn
    vectors = (
        rng.standard_normal((count, DIMENSION), np.float32) @ spread.astype(np.float32) + DIMENSION**-0.5
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def synthetic_release(folder, rng):
    """No models, but thresholds with a cohort of the full size."""
    thresholds = Thresholds.fit(population(rng, 2000), np.arange(2000)).to_bytes()
    files = dict.fromkeys(["capture.profile", "detector.onnx", "encoder.onnx"], b"")
    return Release.write(folder, files | {"thresholds.json": thresholds}, {"dimension": DIMENSION})


def scratch_schema(url, stack):
    import psycopg

    admin, schema = stack.enter_context(psycopg.connect(url, autocommit=True)), f"bench_{os.urandom(6).hex()}"
    admin.execute(f"CREATE SCHEMA {schema}")
    stack.callback(admin.execute, f"DROP SCHEMA {schema} CASCADE")
    return f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"


def median_ms(call, inputs):
    time.sleep(0.2)  # until the last library's threads have stopped spinning
    times = []
    for item in inputs:
        start = time.perf_counter()
        call(item)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def baselines(vectors, queries, offsets):
    """They are timed on the plain inner product, which spares them the offsets."""
    index = faiss.IndexFlatIP(DIMENSION)
    index.add(vectors)
    times = {
        "NumPy": median_ms(lambda query: (vectors @ query).argmax(), queries[:30]),
        "FAISS": median_ms(lambda query: index.search(query[None], 1), queries[:30]),
    }
    times |= {n: median_ms(lambda batch: index.search(batch, K), [queries[:n]] * 3) for n in BATCHES}
    index = faiss.IndexFlatIP(DIMENSION + 1)
    index.add(np.c_[vectors, -offsets])
    return times, index.search(np.c_[queries, np.ones(len(queries), np.float32)], K)


def measure(location, release, signatures, probes, times, expected):
    key, names = Key.generate(), [f"person {row}" for row in range(len(signatures))]
    with Gallery(location, release, key) as writer:
        bulk = median_ms(lambda _: (writer.enroll_many(names, signatures, insist=True), len(writer)), [None])
        print(f"  bulk enrolment with insist, until searchable  {1e3 * len(names) / bulk:,.0f} a second")
        opened = []
        opening = median_ms(lambda _: opened.append(Gallery(location, release, key)), [None])
        print(f"  open  {opening / 1e3:.2f} s")
        with opened.pop() as gallery:
            one, rival = median_ms(gallery.identify, probes[:100]), min(times["NumPy"], times["FAISS"])
            print(f"  one search  {one:.3g} ms, {rival / one:.1f}x the faster of NumPy and FAISS")
            for n in BATCHES:
                batch = median_ms(lambda batch: gallery.candidates(batch, K), [probes[:n]] * 3)
                print(f"  {n} searches for the top {K}  {batch:.3g} ms, {times[n] / batch:.1f}x FAISS")
            found = np.array([[int(m.name.split()[1]) for m in top] for top in gallery.candidates(probes, K)])
            same = (np.sort(found) == np.sort(expected[1])).all(1)
            ties = np.diff(expected[0]) > -1e-6  # float32 sums in another order may swap these
            swapped = (found != expected[1]) & ~(
                np.pad(ties, [(0, 0), (0, 1)]) | np.pad(ties, [(0, 0), (1, 0)])
            )
            print(f"  same top {K} as FAISS, in order  {(same & ~swapped.any(1)).sum()} of {len(probes)}")
            print(f"  verify  {median_ms(lambda probe: gallery.verify(names[0], probe), probes):.3g} ms")
            add = median_ms(lambda probe: writer.enroll("newcomer", probe, insist=True), probes[:50])
            print(f"  one more enrolment with insist  {add:.3g} ms")
            add = median_ms(lambda n: writer.enroll_each([f"new {n}"], [probes[n]]), range(100, 150))
            print(f"  one more enrolment, compared with everyone  {add:.3g} ms")
            add = median_ms(lambda n: writer.enroll_each(map(str, n), probes[150:250]), [range(100)])
            print(f"  100 more, compared with everyone  {add:.3g} ms")
            seen = median_ms(
                lambda p: (writer.enroll("newcomer", p, insist=True), gallery.identify(p)), probes[50:100]
            )
            print(f"  one more with insist, then found by another matcher  {seen:.3g} ms")
            print(f"  forget  {median_ms(writer.forget, names[:: max(1, len(names) // 20)]):.3g} ms")
        print(f"  rotate  {median_ms(writer.rotate, [release.path / os.urandom(6).hex()]) / 1e3:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--postgres", metavar="URL")
    arguments = parser.parse_args()
    rng = np.random.default_rng(1)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        release = synthetic_release(folder, rng)
        vectors, queries = population(rng, arguments.rows), population(rng, max(BATCHES))  # strangers
        times, expected = baselines(vectors, queries, release.thresholds.offsets(vectors))
        print(f"{len(vectors):,} signatures, {thread_count()} threads, {active_target()}")
        print(f"One search: NumPy {times['NumPy']:.3g} ms, FAISS {times['FAISS']:.3g} ms")
        print("FAISS batches: " + ", ".join(f"{n} in {times[n]:.0f} ms" for n in BATCHES))
        signatures, probes = (
            [Signature(v, release.fingerprint) for v in part] for part in (vectors, queries)
        )
        stores = {"SQLite": folder / "people.db"}
        if arguments.postgres:
            stores["PostgreSQL"] = scratch_schema(arguments.postgres, stack)
        for name, location in stores.items():
            print(name)
            measure(location, release, signatures, probes, times, expected)


if __name__ == "__main__":
    main()
