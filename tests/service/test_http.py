"""Bad input, limits on a request, caching, origins and TLS."""

import hashlib
import json
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from pyprivface import PersonalKey
from pyprivface.service import ServiceError


@contextmanager
def connected(server):
    with socket.create_connection(("127.0.0.1", int(server.url.rsplit(":")[-1])), timeout=120) as connection:
        yield connection


def head(server, *headers):
    token = f"Authorization: Bearer {server.tokens['admin']}"
    return "\r\n".join(["POST /v1/verify HTTP/1.1", "Host: localhost", token, *headers, "", ""]).encode()


@pytest.fixture(scope="module")
def plain_server(new_server):
    with new_server().running("--body-seconds", 4) as server:
        yield server


def test_schemathesis_finds_no_500_and_no_answer_outside_the_schema(server, member, tmp_path):
    member(server)
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        sys.executable,
        "-m",
        "schemathesis.cli",
        "run",
        f"{server.url}/openapi.json",
        "--checks",
        checks,
    ]
    command += ["-H", f"Authorization: Bearer {server.tokens['admin']}", "--phases", "coverage,fuzzing"]
    command += ["--max-examples", "10", "--generation-deterministic", "--suppress-health-check", "all"]
    result = subprocess.run(
        [*command, "--request-timeout", "120"], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.returncode == 0 and "Tested: 19" in result.stdout, result.stdout + result.stderr


def test_bad_fields_behind_a_good_challenge_get_a_4xx_that_does_not_echo_them(server, faces):
    locked = PersonalKey.generate().lock(faces())
    names = ["", " ", "\u200b", "a\0b", "\ud800", "x" * 1001, 5, ["Ada"], None]
    sealed = [
        [],
        ["%"],
        [""],
        ["QQ"],
        ["é"],
        [7],
        "QQ==",
        [locked] * 17,
        [locked, PersonalKey.generate().lock(faces())],
    ]
    expiries = [
        "2001-01-01T00:00:00Z",
        "2999-01-01T00:00:00",
        "0001-01-01T00:00:00+23:59",
        1e300,
        float("nan"),
    ]
    changes = (
        [{"name": n} for n in names] + [{"sealed": s} for s in sealed] + [{"expires": e} for e in expiries]
    )
    headers = {"Authorization": f"Bearer {server.tokens['admin']}", "Content-Type": "application/json"}
    for change in [*changes, {"add": "no"}, {"\ud800": 1}, {"challenge": "\ud800"}]:
        body = server.sealed("admin", **{"name": "Ada", "sealed": [locked]} | change)
        answer = server.http.post("/v1/enroll", content=json.dumps(body), headers=headers)
        assert answer.status_code in (409, 422) and len(answer.json()["message"]) < 400, change
    for content in b"", b"{", b"\xff\xfe\0", b"[" * 100_000, b"null", b'{"name": ' + b"9" * 9000 + b"}":
        assert server.http.post("/v1/enroll", content=content, headers=headers).json()["error"] == "invalid"
    assert server.client("admin").people() == []


def test_any_name_and_any_future_date_come_back_as_they_went(server, member):
    name, admin = "<b>Zoë</b> '; DROP TABLE x; %s ?/../🙂", server.client("admin")
    member(server, name)
    far = server.call("admin", "/v1/people/expire", {"name": name, "expires": "9999-12-31T23:59:59-23:59"})
    assert far.json()["expires"].startswith("9999") and admin.expire(name, None).expires is None
    assert [person.name for person in admin.people()] == [name] == [admin.record(name)[0].name]
    assert (admin.forget(name), admin.forget(name)) == (1, 0)


def test_an_empty_gallery_answers_every_call(plain_server, faces):
    admin, key = plain_server.client("admin"), PersonalKey.generate()
    assert (admin.forget("Ada"), admin.revoke(key.id), admin.people(), admin.record()) == (0, 0, [], [])
    assert not admin.verify("Ada", faces(), key) and not plain_server.client("kiosk", sends="plain").identify(
        faces()
    )
    with pytest.raises(ServiceError, match="Nobody is enrolled"):
        admin.expire("Ada", None)
    assert plain_server.http.get("/health").is_success


def test_an_oversized_body_is_refused_before_it_ends(server):
    with connected(server) as connection:
        connection.sendall(head(server, "Content-Length: 99999999999"))
        assert connection.recv(12) == b"HTTP/1.1 413"
    with connected(server) as connection:
        connection.sendall(head(server, "Transfer-Encoding: chunked") + b"100001\r\n" + bytes(0x100001))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_slow_body_and_a_slow_or_endless_head_lose_their_connection(plain_server):
    with connected(plain_server) as slow_head, connected(plain_server) as slow_body:
        slow_head.sendall(b"GET /hea")
        slow_body.sendall(head(plain_server, "Content-Length: 100") + b"{")
        assert slow_body.makefile("rb").read().startswith(b"HTTP/1.1 408")
        assert slow_head.recv(1) == b""
    with connected(plain_server) as endless, pytest.raises(ConnectionError):
        endless.sendall(b"GET /health HTTP/1.1\r\nX: " + b"x" * (1 << 26))
    assert "Traceback" not in plain_server.log.read_text()


def test_the_release_and_the_key_may_be_cached_and_nothing_else(server):
    listing = server.call("kiosk", "/v1/release")
    assert listing.json()["digest"] == server.release.digest
    for name, facts in listing.json()["files"].items():
        file = server.call("kiosk", f"/v1/release/{server.release.digest}/{name}")
        assert facts == {"size": len(file.content), "sha256": hashlib.sha256(file.content).hexdigest()}
        assert "immutable" in file.headers["Cache-Control"]
    for path in "/v1/release", "/v1/key":
        tag = server.call("kiosk", path).headers["ETag"]
        assert server.call("kiosk", path, headers={"If-None-Match": tag}).status_code == 304
    for path in f"{'0' * 64}/manifest.json", f"{server.release.digest}/..%2Fkey":
        assert server.call("kiosk", f"/v1/release/{path}").status_code == 404
    assert server.call("admin", "/v1/people").headers["Cache-Control"] == "no-store"


def test_only_named_origins_may_call_from_a_page(server, plain_server):
    def allowed(service, origin):
        asked = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        preflight = service.http.options(
            "/v1/verify", headers=asked | {"Access-Control-Request-Headers": "authorization"}
        )
        refusal = service.http.get("/v1/key", headers={"Origin": origin})
        return {answer.headers.get("Access-Control-Allow-Origin") for answer in (preflight, refusal)}

    assert allowed(server, "https://shop.example") == {"https://shop.example"}
    assert (
        allowed(server, "https://shop.example.org") == allowed(plain_server, "https://shop.example") == {None}
    )
    assert (
        plain_server.url.startswith("http://127.0.0.1:") and plain_server.http.get("/docs").status_code == 404
    )


def test_it_speaks_tls_and_the_client_checks_the_certificate(new_server, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    with new_server().running("--tls-certificate", certificate, "--tls-key", key) as server:
        assert server.url.startswith("https://")
        assert server.client("kiosk", ca=certificate).public_key == server.key.public
        with pytest.raises(ServiceError, match="certificate"):
            server.client("admin").people()
