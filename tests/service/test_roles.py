"""Who may make each call, send each kind of thing, and hear each part of an answer."""

import asyncio
import base64
import hashlib
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from pyprivface import Packet, PersonalKey
from pyprivface.service import Settings
from pyprivface.service.service import Service

MANUAL = (Path(__file__).parents[2] / "docs/service.md").read_text()
CALLS = re.findall(r"^\| `(GET|POST) (/v1[^`?]*)[^`]*` \|(.*?)\|(.*?)\|(.*?)\|(.*?)\|", MANUAL, re.MULTILINE)


def error(response):
    return response.status_code, response.json().get("error")


def test_each_role_may_make_the_calls_that_the_manual_gives_it_and_no_others(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    served = {(method.upper(), path) for path in paths for method in paths[path]}
    assert served == {("GET", "/health"), *(call[:2] for call in CALLS)}
    tickets = {
        action: server.client("backend").ticket(action, "Ada").ticket for action in ("enroll", "verify")
    }
    for method, path, *cells, for_tickets in CALLS:
        allowed = {role: bool(cell.strip()) for role, cell in zip(server.tokens, cells, strict=True)}
        allowed |= {
            ticket: "yes" in for_tickets or action in for_tickets for action, ticket in tickets.items()
        }
        body = {} if method == "POST" else None
        for who, may in allowed.items():
            status = server.call(who, path, body).status_code
            assert status in ((200, 404, 422) if may else (403,)), (path, who, status)
        assert error(server.http.request(method, path, json=body)) == (401, "unauthorized")
        assert error(server.call("pyprivface-token-guess", path, body)) == (401, "unauthorized")


def test_only_a_kiosk_sends_plain_signatures_and_nobody_packets_or_photos(server, faces):
    face, packet = faces(), Packet(np.zeros(100, np.int8), bytes(16))
    photo = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(500)).decode()
    ticket = server.client("backend").ticket("enroll", "Ada").ticket
    for who in "admin", "backend", ticket:
        assert error(server.attempt(who, "enroll", name="Ada", sealed=[face])) == (403, "not_taken")
    for who in "admin", "backend", "kiosk", ticket:
        assert error(server.attempt(who, "enroll", name="Ada", sealed=[packet])) == (403, "not_taken")
        assert error(server.attempt(who, "enroll", name="Ada", sealed=[photo])) == (422, "bad_seal")
    assert server.client("admin").people() == []
    assert server.attempt("kiosk", "enroll", name="Ada", sealed=[face]).status_code == 200
    assert server.attempt("kiosk", "identify", sealed=faces(like=face)).json() == {
        "accepted": True,
        "name": "Ada",
    }
    assert server.attempt("kiosk", "identify", sealed=faces()).json() == {"accepted": False}
    assert error(server.attempt("backend", "verify", name="Ada", sealed=face)) == (403, "not_taken")


def test_only_an_admin_sees_scores_and_candidates(server, member):
    ada = member(server)
    for who in "backend", "kiosk", server.client("backend").ticket("verify", ada.name).ticket:
        assert server.attempt(who, "verify", name=ada.name, sealed=ada.visit()).json() == {"accepted": True}
    assert error(server.attempt("kiosk", "identify", sealed=ada.visit(), candidates=1)) == (403, "forbidden")
    answer = server.client("admin").identify(ada.face, ada.key, candidates=3)
    assert answer.score > 0.9 and [match.name for match in answer.candidates] == [ada.name]


def test_an_unknown_name_a_wrong_face_and_a_wrong_key_get_one_answer(server, member, faces):
    ada, bob = member(server), member(server)
    tries = [
        ("nobody", ada.visit()),
        (ada.name, ada.key.lock(faces())),
        (ada.name, bob.visit()),
        (bob.name, bob.face),
    ]
    answers = [server.attempt("kiosk", "verify", name=name, sealed=sealed) for name, sealed in tries]
    seen = {
        (a.status_code, a.text, *(item for item in a.headers.items() if item[0] != "date")) for a in answers
    }
    assert len(seen) == 1 and answers[0].json() == {"accepted": False}


