import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pyprivface import Key
from pyprivface.audit import AuditError, GateError, Ledger, LedgerError, Report, audit_features
from pyprivface.audit.ledger.panel import Panel, Photos


@pytest.fixture
def add(crowd, features_of, ledger):
    """Audits simulated features of one crowd, and records them."""
    folder, labels = crowd()

    def add(signal, seed=0, **options):
        report = audit_features(features_of(labels, signal, seed), folder, name="model", **ledger | options)
        report.record()
        return report

    add.folder, add.labels = folder, labels
    return add


def names(ledger):
    return [entry.artifact.name for entry in Ledger(ledger["ledger"], ledger["key"]).entries()]


def test_pressure_never_falls_and_the_ledger_gives_the_same_report_later(add, ledger):
    strong, useless = add(1.5), add(0, seed=1)
    assert useless.summary["alone"]["lower_bound"] == 0
    assert useless.summary["lower_bound"] >= strong.summary["lower_bound"] > 2.5
    assert Report.from_ledger(Ledger(ledger["ledger"], ledger["key"])).summary == useless.summary
    assert names(ledger) == ["model", "model (2)"]


def test_a_ledger_outlives_its_key_and_shuts_it_out_of_later_entries(add, ledger):
    add(1.5)
    heir = Key.generate().succeeding(ledger["key"])
    add(0, seed=1, key=heir)
    assert names(ledger | {"key": heir}) == ["model", "model (2)"]
    with pytest.raises(LedgerError):
        names(ledger)


def test_a_ledger_of_format_1_opens(tmp_path):
    """The file holds no face: each of two people's photos has its own axis as its feature."""
    ledger = Ledger(
        shutil.copy(Path(__file__).with_name("format-1.ledger"), tmp_path), Key(bytes(32), bytes(32))
    )
    (entry,) = ledger.entries()
    assert (entry.artifact.features == np.eye(2)[ledger.panel().split.labels]).all()
    assert Report.from_ledger(ledger).summary["p_guess"] == 1


def test_the_same_artifact_is_recorded_once(add, ledger):
    assert add(1).summary == add(1).summary
    assert names(ledger) == ["model"]


def test_a_repeated_release_overlaps_wholly_and_a_new_one_does_not(crowd, features_of, ledger):
    folder, labels = crowd(people=40, photos=20)
    first = features_of(labels, 0.4)
    audit_features(first, folder, name="first", **ledger).record()
    repeated = audit_features(first[:, ::-1], folder, name="the same, reordered", **ledger).data
    fresh = audit_features(features_of(labels, 0.4, seed=1), folder, name="fresh", **ledger).data
    assert repeated["alone"]["estimate"] > 0.5
    assert repeated["overlap"] == pytest.approx(repeated["alone"]["estimate"], rel=0.15)
    assert fresh["overlap"] < 0.5 * fresh["alone"]["estimate"]


def test_a_failed_gate_and_an_unrecorded_report_leave_nothing(add, ledger, features_of):
    with pytest.raises(GateError, match="above the limit of 1 nats"):
        add(1.5, max_vrpi=1)
    audit_features(features_of(add.labels, 1), add.folder, name="draft", **ledger)
    assert not ledger["ledger"].exists()


def test_the_gate_judges_the_estimate_too_when_it_is_the_higher(add):
    summary = add(0.7).summary
    assert summary["lower_bound"] < summary["estimate"]
    with pytest.raises(GateError, match="above"):
        add(0.7, max_vrpi=(summary["lower_bound"] + summary["estimate"]) / 2)
    assert "within the limit" in add(0.7, max_vrpi=summary["estimate"] + 0.01).summary["verdict"]


@pytest.mark.parametrize(
    ("photos", "limit", "message"), [(3, 9, "too few"), (10, 2.99, "too few"), (10, np.nan, "number")]
)
def test_the_gate_fails_closed(crowd, features_of, ledger, photos, limit, message):
    folder, labels = crowd(photos=photos)
    with pytest.raises(GateError, match=message):
        audit_features(features_of(labels, 0), folder, name="harmless", max_vrpi=limit, **ledger)


