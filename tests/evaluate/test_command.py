import shutil

import pytest
from PIL import Image

from pyprivface import samples


def test_evaluate_counts_a_photo_without_a_face_as_an_error(cli, release, face_folder, tmp_path):
    for person in range(1, 7):
        shutil.copytree(face_folder / f"s{person}", tmp_path / f"s{person}")
    Image.new("RGB", (200, 200), "grey").save(tmp_path / "s1" / "7.png")
    lines = [f"s{p} 1 {i}\ns{p} 1 s{p % 6 + 1} {i}" for p in range(1, 7) for i in (2, 3, 4)]
    (tmp_path / "pairs.txt").write_text("\n".join([*lines, "s1 1 7", "s1 7 s2 1", "s1 2 7", "s1 7 s3 1"]))
    options = (
        "--release",
        release.path,
        "--draws",
        2,
        "--plots",
        tmp_path / ".plots",
        "--backbone",
        samples.backbone(),
        *("--gallery-sizes", "3, 4", "--photos-each", "1,2", "--leave-out", tmp_path / "doubles.txt"),
    )
    (tmp_path / "doubles.txt").write_text("\ufeffs6\r\n")
    result = cli("evaluate", tmp_path / "pairs.txt", *options, "--json").json
    assert (result["pairs"], result["photos"], len(result["unusable"])) == (40, 25, 1)
    assert result["unprotected"]["accuracy"] == pytest.approx(0.9, abs=0.03)
    assert len(result["protected"]["accuracy_of_each_draw"]) == 2
    assert 0.7 < result["protected"]["accuracy"] <= 0.9
    assert result["open_set"][0]["people"] == 3 and result["open_set"][0]["members_found_in_hindsight"] > 0.3
    for figures in result["open_set"], result["unprotected_open_set"]:
        assert [(row["people"], row["photos"]) for row in figures] == [(3, 1), (4, 1), (3, 2), (4, 2)]
        assert figures[1]["strangers"] == 20 * 4  # of the one person who is neither enrolled nor left out
    assert [Image.open(path).format for path in result["plots"]] == ["PNG", "PNG"]


def test_a_folder_needs_no_pairs_file(cli, release, face_folder, tmp_path):
    for person in "s1", "s2":
        shutil.copytree(face_folder / person, tmp_path / person)
    result = cli("evaluate", tmp_path, "--release", release.path)
    assert result.out.startswith("60 pairs of 12 photos") and "Protected: accuracy" in result.out
    assert "1 to 1 people" in cli("evaluate", tmp_path, "--release", release.path, "--gallery-sizes", 2).err
    assert "draws" in cli("evaluate", tmp_path, "--release", release.path, "--draws", 0).err
    unusable = "--backbone", samples.backbone(), "--std", 0
    assert "std is not 0" in cli("evaluate", tmp_path, "--release", release.path, *unusable).err
