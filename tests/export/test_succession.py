"""export --succeeds"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pyprivface import Capture, Encoder, Gallery, Key, Release
from pyprivface.errors import MismatchError
from pyprivface.export import succession
from pyprivface.intake import Intake
from pyprivface.thresholds import Thresholds


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def photos(people, seed, *, shared=0.0):
    """Four signatures of each person. `shared` adds one direction to all, which makes strangers alike."""
    centres = np.repeat(np.random.default_rng(people).normal(size=(people, 64)), 4, axis=0)
    noise = np.random.default_rng(seed).normal(size=centres.shape)
    return unit(centres + 0.5 * noise + shared), np.arange(len(centres)) // 4


def stand_in(vectors, labels, **manifest):
    thresholds = Thresholds.fit(vectors, labels)
    return SimpleNamespace(thresholds=thresholds, fingerprint=b"old", path="old", manifest=manifest)


def test_an_int8_export_keeps_the_gallery_and_the_clients(cli, release, face_folder, tmp_path):
    capture, encoder, key = Capture(release), Encoder(release), Key.generate()
    with Gallery(tmp_path / "people.db", release, key) as gallery:
        gallery.enroll("Ada", encoder.encode(capture.protect(face_folder / "s1/1.png")))
    options = "--faces", face_folder, "--samples", "--precision", "int8", "--succeeds", release.path
    printed = cli("export", "--out", tmp_path / "int8", *options).out
    newer = Release.open(tmp_path / "int8")
    size = sum(file.stat().st_size for file in newer.path.iterdir())
    assert f"Size: {size / 1e6:.1f} MB. Latency: " in printed
    assert newer.digest in printed and release.fingerprint.hex()[:12] in printed
    assert newer.comparable == {release.fingerprint, newer.fingerprint} != {newer.fingerprint}
    (tmp_path / "sealed").write_bytes(
        encoder.encode(capture.protect(face_folder / "s1/1.png")).seal(key.public)
    )
    with Gallery(tmp_path / "people.db", newer, key) as gallery:
        for file in tmp_path / "sealed", face_folder / "s1/1.png":
            assert gallery.verify("Ada", Intake(newer, key).signature(file), false_match_rate=0.01)


def test_the_stated_rate_holds_for_old_signatures_whose_strangers_are_more_alike():
    (earlier, labels), (later, _) = photos(200, 1, shared=0.3), photos(200, 2)
    thresholds = Thresholds.fit(later, labels)
    step = succession.measure(stand_in(earlier, labels), earlier, thresholds, later, labels)
    unseen, labels = photos(300, 3, shared=0.3)
    strangers = (unseen @ unseen.T)[labels[:, None] != labels]
    assert np.mean(strangers >= thresholds.threshold(1e-3)) > 2e-3
    assert np.mean(strangers >= thresholds.threshold(1e-3) + step.margin) <= 1e-3


@pytest.mark.parametrize("kept", [0, 32], ids=["another backbone", "half the same"])
def test_signatures_of_another_space_are_refused_with_the_other_way(kept):
    (earlier, labels), (later, _) = photos(100, 1), photos(100, 2)
    later[:, kept:] = later[:, kept:][:, ::-1]
    with pytest.raises(MismatchError, match="Migration"):
        succession.measure(stand_in(earlier, labels), earlier, Thresholds.fit(later, labels), later, labels)


def test_a_chain_of_releases_goes_on_until_its_losses_add_up(release, people):
    first = succession.Succession("aa" * 16, found_alone=0.9, found_across=0.89, margin=0.25)
    worn = replace(first, fingerprint="bb" * 16, found_across=0.7)
    old = replace(release, manifest=release.manifest | {"succeeds": [vars(first), vars(worn)]})
    signatures = Encoder(release).encode_crops(people.crops)
    thresholds, entries = succession.succeed([old], release.thresholds, signatures, people)
    assert [entry["fingerprint"] for entry in entries] == [release.fingerprint.hex(), first.fingerprint]
    assert thresholds.threshold() >= release.thresholds.threshold() + 0.25 - 1e-9
    newer = replace(release, manifest=release.manifest | {"succeeds": entries})
    assert "bbbbbbbbbbbb" in succession.describe(newer, [old])[-1]
