"""Strangers let in, and members found, when one bad camera spoils every photo alike.

    python bench/doorway.py LFW_TEST RELEASE [RELEASE ...] [--leave-out FILE] [--ways NAME ...]

360 people are dealt into six galleries of 60, each enrolled by one photo and then searched by the other 300.
A refused photo enrols nobody, is kept out as a stranger, and is missed as a member. The releases must share a
detector. Members come by with another photo, where the damage is of a kind that capture should mend.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from spoiling import HELD_OUT, TUNED, spoil

from pyprivface import Capture, Encoder, Gallery, Key, Release, Signature
from pyprivface.batches import each_photo
from pyprivface.capture.photo import decode
from pyprivface.errors import PhotoError
from pyprivface.evaluate.pairs import read_names
from pyprivface.people import list_photos

GALLERIES, MEMBERS = 6, 60
PEOPLE = GALLERIES * MEMBERS
MENDED = {
    "good": [0],
    "dim": [0.25],
    "hazy": [0.5, 0.3],
    "leaning": [15, 27, 45, 135],
    "on its side": [90, 180, 270],
}


def choose_photos(folder, left_out):
    """Everyone's first photo, and then everyone's second."""
    photos = defaultdict(list)
    for name, path in list_photos(folder):
        photos[name].append(path)
    people = [own for name, own in photos.items() if len(own) > 1 and name not in left_out]
    chosen = np.random.default_rng(0).choice(len(people), PEOPLE, replace=False)
    return [decode(people[person][number]) for number in (0, 1) for person in chosen]


def signatures_of(crops, encoder):
    """By the photo's position, without those that capture or the thresholds refuse."""
    rows = [row for row, crop in enumerate(crops) if not isinstance(crop, PhotoError)]
    if not rows:
        return {}
    release, vectors = encoder.release, encoder.encode_crops(np.stack([crops[row] for row in rows]))
    pairs = zip(rows, vectors, release.thresholds.refused(vectors), strict=True)
    return {row: Signature(vector, release.fingerprint) for row, vector, refused in pairs if not refused}


def doorway(signatures, release):
    """The shares of strangers let in and of members found."""
    let_in = found = 0
    for start in range(0, PEOPLE, MEMBERS):
        members = range(start, start + MEMBERS)
        with (
            tempfile.TemporaryDirectory() as folder,
            Gallery(f"{folder}/db", release, Key.generate()) as gallery,
        ):
            usable = [person for person in members if person in signatures]
            gallery.enroll_each(map(str, usable), [signatures[person] for person in usable])
            strangers = [signatures[row] for row in range(PEOPLE) if row in signatures and row not in members]
            let_in += sum(map(bool, gallery.identify(strangers)))
            for person in members:
                match = PEOPLE + person in signatures and gallery.identify(signatures[PEOPLE + person])
                found += bool(match) and match.name == str(person)
    return let_in / (GALLERIES * (PEOPLE - MEMBERS)), found / PEOPLE


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path)
    parser.add_argument("releases", type=Release.open, nargs="+")
    parser.add_argument("--leave-out", type=read_names, default=set())
    parser.add_argument("--ways", nargs="+", default=["good", *TUNED, *HELD_OUT])
    options = parser.parse_args()
    photos, capture = choose_photos(options.photos, options.leave_out), Capture(options.releases[0])
    encoders = [Encoder(release) for release in options.releases]
    print("| way | strength |", *(f"{r.path.name}: refused | let in | found |" for r in options.releases))
    for way in options.ways:
        for strength in (TUNED | HELD_OUT).get(way, (None, [0]))[1]:
            visits = strength in MENDED.get(way, [])
            spoiled = [spoil(p, way, strength) if strength else p for p in photos[: PEOPLE * (1 + visits)]]
            crops = list(each_photo(lambda photo: capture.crop(photo, "central"), spoiled))
            print(f"| {way}{' (held out)' * (way in HELD_OUT)} | {strength} |", end="")
            for encoder in encoders:
                signatures = signatures_of(crops, encoder)
                let_in, found = doorway(signatures, encoder.release)
                members = f"{found:.1%}" if visits else ""
                print(f" {1 - len(signatures) / len(crops):.1%} | {let_in:.2%} | {members} |", end="")
            print(flush=True)


if __name__ == "__main__":
    main()
