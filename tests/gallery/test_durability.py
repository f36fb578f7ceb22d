import runpy
from pathlib import Path

import pytest

from pyprivface.gallery import replica

kill_repeatedly = runpy.run_path(Path(__file__).parents[2] / "bench" / "gallery_kills.py")["kill_repeatedly"]


def test_kills_lose_nothing_and_bring_nobody_back(location, bare_release, tmp_path, small_chunks):
    assert kill_repeatedly(location, bare_release, tmp_path, 12, start_with=300)["acknowledged changes"]


def test_that_check_catches_a_gallery_that_does_not_forget(bare_release, tmp_path, monkeypatch):
    monkeypatch.setattr(replica.Change, "erase", lambda *_: 1)
    with pytest.raises(AssertionError, match="lost, half made or undone"):
        kill_repeatedly(tmp_path / "people.db", bare_release, tmp_path, 12, start_with=100)