def test_a_gated_audit_is_not_recorded_over_one_that_it_did_not_see(add, features_of, ledger):
    slow = audit_features(features_of(add.labels, 0, 5), add.folder, name="slow", max_vrpi=2, **ledger)
    add(0)
    with pytest.raises(LedgerError, match="while this one ran"):
        slow.record()


def test_the_file_holds_nothing_in_the_clear(add, ledger, features_of):
    add(1)
    data = ledger["ledger"].read_bytes()
    digest = Ledger(ledger["ledger"], ledger["key"]).panel().digests[0]
    for secret in (
        b"Secret",
        b"model",
        b"NUMPY",
        digest.encode(),
        features_of(add.labels, 1)[0, :2].tobytes(),
    ):
        assert secret not in data
    with pytest.raises(LedgerError, match="does not open"):
        add(1, key=Key.generate())
    assert add(1, key=ledger["key"].rotated()).summary["people"] == 20


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DELETE FROM records WHERE position = 1", "Entry 1"),
        ("DELETE FROM records WHERE position = 2", "Entry 2"),
        ("DELETE FROM records WHERE position > 0", "Entry 1"),
        ("DELETE FROM records", "Entry 1"),
        ("DROP TABLE records", "damaged"),
        ("DELETE FROM records WHERE position = 0", "damaged"),
        ("UPDATE records SET box = substr(box, 2) WHERE position = 2", "Entry 2"),
        ("UPDATE records SET box = 'text' WHERE position = 2", "Entry 2"),
        ("PRAGMA user_version = 2", "Upgrade"),
        ("PRAGMA application_id = 7", "not a ledger"),
    ],
)
def test_damage_is_noticed(add, ledger, sql, message):
    add(0), add(0, seed=1)
    with closing(sqlite3.connect(ledger["ledger"], isolation_level=None)) as db:
        db.execute(sql)
    with pytest.raises(LedgerError, match=message):
        add(0, seed=2)


def test_an_entry_of_another_ledger_cannot_stand_in_for_the_last(add, ledger, tmp_path):
    add(1.5), add(0, ledger=tmp_path / "harmless.ledger")
    with closing(sqlite3.connect(ledger["ledger"], isolation_level=None)) as db:
        db.execute("ATTACH ? AS other", (str(tmp_path / "harmless.ledger"),))
        db.execute("REPLACE INTO records SELECT * FROM other.records WHERE position = 1")
    with pytest.raises(LedgerError, match="Entry 1"):
        add(0, seed=1, max_vrpi=1)


def test_a_ledger_of_format_1_is_guarded_from_its_next_entry(tmp_path):
    path = shutil.copy(Path(__file__).with_name("format-1.ledger"), tmp_path)
    ledger = Ledger(path, Key(bytes(32), bytes(32)))
    ledger.append(ledger.panel(), *ledger.entries())
    assert len(ledger.entries()) == 2
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("DELETE FROM records WHERE position = 2")
    with pytest.raises(LedgerError, match="Entry 2"):
        ledger.entries()


@pytest.mark.parametrize("lost", ["config/pyprivface/ledger.key", "data/pyprivface/ledgers/*.ledger"])
def test_an_unreadable_default_ledger_stops_only_audits_of_its_own_people(
    add, crowd, features_of, tmp_path, lost
):
    add(1.5, ledger=None)
    (path,) = tmp_path.glob(lost)
    path.unlink() if path.suffix == ".key" else path.write_text("garbage " * 100)
    strangers, labels = crowd("strangers", seed=1)
    theirs = audit_features(features_of(labels, 0), strangers, name="theirs", max_vrpi=1)
    theirs.record()
    assert "leave out 1 of your ledgers" in theirs.summary["verdict"]
    with pytest.raises(LedgerError, match="ledger of these photos"):
        add(0, seed=1, ledger=None, max_vrpi=1)


def test_another_kind_of_file_is_left_alone(add, ledger):
    ledger["ledger"].write_text("my notes " * 100)
    with pytest.raises(LedgerError, match="Cannot use"):
        add(1)
    assert ledger["ledger"].read_text() == "my notes " * 100


