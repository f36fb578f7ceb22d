"""The record, and what logs and metrics leave out."""

import asyncio
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from pyprivface import Gallery, Key, PersonalKey
from pyprivface.gallery import WrongKeyError, replica
from pyprivface.gallery.annex import Annex
from pyprivface.service import Settings, Tokens
from pyprivface.service.callers import Caller
from pyprivface.service.desk import Attempt, Verdict
from pyprivface.service.service import Service


def deeds(server, *name, **page):
    return [(event.action, event.name) for event in server.client("admin").record(*name, **page)]


def test_it_says_who_enrolled_was_let_in_or_forgot(server, member, faces, rows):
    ada, bob, admin = member(server), member(server), server.client("admin")
    door = server.client(server.new_token("kiosk", "side door"))
    assert door.verify(ada.name, ada.face, ada.key) and not door.verify(ada.name, faces(), ada.key)
    admin.forget(bob.name)
    forgot, let_in, enrolled = admin.record(limit=3)
    assert (forgot.action, forgot.name, forgot.role) == ("forget", None, "admin")
    assert (let_in.action, let_in.name, let_in.token) == ("verify", ada.name, "side door")
    assert (enrolled.action, enrolled.key_id) == ("enroll", ada.key.id.hex())
    assert enrolled.time < let_in.time < forgot.time
    assert admin.record(ada.name, before=let_in.id) == [enrolled] == admin.record(limit=1, before=let_in.id)
    assert ada.name not in repr(rows(server)) and "side door" not in repr(rows(server))


@pytest.mark.parametrize("way", ["service", "command", "expiry", "last key"])
def test_it_is_erased_with_the_person(server, member, rows, cli, monkeypatch, way):
    bob, before = member(server), rows(server, b"R")
    ada = member(server)
    assert server.client("backend").verify(ada.name, ada.face, ada.key)
    hers = [row for row in rows(server, b"R") if row not in before]
    if way == "service":
        server.client("admin").forget(ada.name)
    elif way == "command":
        assert cli("forget", ada.name, *server.places).code == 0
    elif way == "expiry":
        assert server.client("admin").expire(ada.name, timedelta(days=1)).expires
        tomorrow = replica.now() + 2 * 86_400_000
        monkeypatch.setattr(replica, "now", lambda: tomorrow)
        assert cli("gallery", "check", *server.places).code == 0
    else:
        with Gallery(server.gallery, None, server.key) as gallery:
            gallery.revoke(ada.key.id)
    assert len(hers) == 2 and hers[0][1] not in {tag for _, tag, _ in rows(server)}
    member(server, ada.name)
    assert deeds(server, ada.name) == [("enroll", ada.name)] and deeds(server, bob.name) == [
        ("enroll", bob.name)
    ]


def test_it_outlasts_a_second_device_and_the_loss_of_the_first(server, member):
    ada, admin = member(server), server.client("admin")
    admin.enroll(ada.name, ada.face, PersonalKey.generate(), add=True)
    admin.revoke(ada.key.id)
    assert deeds(server, ada.name) == [("enroll", ada.name)] * 2


def test_an_event_that_comes_after_its_persons_erasure_is_hidden_and_swept(new_server, store, rows):
    server = new_server(store)
    with closing(Service(Settings(server.release.path, server.gallery, server.key_file))) as service:
        service.prepare()
        with Tokens(server.gallery, server.key) as tokens:
            caller = Caller(tokens.all()[0])
        asyncio.run(service.attempts.submit(Attempt(caller, "verify", None, lambda: Verdict(True, "Ada"))))
        _, ticket = service.issue_ticket(caller, "enroll", "Ada", add=False, expires=None)
        assert len(rows(server, b"R")) == 1 and service.events(10, None) == ([], None)
        service.sweep()
        assert not rows(server, b"R") and service.ticket(caller, ticket.id) == ticket


