"""Runs the manual: each page's Python blocks, top to bottom, except those marked `no-run`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture
def workplace(release, all_faces, tmp_path, monkeypatch):
    shutil.copytree(release.path, tmp_path / "release")
    shutil.copytree(all_faces, tmp_path / "faces")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, workplace):
    result = subprocess.run([sys.executable, "-c", "\n".join(blocks(page))], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_camera_example_names_the_person_in_a_video(workplace, cli):
    places = "--release", "release", "--gallery", "people.db", "--key", "keys/key"
    cli("keygen", "--key", "keys/key")
    assert cli("enroll", "s1", "faces/s1", *places).code == 0
    video = cv2.VideoWriter("visit.avi", cv2.VideoWriter_fourcc(*"MJPG"), 5, (184, 224))
    for photo in ("s1/1", "s1/3", "s1/7", None):
        video.write(cv2.resize(cv2.imread(f"faces/{photo or 's1/1'}.png") * bool(photo), (184, 224)))
    video.release()
    script = ROOT / "export/examples/camera.py"
    lines = subprocess.check_output(
        [sys.executable, script, *places[1::2], "visit.avi"], text=True
    ).splitlines()
    assert len(lines) == 4 and any("s1" in line for line in lines[:3]) and "no face" in lines[3]
