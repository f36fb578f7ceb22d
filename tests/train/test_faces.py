import shutil

import numpy as np
import pytest
from PIL import Image

from pyprivface import _native, samples
from pyprivface.train.errors import RecipeError, TrainingError
from pyprivface.train.faces import Faces
from pyprivface.train.recipe import Data

ALIGNED = Data(train=["."], aligned=True)


def test_unreadable_and_faceless_photos_are_counted_and_named(tmp_path):
    orl, folder = samples.write_faces(tmp_path / "orl"), tmp_path / "people"
    shutil.copytree(orl / "s1", folder / "s1")
    (folder / "s1" / "broken.jpg").write_bytes(b"\xff\xd8 not a photo")
    Image.new("RGB", (200, 200), "grey").save(folder / "s1" / "wall.png")
    for _ in ("aligned", "cached"):
        faces = Faces.load([folder], Data(train=["."], detector="sample"), tmp_path / "cache")
        assert len(faces) == 10 and [path.rpartition("/")[2] for path, _ in faces.skipped] == [
            "broken.jpg",
            "wall.png",
        ]
        assert "No face" in faces.skipped[1][1]


def test_the_cache_follows_the_photos_and_repairs_itself(data, tmp_path):
    folder, cache = shutil.copytree(data / "public", tmp_path / "people"), tmp_path / "cache"
    Faces.load([folder], ALIGNED, cache).files[0].write_bytes(b"cut short")
    for _ in ("repaired", "changed"):
        crop = Faces.load([folder], ALIGNED, cache)[np.array(1)][0]
        np.testing.assert_array_equal(
            crop, _native.level(np.array([Image.open(folder / "star0" / "1.bmp")]))[0]
        )
        Image.new("RGB", (112, 112), "red").save(folder / "star0" / "1.bmp")
    assert cache.stat().st_mode & 0o077 == 0


def test_the_cache_holds_no_pixels_and_another_key_makes_its_own(data, tmp_path, monkeypatch):
    first = Faces.load([data / "public"], ALIGNED, tmp_path / "cache")
    crop = first[np.array(0)][0].numpy()
    assert crop[56].tobytes() not in first.files[0].read_bytes()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other"))
    second = Faces.load([data / "public"], ALIGNED, tmp_path / "cache")
    np.testing.assert_array_equal(second[np.array(0)][0], crop)
    second.files[0].write_bytes(first.files[0].read_bytes())
    with pytest.raises(TrainingError, match="damaged"):
        second[np.array(0)]


def test_a_folder_without_a_usable_photo_says_why(tmp_path):
    (tmp_path / "people" / "a").mkdir(parents=True)
    Image.new("RGB", (100, 90)).save(tmp_path / "people" / "a" / "1.png")
    with pytest.raises(TrainingError, match="100x90"):
        Faces.load([tmp_path / "people"], ALIGNED, tmp_path / "cache")


def test_validation_people_come_from_the_first_folder_and_are_never_trained_on(data):
    faces = Faces.load([data / "public", data / "private"], ALIGNED, data / "cache")
    rest, held = faces.hold_out(3)
    assert all(name.startswith("star") for name in held.names) and not set(held.names) & set(rest.names)
    assert (len(held), len(rest)) == (9, len(faces) - 9)
    with pytest.raises(RecipeError, match="8 people"):
        faces.hold_out(9)


def test_an_epoch_holds_each_photo_once_or_each_person_equally(data):
    faces = Faces.load([data / "public", data / "private"], ALIGNED, data / "cache")
    assert sorted(faces.draw(len(faces), 0, [1])) == list(range(len(faces)))
    assert set(np.bincount(faces.labels[faces.draw(28 * 12, 1, [1])])) == {12}
