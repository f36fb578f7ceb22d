"""What comparing faces at enrolment costs honest people, and how many mistakes it catches.

    python bench/gallery_mistakes.py RELEASE FACES [--leave-out FILE]

FACES has a subfolder for each person, none of whom set the release's thresholds. Everyone with three usable
photos is enrolled by three, all into one gallery. FILE names subfolders to leave out, one a line.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from pyprivface import Gallery, Key, Release
from pyprivface.batches import each_photo
from pyprivface.errors import PhotoError
from pyprivface.intake import Intake
from pyprivface.people import list_photos

ROUNDS = 5


def signatures_by_person(release, folder, leave_out):
    photos = [(name, path) for name, path in list_photos(folder) if name not in leave_out]
    counts = Counter(name for name, _ in photos)
    photos = [(name, path) for name, path in photos if counts[name] >= 3]
    intake, people = Intake(release, Key.generate(), face="central", files=len(photos)), defaultdict(list)
    for (name, _), made in zip(photos, each_photo(lambda p: intake.signature(p[1]), photos), strict=True):
        if not isinstance(made, PhotoError):
            people[name].append(made)
    return {name: own for name, own in people.items() if len(own) >= 3}


def refusals(release, *batches):
    """Enrols batches of {name: signatures} in a new gallery. Returns the last one's refused positions."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Gallery(Path(folder, "g"), release, Key.generate()) as gallery,
    ):
        for batch in batches:
            rows = [(name, at, one) for name, own in batch.items() for at, one in enumerate(own)]
            refused = gallery.enroll_each([row[0] for row in rows], [row[2] for row in rows]).refused
    return [rows[row][:2] for row in refused]


def measure(release, people, rng):
    """Yields (what, how many, out of how many) for one random choice of photos."""
    people = {name: [own[i] for i in rng.permutation(len(own))] for name, own in people.items()}
    three = {name: own[:3] for name, own in people.items()}
    yield "honest enrolments of three that lose a photo", len(dict(refusals(release, three))), len(three)

    names = rng.permutation(list(people)).tolist()
    half = len(names) // 2
    members, outsiders = names[:half], names[half : 2 * half]
    for own in 2, 3:
        mixed = {m: [people[o][0], *people[m][:own]] for m, o in zip(members, outsiders, strict=True)}
        caught = sum(at == 0 for _, at in refusals(release, mixed))
        yield f"outsiders caught beside {own} photos of the member", caught, half

    again = {f"{name} again": own[3:6] for name, own in people.items() if len(own) >= 6}
    again = dict(list(again.items())[:100])
    lost = Counter(name for name, _ in refusals(release, three, again))
    yield "second names, with three other photos, refused whole", list(lost.values()).count(3), len(again)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release")
    parser.add_argument("faces")
    parser.add_argument("--leave-out", type=Path)
    arguments = parser.parse_args()
    release, rng = Release.open(arguments.release), np.random.default_rng(0)
    leave_out = set(arguments.leave_out.read_text().split()) if arguments.leave_out else set()
    people = signatures_by_person(release, arguments.faces, leave_out)
    counts, totals = Counter(), Counter()
    for _ in range(ROUNDS):
        for what, count, total in measure(release, people, rng):
            counts[what] += count
            totals[what] += total
    print(f"{len(people)} people, {ROUNDS} choices of photos")
    for what, total in totals.items():
        print(f"{what}: {counts[what] / max(total, 1):.2%} ({counts[what]} of {total})")


if __name__ == "__main__":
    main()
