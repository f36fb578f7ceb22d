"""Kills a writer at random moments of enrolment, erasure and key rotation, and checks what is left.

    python bench/gallery_kills.py [--kills N] [--postgres URL]

After each kill, exactly one key must open the gallery, every acknowledged change must be there, the change
under way must be there in full or not at all, and nobody forgotten may be back.
"""

import argparse
import itertools
import json
import multiprocessing
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np

from pyprivface import Gallery, Key, Signature
from pyprivface.gallery import WrongKeyError


def signature_of(name, release):
    vector = np.random.default_rng(list(name.encode())).normal(size=release.dimension)
    return Signature(vector / np.linalg.norm(vector), release.fingerprint)


def write_for_ever(location, release, key_path, people, seed, log):
    """Logs each change before making it, and again once it is acknowledged."""
    rng, people = np.random.default_rng(seed), sorted(people)
    gallery = Gallery(location, release, Key.load(key_path))
    with log.open("a", buffering=1) as lines:
        for step in itertools.count():
            verb, count = (
                rng.choice(["enroll", "forget", "rotate"], p=[0.42, 0.42, 0.16]),
                rng.choice([1, 3, 40]),
            )
            if verb == "enroll":
                subject = [f"{seed}.{step}.{i}" for i in range(count)]
                people += subject
                change = partial(gallery.enroll_many, subject, [signature_of(n, release) for n in subject])
            elif verb == "forget":
                subject = [people.pop(rng.integers(len(people))) for _ in range(min(count, len(people)))]
                change = partial(gallery.forget, subject)
            else:
                subject = str(key_path.with_name(f"{seed}.{step}.key"))
                change = partial(gallery.rotate, subject)
            print(json.dumps([verb, subject]), file=lines)
            change()
            print('["acknowledged", null]', file=lines)


def applied(state, verb, subject):
    people, key_path = state
    if verb == "rotate":
        return people, Path(subject)
    return people | set(subject) if verb == "enroll" else people - set(subject), key_path


def kill_repeatedly(location, release, folder, kills, start_with=5000):
    """Returns how many kills fell into each kind of change. Raises AssertionError at the first fault."""
    rng, tally, log = np.random.default_rng(0), Counter(), folder / "changes.log"
    state = {f"first.{i}" for i in range(start_with)}, folder / "first.key"
    Key.generate().save(state[1])
    known = {name: signature_of(name, release) for name in state[0]}
    with Gallery(location, release, Key.load(state[1])) as gallery:
        gallery.enroll_many(known, known.values())

    for seed in range(kills):
        log.write_text("")
        arguments = location, release, state[1], state[0], seed, log
        writer = multiprocessing.get_context("fork").Process(target=write_for_ever, args=arguments)
        writer.start()
        began = time.perf_counter()
        while writer.is_alive() and "acknowledged" not in log.read_text():
            time.sleep(0.001)
        time.sleep(
            rng.uniform(0, 2) * (time.perf_counter() - began)
        )  # a few changes, on a machine of any speed
        writer.kill()
        writer.join()
        assert writer.exitcode == -9, "the writer failed by itself"

        outcomes, under_way = [state], None
        for verb, subject in map(json.loads, log.read_text().split("\n")[:-1]):
            under_way = None if verb == "acknowledged" else verb
            tally["acknowledged changes"] += not under_way
            outcomes = [*outcomes, applied(outcomes[0], verb, subject)] if under_way else outcomes[1:]
        tally[f"kills during {under_way}" if under_way else "kills between changes"] += 1

        found = []
        for key_path in dict.fromkeys([state[1], *(path for _, path in outcomes if path.exists())]):
            with (
                suppress(WrongKeyError),
                Gallery(location, release, Key.load(key_path), create=False) as gallery,
            ):
                gallery.forget([])  # as a writer, this waits for a server that is still committing
                gallery.check()
                names = [person.name for person in gallery.people()]
                known |= {name: signature_of(name, release) for name in names if name not in known}
                matches = gallery.candidates([known[name] for name in names], 1)
                assert [top[0].name for top in matches] == names, "a signature changed"
                found.append((set(names), key_path))
        assert len(found) == 1, f"kill {seed}: {len(found)} keys open the gallery"
        assert found[0] in outcomes, f"kill {seed}: a change was lost, half made or undone"
        state = found[0]
    return tally


def main():
    from gallery import scratch_schema, synthetic_release

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--postgres", metavar="URL")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        release = synthetic_release(folder, np.random.default_rng(0))
        location = scratch_schema(arguments.postgres, stack) if arguments.postgres else folder / "people.db"
        tally = kill_repeatedly(location, release, folder, arguments.kills)
    print(f"{arguments.kills} kills lost nothing and brought nobody back:", dict(sorted(tally.items())))


if __name__ == "__main__":
    main()