def test_no_ciphertext_of_the_erased_stays_in_a_file_or_was_ever_in_a_backup(new_server, member, rows, cli):
    with new_server().running() as server:
        ada, folder = member(server), Path(server.gallery).parent
        ((_, tag, data),) = rows(server, b"R")
        assert cli("gallery", "backup", folder / "backup.db", *server.places).code == 0
        assert cli("forget", ada.name, *server.places).code == 0
        for file in folder.iterdir():
            assert tag not in file.read_bytes() and data[:40] not in file.read_bytes(), file


def test_tokens_and_record_follow_a_rotation_and_leave_the_old_key_behind(
    new_server, store, member, rows, cli
):
    with new_server(store).running() as server:
        ada, old_rows, new_file = member(server), rows(server, b"R"), server.key_file.with_name("new")
        Key.generate().save(new_file)
        assert cli("gallery", "rotate", new_file, *server.places).code == 0
        assert server.call("admin", "/v1/key").status_code == server.http.get("/health").status_code == 503
    assert len(rows(server, b"\0")) == 1 and set(old_rows[0]) & set(rows(server, b"R")[0]) == {old_rows[0][0]}
    assert server.process.returncode == 0
    server.key_file = new_file
    with server.running():
        assert server.client("backend").verify(ada.name, ada.face, ada.key)
        assert deeds(server, ada.name) == [("verify", ada.name), ("enroll", ada.name)]


@pytest.mark.parametrize(
    "step", [(replica.Replica, "_rotate"), (Annex, "finish_rotation")], ids=["early", "late"]
)
def test_an_interrupted_rotation_leaves_the_tokens_with_the_gallerys_key(
    new_server, store, monkeypatch, step
):
    server, new = new_server(store), Key.generate()
    new.save(new_file := server.key_file.with_name("new"))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(*step, interrupt)
    with Gallery(server.gallery, server.release, server.key) as gallery, pytest.raises(KeyboardInterrupt):
        gallery.rotate(new_file)
    opens, refused = (new, server.key) if step[0] is Annex else (server.key, new)
    with Tokens(server.gallery, opens) as tokens:
        assert len(tokens.all()) == 3
    with pytest.raises(WrongKeyError):
        Tokens(server.gallery, refused)


def test_events_challenges_tickets_and_failures_all_expire(new_server, member, faces, rows, wait_for):
    with new_server().running("--failure-seconds", 0.2, "--name-failures", 1) as server:
        ada = member(server)
        assert not server.client("backend").verify(ada.name, faces(), ada.key)
        wait_for(lambda: not rows(server, b"F"))
        assert server.client("backend").verify(ada.name, ada.face, ada.key) and len(deeds(server)) == 2
    with server.running("--record-days", 1e-7, "--challenge-seconds", 0.001, "--ticket-seconds", 0.001):
        body = server.sealed("backend", name=ada.name, sealed=ada.visit())
        issued = server.client("backend").ticket("verify", ada.name)
        wait_for(lambda: server.client("backend").result(issued.id).status == "expired")
        assert server.call(issued.ticket, "/v1/key").status_code == 401
        assert server.call("backend", "/v1/verify", body).json()["error"] == "stale_challenge"
        assert deeds(server) == []
        wait_for(lambda: not rows(server, b"R"))


def test_metrics_add_up_the_workers_and_neither_they_nor_the_log_hold_secrets(server, member):
    def accepted():
        lines = server.call("admin", "/v1/metrics").text.splitlines()
        return sum(float(line.split()[1]) for line in lines if 'call="verify",outcome="accepted"' in line)

    ada, before = member(server), accepted()
    with server.each_worker() as workers:
        for http in workers:
            body = server.sealed("backend", name=ada.name, sealed=ada.visit())
            server.call("backend", "/v1/verify", body, http=http)
    server.call("backend", "/v1/verify", body | {ada.name: 1})
    server.call("admin", f"/v1/people/{ada.name}?token={server.tokens['admin']}")
    text = server.call("admin", "/v1/metrics").text
    assert accepted() == before + 2 and "pyprivface_people 1.0" in text
    for secret in ada.name[4:], ada.key.id.hex(), body["sealed"][:20], *server.tokens.values():
        assert secret not in text + server.log.read_text()
