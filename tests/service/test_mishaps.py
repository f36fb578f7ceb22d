"""Killed workers, a crashed database, and shutting down under load."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import httpx

from pyprivface import Gallery, Key, PersonalKey
from pyprivface.service import ServiceError


def test_a_killed_worker_is_replaced_and_takes_nothing_with_it(server, member, faces, wait_for):
    ada, key, face = member(server), PersonalKey.generate(), faces()
    with server.each_worker() as (doomed, survivor):
        assert server.attempt(
            "backend", "enroll", http=doomed, name="Bob", sealed=[key.lock(face)]
        ).is_success
        spent, unspent = (
            server.sealed("backend", http=doomed, name=ada.name, sealed=ada.visit()) for _ in "12"
        )
        assert server.call("backend", "/v1/verify", spent, http=doomed).json()["accepted"]
        os.kill(killed := server.workers()[0], signal.SIGKILL)
        assert server.call("backend", "/v1/verify", unspent, http=survivor).json()["accepted"]
    wait_for(lambda: killed not in server.workers())
    with server.each_worker() as workers:
        for http in workers:
            assert server.call("backend", "/v1/verify", spent, http=http).status_code == 409
            assert server.attempt("backend", "verify", http=http, name="Bob", sealed=key.lock(face)).json()[
                "accepted"
            ]
    wait_for(lambda: answers(server))  # the shared client's connection may have died too
    assert len(server.client("admin").record(ada.name)) == 3


def answers(server):
    with suppress(httpx.TransportError):
        return server.http.get("/health").is_success


def test_with_the_database_down_it_answers_503_and_then_recovers(new_server, cluster, member, wait_for):
    with new_server("postgres").running(workers=2) as server:
        ada = member(server)
        spent = server.sealed("backend", name=ada.name, sealed=ada.visit())
        assert server.call("backend", "/v1/verify", spent).json()["accepted"]
        cluster.crash()
        try:
            os.kill(killed := server.workers()[0], signal.SIGKILL)  # its successor starts without a database
            wait_for(lambda: killed not in server.workers())
            with server.each_worker() as workers:
                for http in workers:
                    for answer in http.get("/health"), server.call("backend", "/v1/verify", spent, http=http):
                        assert (answer.status_code, answer.json()["error"]) == (503, "unavailable")
                        assert "Retry-After" in answer.headers and "127.0.0.1" not in answer.text
        finally:
            cluster.start()
        with server.each_worker() as workers:
            for http in workers:
                assert http.get("/health").json() == {"status": "ok"}
                assert server.call("backend", "/v1/verify", spent, http=http).status_code == 409
                assert server.attempt(
                    "backend", "verify", http=http, name=ada.name, sealed=ada.visit()
                ).json()["accepted"]
        assert len(server.client("admin").record(ada.name)) == 4


def test_a_shutdown_under_load_loses_no_acknowledged_enrolment(new_server, store, faces, rows, wait_for):
    acknowledged, numbers, face = [], count(), faces()

    def keep_enrolling(client):
        with suppress(ServiceError):
            for number in numbers:
                client.enroll(str(number), face, PersonalKey.generate())
                acknowledged.append(str(number))

    with ThreadPoolExecutor(3) as pool, new_server(store).running(workers=2) as server:
        for _ in range(3):
            pool.submit(keep_enrolling, server.client("backend"))
        wait_for(lambda: len(acknowledged) >= 10)
    assert server.process.returncode == 0 and "Traceback" not in server.log.read_text()
    with Gallery(server.gallery, None, server.key) as gallery:
        assert not gallery.missing(acknowledged) and len(gallery) == len(rows(server, b"R"))


def test_it_does_not_start_on_what_it_cannot_use(new_server, cli, tmp_path):
    server = new_server()
    Gallery(server.gallery, server.release, server.key).close()
    Key.generate().save(tmp_path / "other")
    mistakes = {
        "does not open the gallery": ["--key", tmp_path / "other"],
        "is no origin": ["--origin", "*"],
        "1 worker or more": ["--workers", 0],
        "Cannot use the TLS certificate": ["--tls-certificate", tmp_path / "none.pem"],
        "not the pinned release": ["--release-digest", "0" * 64],
    }
    for cause, options in mistakes.items():
        result = cli("serve", "--release", server.release.path, *server.places, *options)
        assert result.code == 2 and cause in result.err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ["--release", server.release.path, *server.places, "--port", str(taken.getsockname()[1])]
        result = subprocess.run([sys.executable, "-m", "pyprivface", "serve", *options], capture_output=True)
    assert result.returncode and b"already in use" in result.stderr and b"Traceback" not in result.stderr
