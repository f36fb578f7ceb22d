import json

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

from pyprivface import samples
from pyprivface.audit import (
    AuditError,
    GateError,
    audit_bank,
    audit_encoder,
    audit_features,
    audit_graph,
    outside,
)
from pyprivface.audit.ledger import Ledger
from pyprivface.capture.photo import decode
from pyprivface.cli import app
from pyprivface.models.builder import Graph
from pyprivface.people import list_photos


def patch_encoder(path, rows, columns):
    """A weak encoder: sixteen grey averages of one part of the aligned face."""
    graph = Graph()
    x = graph.Slice(graph.input("image", np.float32, (3, 112, 112)), *np.transpose([rows, columns]), [2, 3])
    x = graph.Flatten(graph.Conv(x, np.full((1, 3, 8, 8), 1 / 192), strides=[8, 8]))
    onnx.save(graph.model(graph.Sub(x, graph.ReduceMean(x, axes=[1])), "features", (16,)), path)
    return path


def test_two_parts_of_the_face_cost_more_together_and_the_gate_sees_it(orl, ledger, tmp_path, monkeypatch):
    monkeypatch.setattr(outside, "load_people", lambda *_: orl[1])  # align once, not four times
    options = {"faces": orl[0], "detector": samples.detector(), **ledger}
    eye = audit_encoder(patch_encoder(tmp_path / "eye.onnx", (32, 64), (24, 56)), name="eye", **options)
    eye.record()
    mouth_file = patch_encoder(tmp_path / "mouth.onnx", (72, 104), (40, 72))
    mouth = audit_encoder(mouth_file, name="mouth", **options)
    for figure in ("estimate", "lower_bound", "p_guess"):
        singles = max(eye.summary["alone"][figure], mouth.summary["alone"][figure])
        assert mouth.summary["joint"][figure] > singles + 0.05
    limit = max(eye.summary["estimate"], mouth.summary["alone"]["estimate"]) + 0.05
    with pytest.raises(GateError, match="together with the rest"):
        audit_encoder(mouth_file, name="mouth", max_vrpi=limit, **options)
    alone = audit_encoder(
        mouth_file, name="mouth", max_vrpi=limit, **options | {"ledger": tmp_path / "empty"}
    )
    assert "within the limit" in alone.summary["verdict"]


def test_an_encoder_gets_pixels_in_its_own_layout_and_fixed_batch(crowd, ledger, tmp_path):
    folder, _ = crowd(people=4, photos=4)
    graph = Graph()
    model = graph.model(graph.Flatten(graph.input("image", np.float32, (8, 8, 3))), "features", (192,))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 3
    onnx.save(model, tmp_path / "flat.onnx")
    audit_encoder(
        tmp_path / "flat.onnx", folder, name="flat", mean=(1, 2, 3), std=2, bgr=True, **ledger
    ).record()
    expected = [
        ((decode(path)[..., ::-1] - np.array([1, 2, 3])) / 2).ravel() for _, path in list_photos(folder)
    ]
    assert np.allclose(Ledger(ledger["ledger"], ledger["key"]).entries()[0].artifact.features, expected)


def test_a4_fine_tunes_an_outside_backbone(orl, ledger, tmp_path):
    graph = Graph()
    x = graph.Flatten(graph.Sub(graph.input("image", np.float32, (1, 12, 12)), 110.0))
    x = graph.MatMul(x, np.random.default_rng(0).normal(0, 1e-4, (144, 8)))
    onnx.save(graph.model(x, "features", (8,)), tmp_path / "random.onnx")
    options = {"name": "random", "deep": True, **ledger}
    state = audit_encoder(tmp_path / "random.onnx", orl[0], **options).data["history"][0]["alone"]
    assert state["A4"]["pressures"][1]["p_guess"] > state["A0"]["pressures"][1]["p_guess"] + 0.03


@pytest.mark.parametrize("over_people", [False, True])
def test_bank_and_graph_join_the_ledger_from_the_command_line(crowd, features_of, tmp_path, over_people):
    folder, labels = crowd()
    graph = np.arange(20)[:, None] if over_people else labels[:, None] * 10 + np.arange(10)
    arrays = {"features": features_of(labels, 0.5), "bank": features_of(np.arange(20), 1000), "graph": graph}
    for kind, array in arrays.items():
        np.save(tmp_path / f"{kind}.npy", array)
        result = CliRunner().invoke(
            app, ["audit", "add", kind, f"{tmp_path / kind}.npy", "--faces", str(folder)]
        )
        assert result.exit_code == 0, result.exception
    shown = CliRunner().invoke(
        app, ["audit", "show", "--faces", str(folder), "--json", "--out", str(tmp_path)]
    )
    _, bank, last = json.loads(shown.stdout)["history"]
    assert "encoder" in bank["alone"]["A2"]["missing"]
    assert (
        bank["joint"]["A2"]["pressures"][1]["p_guess"] > bank["joint"]["A0"]["pressures"][1]["p_guess"] + 0.1
    )
    assert last["joint"]["A0-Graph"]["pressures"][1]["lower_bound"] > 0
    assert "3 releases" in (tmp_path / "audit.html").read_text()
    listed = CliRunner().invoke(app, ["audit", "rows", "--faces", str(folder), "--people"])
    assert listed.stdout.splitlines() == [f"Secret Name {person:03}" for person in range(20)]


@pytest.mark.parametrize(
    ("audit", "array", "message"),
    [
        (audit_features, np.ones((15, 4)), "Expected 16 rows"),
        (audit_features, np.full((16, 4), np.nan), "NaN"),
        (audit_features, np.ones(16), "two-dimensional"),
        (audit_features, np.array([[{}]], object), "numpy.save"),
        (audit_bank, np.ones((4, 4)), "Add the encoder"),
        (audit_graph, np.full((16, 2), 16), "from -1 to 15"),
        (audit_graph, np.zeros((16, 2)), "integers"),
    ],
)
def test_a_wrong_array_is_named(crowd, tmp_path, audit, array, message):
    np.save(tmp_path / "array.npy", array)
    with pytest.raises(AuditError, match=message):
        audit(tmp_path / "array.npy", crowd(people=4, photos=4)[0], name="array")