KILLED_WRITER = """
import os, signal, sys
import numpy as np
from pyprivface import Key
from pyprivface.audit.ledger import Artifact, Entry, Ledger

class Killed(Ledger):
    def _write(self, *arguments):
        super()._write(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

ledger = Killed(sys.argv[1], Key.load(sys.argv[2]))
results = ledger.entries()[0].results
ledger.append(ledger.panel(), Entry(Artifact("big", np.ones((200, 10_000), "f")), "", results))
"""


def test_a_kill_in_the_middle_of_a_write_loses_nothing(add, ledger, tmp_path):
    add(1)
    size = ledger["ledger"].stat().st_size
    ledger["key"].save(tmp_path / "key")
    done = subprocess.run([sys.executable, "-c", KILLED_WRITER, ledger["ledger"], tmp_path / "key"])
    assert done.returncode == -signal.SIGKILL
    assert ledger["ledger"].stat().st_size > size  # half of the entry did reach the file
    add(1, seed=1)
    assert names(ledger) == ["model", "model (2)"]


@pytest.mark.parametrize("change", ["missing", "new", "moved"])
def test_a_different_set_of_people_is_refused(add, crowd, ledger, change):
    add(1)
    first, second, *_ = sorted(add.folder.iterdir())
    if change == "missing":
        shutil.rmtree(first)
    elif change == "new":
        next(crowd("other", people=1, seed=1)[0].iterdir()).rename(add.folder / "Newcomer")
    else:
        next(first.iterdir()).rename(second / "moved.png")
    features = np.ones((len(list(add.folder.glob("*/*"))), 4))
    with pytest.raises(LedgerError, match=change):
        audit_features(features, add.folder, name="next", **ledger)


def test_renamed_people_and_further_photos_still_fit(add, features_of, ledger):
    first = add(1.5)
    min(add.folder.iterdir()).rename(add.folder / "Zoe")
    Image.new("RGB", (8, 8), "red").save(add.folder / "Zoe" / "new.png")
    features = features_of(add.labels, 1.5)
    reordered = np.vstack([features[10:], features[:10], np.ones((1, 32))])
    again = audit_features(reordered, add.folder, name="again", **ledger)
    assert (again.summary, again.data["photos_left_out"]) == (first.summary, 1)


def test_default_ledgers_are_kept_apart_for_each_set_of_people(add, crowd, features_of, tmp_path):
    add(1.5, ledger=None)
    strangers, labels = crowd("strangers", seed=1)
    theirs = audit_features(features_of(labels, 0), strangers, name="theirs", max_vrpi=1)
    theirs.record()
    assert len(theirs.data["history"]) == 1
    assert len(add(0, seed=1, ledger=None).data["history"]) == 2
    assert len(list((tmp_path / "data").rglob("*.ledger"))) == 2
    assert (tmp_path / "config/pyprivface/ledger.key").stat().st_mode & 0o077 == 0


def test_dropping_a_person_does_not_wipe_the_default_history(add, features_of):
    add(1.5, ledger=None)
    shutil.rmtree(max(add.folder.iterdir()))
    harmless = features_of(add.labels[:-10], 0)
    assert "leave out 1 earlier" in audit_features(harmless, add.folder, name="next").summary["verdict"]
    with pytest.raises(GateError, match="earlier releases on some of these people"):
        audit_features(harmless, add.folder, name="next", max_vrpi=1)


def test_copies_single_photos_and_repeated_frames_cannot_inflate_the_audit(crowd):
    folder, _ = crowd(people=6, photos=4)
    first, second, third, *_ = sorted(folder.iterdir())
    for path in sorted(second.iterdir())[1:]:
        path.unlink()
    shutil.copy(min(second.iterdir()), second / "copy.png")
    frame = np.array(Image.open(min(first.iterdir())))
    for number in range(5):
        frame[0, number, 0] ^= 1
        Image.fromarray(frame).save(first / f"frame{number}.png")
    (third / "broken.png").write_bytes(b"not a picture")
    split = Panel.gather(Photos.whole(folder)).split
    assert np.bincount(split.labels).tolist() == [9, 4, 4, 4, 4]
    assert len(set(split.roles[[0, 4, 5, 6, 7, 8]])) == 1


def test_single_photos_alone_cannot_be_audited(crowd):
    with pytest.raises(AuditError, match="two different photos"):
        audit_features(np.ones((20, 4)), crowd(photos=1)[0], name="model")
