import csv
import io
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from pyprivface.audit import audit_features


@pytest.fixture
def hostile(crowd, features_of):
    """A report in which the names of the release and of a user's own attacker are markup and formulas."""
    folder, labels = crowd()

    def oracle(evidence):
        return lambda photos: np.eye(20)[labels[photos]]

    name = "=1+1<img src=x onerror=alert(1)>"
    return audit_features(features_of(labels, 0), folder, name=name, attackers={"@<b id=x>": oracle})


def test_a_users_attacker_counts_and_names_stay_text(hostile):
    assert hostile.summary["p_guess"] == pytest.approx(1) and hostile.summary["lower_bound"] > 2.8
    rows = list(csv.DictReader(io.StringIO(hostile.files()["audit.csv"].decode())))
    assert rows[-1]["release"].startswith("'=1+1") and rows[-1]["attacker"].startswith("'@")
    assert {row["estimate"] for row in rows if row["attacker"] == "A2"} == {""}
    assert not re.search(b"<img|<b id", hostile.files()["audit.html"])


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium on the PATH"
)
def test_a_browser_shows_the_verdict_first(hostile, tmp_path):
    hostile.save(tmp_path / "report")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += f" user-data-dir={tmp_path / 'profile'}" + " no-sandbox" * (os.geteuid() == 0)
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        (tmp_path / "report/audit.html").as_uri(),
    ]
    page = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert re.findall('<section id="(.*?)"', page) == ["verdict", "pressure", "details"]
    assert "took away nearly all" in page and "Missing: no prototype bank" in page
    assert page.index("Missing:") > page.index('id="details"') and '<svg id="history"' in page
    assert "<h1>Privacy audit: =1+1&lt;img" in page
