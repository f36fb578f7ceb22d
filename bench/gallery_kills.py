"""Kills a writer at random moments of enrolment, erasure, upgrades and key rotations, and checks the rest.

    python bench/gallery_kills.py [--kills N] [--postgres URL]

After each kill, exactly one key must open the gallery, every acknowledged change must be there, the change
under way must be there in full or not at all, and nobody forgotten may be back. An upgrade is the first
enrolment under a release that succeeds the others. A full rotation is to a fresh key, which must inherit.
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

from pyprivface import Gallery, Key, PublicKey, Release, Signature
from pyprivface.gallery import WrongEncoderError, WrongKeyError

VERBS = {"enroll": 0.2, "forget": 0.3, "upgrade": 0.3, "rotation": 0.08, "full rotation": 0.12}


def signature_of(name, release):
    vector = np.random.default_rng(list(name.encode())).normal(size=release.dimension)
    return Signature(vector / np.linalg.norm(vector), release.fingerprint)


def successor(release, folder, seed):
    """Another encoder, without a model, that takes the signatures of `release` and of all before it."""
    files = {name: release.read(name) for name in release.manifest["files"]}
    files["encoder.onnx"] = b"\x12\x08%08d" % seed  # an ONNX model with only a producer's name
    succeeds = [{"fingerprint": fingerprint.hex()} for fingerprint in release.comparable]
    return Release.write(folder, files, {"dimension": release.dimension, "succeeds": succeeds})


def write_for_ever(location, releases, key_path, people, seed, log):
    """Logs each change before making it, and again once it is acknowledged."""
    rng, people = np.random.default_rng(seed), sorted(people)
    release, newer = releases
    gallery = Gallery(location, newer, Key.load(key_path))
    with log.open("a", buffering=1) as lines:
        for step in itertools.count():
            verb, count = rng.choice(list(VERBS), p=list(VERBS.values())), rng.choice([1, 3, 40])
            if verb == "upgrade":
                verb, release = "enroll" if release is newer else verb, newer
            if verb in ("enroll", "upgrade"):
                subject = [f"{seed}.{step}.{i}" for i in range(count)]
                people += subject
                signatures = [signature_of(name, release) for name in subject]
                change = partial(gallery.enroll_many, subject, signatures, insist=True)
            elif verb == "forget":
                subject = [people.pop(rng.integers(len(people))) for _ in range(min(count, len(people)))]
                change = partial(gallery.forget, subject)
            else:
                subject = str(key_path.with_name(f"{seed}.{step}.key"))
                if verb == "full rotation":
                    Key.generate().save(subject)
                change = partial(gallery.rotate, subject)
            print(json.dumps([verb, subject]), file=lines)
            change()
            print('["acknowledged", null]', file=lines)


def applied(state, verb, subject):
    people, key_path, upgraded = state
    if verb.endswith("rotation"):
        return people, Path(subject), upgraded
    people = people - set(subject) if verb == "forget" else people | set(subject)
    return people, key_path, upgraded or verb == "upgrade"


def opens(location, release, key):
    with suppress(WrongEncoderError), Gallery(location, release, key):
        return True
    return False


def kill_repeatedly(location, release, folder, kills, start_with=5000):
    """Returns how many kills fell into each kind of change. Raises AssertionError at the first fault."""
    rng, tally, log = np.random.default_rng(0), Counter(), folder / "changes.log"
    state = {f"first.{i}" for i in range(start_with)}, folder / "first.key", False
    Key.generate().save(state[1])
    (ledger_secret,) = Key.load(state[1]).lineage(b"ledger")
    known = {name: signature_of(name, release) for name in state[0]}
    with Gallery(location, release, Key.load(state[1])) as gallery:
        gallery.enroll_many(known, known.values(), insist=True)

    for seed in range(kills):
        log.write_text("")
        newer = successor(release, folder, seed)
        arguments = location, (release, newer), state[1], state[0], seed, log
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
        for key_path in dict.fromkeys([state[1], *(path for _, path, _ in outcomes if path.exists())]):
            with (
                suppress(WrongKeyError),
                Gallery(location, newer, Key.load(key_path), create=False) as gallery,
            ):
                gallery.forget([])  # as a writer, this waits for a server that is still committing
                gallery.check()
                names = [person.name for person in gallery.people()]
                known |= {name: signature_of(name, release) for name in names if name not in known}
                matches = gallery.candidates([known[name] for name in names], 1)
                assert [top[0].name for top in matches] == names, "a signature changed"
                assert all(map(gallery.was_erased, state[0] - set(names))), "an erasure left no mark"
                found.append((set(names), key_path, not opens(location, release, Key.load(key_path))))
        assert len(found) == 1, f"kill {seed}: {len(found)} keys open the gallery"
        assert found[0] in outcomes, f"kill {seed}: a change was lost, half made or undone"
        people, key_path, upgraded = found[0]
        key = Key.load(key_path)
        assert ledger_secret in key.lineage(b"ledger"), f"kill {seed}: the ledgers were cut off"
        assert key_path.name == "first.key" or PublicKey.load(f"{key_path}.pub") == key.public
        state, release = (people, key_path, False), newer if upgraded else release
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
