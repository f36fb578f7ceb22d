"""Challenges, limits, tickets and renewal, across two workers."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from pyprivface import PersonalKey, Signature
from pyprivface.service import ServiceError, Tokens


def at_once(server, requests):
    """Sends (who, path, body) all together, to both workers and over new connections."""
    with server.each_worker() as workers, ThreadPoolExecutor(len(requests)) as pool:
        ways = [*workers, *[None] * len(requests)]
        return list(pool.map(lambda request, http: server.call(*request, http=http), requests, ways))


def test_a_challenge_of_one_worker_is_good_at_the_other_and_a_replay_at_neither(server, member):
    ada = member(server)
    with server.each_worker() as (one, other):
        body = server.sealed("backend", http=one, name=ada.name, sealed=ada.visit())
        assert server.call("backend", "/v1/verify", body, http=other).json() == {"accepted": True}
        for http in one, other:
            assert server.call("backend", "/v1/verify", body, http=http).json()["error"] == "stale_challenge"


def test_of_many_copies_sent_at_once_one_gets_in(server, member):
    ada = member(server)
    body = server.sealed("backend", name=ada.name, sealed=ada.visit())
    answers = at_once(server, [("backend", "/v1/verify", body)] * 10)
    assert sorted(answer.status_code for answer in answers) == [200] + [409] * 9


def test_a_challenge_serves_only_its_caller_its_bytes_and_one_try(server, member):
    ada = member(server)
    body, fresh = (server.sealed("backend", name=ada.name, sealed=ada.visit()) for _ in range(2))

    def refusal(who, **changes):
        return server.call(who, "/v1/verify", body | changes).json()["error"]

    assert refusal("kiosk") == "stale_challenge"
    for forged in "", "é", body["challenge"] + "=", "B" + body["challenge"][1:]:
        assert refusal("backend", challenge=forged) == "stale_challenge"
    assert refusal("backend", challenge=fresh["challenge"]) == "bad_seal"
    assert refusal("backend", **fresh) == "stale_challenge"
    foreign = ada.key.lock(Signature(ada.face.vector, bytes(16)))
    assert (
        server.attempt("backend", "verify", name=ada.name, sealed=foreign).json()["error"] == "wrong_release"
    )


@pytest.mark.parametrize("enrolled", [True, False])
def test_guesses_at_a_name_are_limited_exactly_however_it_is_spelled(server, member, faces, enrolled):
    ada = member(server)
    name = ada.name if enrolled else f"not {ada.name}"
    spellings = [name, f" {name}", f"{name}\u200b", name.replace(" ", "\xa0")] * 2
    guesses = [server.sealed("backend", name=each, sealed=ada.key.lock(faces())) for each in spellings]
    answers = at_once(server, [("backend", "/v1/verify", guess) for guess in guesses])
    assert sorted(answer.status_code for answer in answers) == [200] * 3 + [429] * 5
    right = server.attempt("kiosk", "verify", name=name, sealed=ada.visit())
    assert right.json()["error"] == "too_many_failures" and 0 < int(right.headers["Retry-After"]) <= 900
    other = member(server)
    assert server.client("backend").verify(other.name, other.face, other.key)


def test_a_tokens_failures_are_limited_and_its_successes_are_not(server, member, faces):
    ada = member(server)
    honest = [("kiosk", "/v1/identify", server.sealed("kiosk", sealed=ada.visit())) for _ in range(12)]
    assert all(answer.json()["accepted"] for answer in at_once(server, honest))
    statuses = [server.attempt("kiosk", "identify", sealed=face).status_code for face in faces(9)]
    assert statuses == [200] * 8 + [429]
    assert server.attempt("kiosk", "verify", name=ada.name, sealed=ada.visit()).status_code == 429
    assert server.client("backend").verify(ada.name, ada.face, ada.key)


def test_browsers_cannot_use_up_their_back_ends_failures(server, member):
    ada, backend = member(server), server.client("backend")
    for number in range(9):
        name = f"{ada.name} {number}"
        assert not server.client(backend.ticket("verify", name).ticket).verify(name, ada.face, ada.key)
    assert backend.verify(ada.name, ada.face, ada.key)


def test_a_ticket_lets_one_name_in_once_and_tells_only_its_back_end(server, member, faces):
    ada, bob, backend = member(server), member(server), server.client("backend")
    issued = backend.ticket("verify", ada.name)
    browser = server.client(issued.ticket)
    assert backend.result(issued.id).status == "pending" and not backend.result(issued.id)
    assert server.call(issued.ticket, "/v1/ticket").json()["name"] == ada.name
    assert server.attempt(issued.ticket, "verify", name=bob.name, sealed=bob.visit()).status_code == 403
    assert server.attempt(issued.ticket, "verify", sealed=bob.visit()).json() == {"accepted": False}
    assert backend.result(issued.id).status == "refused"
    assert browser.verify(ada.name, faces(like=ada.face), ada.key)
    assert server.attempt(issued.ticket, "verify", sealed=ada.visit()).json()["error"] == "ticket_used"
    result = backend.result(issued.id)
    assert result and (result.name, result.key_id) == (ada.name, ada.key.id.hex())
    for other in "admin", server.new_token("backend"):
        assert server.call(other, f"/v1/tickets/{issued.id}").status_code == 404
    assert server.call(issued.id, "/v1/key").status_code == 401


def test_a_ticket_to_enrol_displaces_nobody_and_sets_no_terms(server, faces):
    face, key, backend = faces(), PersonalKey.generate(), server.client("backend")
    server.client("kiosk", sends="plain").enroll("Grace", face)
    ticket = backend.ticket("enroll", "Grace").ticket
    assert server.attempt(ticket, "enroll", sealed=[key.lock(faces())]).json()["error"] == "refused"
    assert server.attempt(ticket, "enroll", sealed=[key.lock(faces())], add=True).status_code == 403
    assert server.client("kiosk", sends="plain").identify(face).name == "Grace"
    server.client(backend.ticket("enroll", "Guest", expires=timedelta(days=1)).ticket).enroll(
        "Guest", face, key
    )
    assert [bool(person.expires) for person in server.client("admin").people()] == [False, True]


@pytest.mark.parametrize("one_ticket", [True, False])
def test_of_keys_that_race_for_a_ticket_or_a_new_name_one_is_enrolled(server, faces, one_ticket):
    who = server.client("backend").ticket("enroll", "Ada", add=True).ticket if one_ticket else "backend"
    bodies = [server.sealed(who, name="Ada", sealed=[PersonalKey.generate().lock(face)]) for face in faces(6)]
    answers = at_once(server, [(who, "/v1/enroll", body) for body in bodies])
    (winner,) = [answer.json()["key_id"] for answer in answers if answer.is_success]
    assert [person.keys for person in server.client("admin").people()] == [(winner,)]


def test_a_ticket_ends_with_its_token_or_its_person(server, member):
    ada = member(server)
    of_shop = server.client(server.new_token("backend", "shop")).ticket("verify", "Bob")
    of_ada = server.client("backend").ticket("verify", ada.name)
    with Tokens(server.gallery, server.key) as tokens:
        tokens.revoke("shop")
    server.client("admin").forget(ada.name)
    assert [server.call(each.ticket, "/v1/key").status_code for each in (of_shop, of_ada)] == [401, 401]


def test_a_renewal_needs_the_face_and_leaves_only_the_new_key(server, member, faces):
    ada, new, backend = member(server), PersonalKey.generate(), server.client("backend")
    issued = backend.ticket("verify", ada.name)
    browser = server.client(issued.ticket)
    assert not browser.renew(ada.name, faces(), ada.key, new)
    with pytest.raises(ServiceError, match="a new one"):
        browser.renew(ada.name, ada.face, ada.key, ada.key)
    assert browser.renew(ada.name, [faces(like=ada.face) for _ in range(2)], ada.key, new)
    assert backend.result(issued.id).key_id == new.id.hex()
    assert backend.verify(ada.name, ada.face, new) and not backend.verify(ada.name, ada.face, ada.key)
    assert server.client("admin").revoke(new.id) == 2 and not backend.verify(ada.name, ada.face, new)