def test_a_refused_enrolment_names_another_member_only_to_an_admin(server, member, faces):
    ada, face = member(server), faces()
    server.attempt("kiosk", "enroll", name="Grace Hopper", sealed=[face])
    refusals = [
        server.attempt("kiosk", "enroll", name="Eve", sealed=[faces(like=face)]),
        server.attempt("kiosk", "enroll", name="Grace Hopper", sealed=[faces()]),
        server.attempt("backend", "enroll", name="Eve", sealed=[ada.visit()]),
    ]
    assert set(map(error, refusals)) == {(409, "refused")}
    assert len({refusal.text for refusal in refusals}) == 1 and "Grace" not in refusals[0].text
    told = server.attempt("admin", "enroll", name=ada.name, sealed=[PersonalKey.generate().lock(face)])
    assert "is enrolled already" in told.json()["message"]


def test_an_enrolled_name_gains_a_key_only_when_a_back_end_says_so(server, member, faces):
    ada, second = member(server), PersonalKey.generate()
    fields = {"name": ada.name, "sealed": [second.lock(ada.face)]}
    assert error(server.attempt("backend", "enroll", **fields)) == (409, "refused")
    assert error(server.attempt("kiosk", "enroll", **fields, add=True)) == (403, "forbidden")
    assert server.attempt("backend", "enroll", name=ada.name, sealed=[ada.visit()]).status_code == 200
    assert server.attempt("backend", "enroll", **fields, add=True, expires="2999-01-01T00:00:00Z").is_success
    (person,) = server.client("admin").people()
    assert set(person.keys) == {ada.key.id.hex(), second.id.hex()} and person.expires is None


def test_tokens_are_made_listed_and_revoked_from_the_command_line(server, cli, rows):
    secret = cli("token", "create", "front door", "--role", "kiosk", *server.places).out.strip()
    assert "front door" in cli("token", "create", "front door", "--role", "admin", *server.places).err
    listed = cli("token", "list", *server.places, "--json")
    assert {row["label"]: row["role"] for row in listed.json}["front door"] == "kiosk"
    assert secret[-20:] not in listed.out + repr(rows(server)) and "front door" not in repr(rows(server))
    with server.each_worker() as workers:
        assert [server.call(secret, "/v1/key", http=http).status_code for http in workers] == [200, 200]
        assert cli("token", "revoke", "front door", *server.places).code == 0
        assert [server.call(secret, "/v1/key", http=http).status_code for http in workers] == [401, 401]
    assert cli("token", "revoke", "front door", *server.places).code == 1


def test_no_token_is_made_with_another_key_or_listed_in_a_mistyped_place(server, cli, tmp_path):
    cli("keygen", "--key", tmp_path / "other")
    made = cli(
        "token", "create", "x", "--role", "admin", "--gallery", server.gallery, "--key", tmp_path / "other"
    )
    assert made.code == 2 and "does not open the gallery" in made.err
    assert cli("token", "list", "--gallery", tmp_path / "typo.db", "--key", server.key_file).code == 2
    assert not list(tmp_path.glob("typo*"))


def test_whoever_can_write_to_the_database_cannot_make_a_token(new_server, rows):
    server = new_server()
    forgeries = {"copied": rows(server, b"A")[0][2], "bare": b"", "short": b"x"}
    with closing(sqlite3.connect(f"{server.gallery}.service")) as database, database:
        for secret, data in forgeries.items():
            id = b"A" + hashlib.sha256(secret.encode()).digest()[:24]
            database.execute("INSERT INTO pyprivface_service VALUES (?, NULL, ?, ?)", (id, 2**63 - 1, data))
    with closing(Service(Settings(server.release.path, server.gallery, server.key_file))) as service:
        assert [asyncio.run(service.caller(secret)) for secret in forgeries] == [None] * 3
        assert asyncio.run(service.caller(server.tokens["kiosk"])).role == "kiosk"
