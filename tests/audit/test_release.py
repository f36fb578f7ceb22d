import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from PIL import Image

from pyprivface import Profile, Release, _native, samples
from pyprivface.audit import AuditError, GateError, audit_features, audit_release
from pyprivface.audit.leaks import learned
from pyprivface.export import export_release
from pyprivface.export.linear_stem import linear_stem
from pyprivface.models.builder import Graph
from pyprivface.people import People


def subset(people, rows):
    names, labels = np.unique([people.names[label] for label in people.labels[rows]], return_inverse=True)
    return People(people.crops[rows], labels, names.tolist(), [people.paths[row] for row in rows], [])


@pytest.fixture(scope="module")
def made(orl, tmp_path_factory):
    """A small release, and what exports it: its backbone measures one edge in each block."""
    folder = tmp_path_factory.mktemp("made")
    graph = Graph()
    edge = np.repeat([1e-3, -1e-3], 32).reshape(1, 1, 8, 8).repeat(3, 1)
    usual = (orl[1].crops.mean(0).sum(2).reshape(14, 8, 14, 8) * edge[0, 0][:, None]).sum((1, 3)).ravel()
    x = graph.Flatten(graph.Conv(graph.input("crop", np.float32, (3, 112, 112)), edge, strides=[8, 8]))
    onnx.save(graph.model(graph.Sub(x, usual), "embedding", (196,)), folder / "backbone.onnx")
    profile = Profile.calibrate(orl[1].crops[::4], epsilon_total=20_000, keep=600)
    profile = replace(profile, stem=linear_stem(profile, orl[1].crops[::4]).SerializeToString())
    for person in orl[1].names[:12]:
        shutil.copytree(orl[0] / person, folder / "faces" / f"Secret {person}")
    options = {
        "faces": folder / "faces",
        "profile": profile,
        "backbone": folder / "backbone.onnx",
        "detector": samples.detector(),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        export_release(folder / "release", ledger=folder / "ledger", pictures=folder / "faces.png", **options)
    return Release.open(folder / "release"), options


def test_every_party_is_attacked_and_packets_leak_more_than_nothing(made):
    leaks = json.loads(made[0].read("audit.json"))["leaks"]
    attempts = {(attempt["holds"], attempt["decoder"]): attempt for attempt in leaks["attempts"]}
    packets = ("one packet", "4 packets averaged", "16 packets averaged")
    rows = ("one encrypted row", "one locked signature", "one signature")
    decoded = {(holds, decoder) for holds in packets for decoder in ("linear", "stem")}
    assert attempts.keys() == {("nothing", "mean face"), *((holds, "linear") for holds in rows), *decoded}
    baseline, packet = attempts["nothing", "mean face"], attempts["one packet", "linear"]
    assert packet["psnr"] > baseline["psnr"] + 1 and packet["ssim"] > baseline["ssim"]
    assert baseline["named"] == pytest.approx(1 / leaks["lineup"])
    assert packet["named"] > 2 * baseline["named"]
    assert all(attempts[holds, "linear"]["psnr"] < baseline["psnr"] + 0.2 for holds in rows[:2])
    assert "--deep" in leaks["missing_decoders"]["learned"]


def test_a_shipped_report_holds_no_face_name_or_path(made):
    release, options = made
    for name in ("audit.html", "audit.json", "audit.csv"):
        text = release.read(name).decode()
        assert not re.search(r"Secret|\.png|<img|data:|https?:|<script", text)
        assert str(options["faces"].parent) not in text
    assert Image.open(release.path.parent / "faces.png").height == 11 * 112


def test_a_failed_gate_writes_no_release(made, ledger, tmp_path):
    with pytest.raises(GateError, match="above the limit"):
        export_release(tmp_path / "out" / "release", max_vrpi=0.2, **made[1], **ledger)
    assert not list((tmp_path / "out").iterdir()) and not ledger["ledger"].exists()


def test_the_gate_judges_the_deployment_that_is_named(made, ledger, cli, tmp_path):
    exported = export_release(tmp_path / "a", max_vrpi=0.1, deployment="personal-key", **made[1], **ledger)
    assert "personal-key deployment is within the limit of 0.1" in exported.audit["verdict"]
    assert exported.audit["lower_bound"] > 1  # the ledger still counts what the encoder can do
    command = "audit", "release", "--release", tmp_path / "a", "--faces", made[1]["faces"]
    for options, reason in (
        (("--max-vrpi", 0.1, "--deployment", "thin-client"), "above the limit"),
        (("--max-vrpi", 0.1, "--deployment", "cloud"), "Choose one of"),
        (("--deployment", "edge"), "--max-vrpi too"),
    ):
        done = cli(*command, *options)
        assert done.code and reason in done.err


def test_a_lock_that_leaks_fails_the_gate_and_the_report_says_so(made, orl, monkeypatch):
    monkeypatch.setattr(_native, "lock", lambda secret, vectors: vectors)
    people = subset(orl[1], list(range(120)))
    with pytest.raises(GateError, match="personal-key deployment is above"):
        audit_release(made[0], people, max_vrpi=0.1, deployment="personal-key")
    personal = audit_release(made[0], people).summary["deployments"]["personal-key"]
    assert personal["exposed"] and "could name" in personal["finding"] and "Find out" in personal["remedy"]


def test_the_report_opens_with_the_release_and_each_deployment(made, orl):
    opening = made[0].read("audit.html").decode().partition('id="deployments"')[0]
    facts = made[0].manifest["files"]["encoder.onnx"], "backbone.onnx", "epsilon 20,000", "fp32", "It matches"
    for text in (*facts, "On device.", "Personal key.", "Edge.", "Thin client.", "with no protection"):
        assert text in opening
    later = audit_release(made[0], subset(orl[1], [0, 1, 10, 11]))
    assert made[0].digest.encode() in later.files()["audit.html"]


def test_the_command_exits_non_zero_above_the_limit(made):
    command = [
        "audit",
        "release",
        "--release",
        made[0].path,
        "--faces",
        made[1]["faces"],
        "--max-vrpi",
        "0.2",
    ]
    done = subprocess.run([sys.executable, "-m", "pyprivface", *command], capture_output=True, text=True)
    assert done.returncode != 0 and "above the limit" in done.stderr and "Traceback" not in done.stderr


def test_nothing_more_is_written_into_a_release(made, orl, crowd):
    with pytest.raises(AuditError, match="outside its folder"):
        audit_release(made[0], orl[1], pictures=made[0].path / "faces.png")
    with pytest.raises(AuditError, match="is a release"):
        audit_features(np.ones((8, 2)), crowd(people=2, photos=4)[0], name="x").save(made[0].path)


def test_people_with_one_photo_serve_only_the_decoders(made, orl):
    people = subset(orl[1], [*range(0, 400, 10), *range(1, 100, 10)])
    report = audit_release(made[0], people)
    assert (report.summary["people"], report.data["photos_left_out"]) == (10, 30)
    assert report.data["leaks"]["known_photos"] >= 30
    assert "too rough" in report.summary["verdict"]


def test_the_smallest_folder_gives_a_report(made, orl):
    report = audit_release(made[0], subset(orl[1], [0, 1, 10, 11]))
    assert report.summary["lower_bound"] == 0
    assert b"at least four people" in report.files()["audit.html"]


def test_a_deep_audit_fine_tunes_the_encoder_and_learns_a_decoder(made, orl, monkeypatch):
    monkeypatch.setattr(learned, "_STEPS", 30)
    people = subset(orl[1], [row for row in range(120) if row % 10 < 6])
    data = audit_release(made[0], people, deep=True, trained_on=people.names[:6]).data
    assert data["history"][0]["alone"]["A4"]["pressures"][1]["p_guess"] > 3 / 12
    scores = {
        a["decoder"]: a["psnr"] for a in data["leaks"]["attempts"] if a["holds"] in ("one packet", "nothing")
    }
    assert scores["learned"] > scores["mean face"] + 1
    learned_from = {a["holds"] for a in data["leaks"]["attempts"] if a["decoder"] == "learned"}
    assert {"one signature", "one locked signature"} <= learned_from
    assert (data["membership"]["members"], data["membership"]["others"]) == (6, 6)
