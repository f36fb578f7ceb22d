"""Runs the app in uvicorn, as one worker or several."""

import gc
import logging
import os
import signal
import ssl
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from pyprivface.errors import InputError
from pyprivface.service.app import create_app
from pyprivface.service.attempts import Attempts
from pyprivface.service.connection import Connection
from pyprivface.service.metrics import SHARED_FOLDER
from pyprivface.service.refusals import log
from pyprivface.service.service import Service
from pyprivface.service.settings import Settings
from pyprivface.service.transport import is_loopback

_SETTINGS, _PAGES = "PYPRIVFACE_WORKER_SETTINGS", "PYPRIVFACE_WORKER_PAGES"


def serve(
    settings: Settings,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    pages: Path | None = None,
    tls_certificate: Path | None = None,
    tls_key: Path | None = None,
) -> None:
    """Until SIGINT or SIGTERM; calls under way are finished. `pages` is a folder to serve at /."""
    if workers < 1 or not 0 <= port <= 65_535:
        raise InputError("Give 1 worker or more, and a port from 0 to 65535.")
    if pages and not Path(pages).is_dir():
        raise InputError(f"{pages} is no folder. Give the one that holds index.html.")
    _check_tls(tls_certificate, tls_key)
    with closing(Service(settings)) as service:  # here, where a mistake is reported once and plainly
        Attempts(service)
        service.prepare()
    settings = replace(settings, release_digest=service.release.digest)  # also for a worker's successor
    if not (tls_certificate or is_loopback(host)):
        log.warning("Without TLS, tokens cross the network in the clear. Let only a proxy reach this port.")
    with tempfile.TemporaryDirectory(prefix="pyprivface-metrics-") as counts, _exiting_on_sigterm():
        shared = {SHARED_FOLDER: counts} if workers > 1 else {}
        with _environment({_SETTINGS: settings.to_json(), _PAGES: str(pages or ""), **shared}):
            uvicorn.run(
                f"{__name__}:worker_app",
                factory=True,
                host=host,
                port=port,
                workers=workers,
                http=Connection,
                ws="none",
                access_log=False,  # a path can hold whatever a caller puts there
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,  # longer than proxies keep an idle connection
                timeout_graceful_shutdown=40,
                timeout_worker_healthcheck=20,  # also how long one that dies during a check stays away
                ssl_certfile=tls_certificate,
                ssl_keyfile=tls_key,
            )


def worker_app() -> FastAPI:
    """A worker is a new process, which gets its settings through the environment."""
    logging.basicConfig(format="%(levelname)s:    %(message)s")
    app = create_app(Settings.from_json(os.environ[_SETTINGS]), prepare=False)
    if os.environ[_PAGES]:
        app.mount("/", StaticFiles(directory=os.environ[_PAGES], html=True))
    gc.freeze()  # a full collection over the gallery and the libraries would stall every call under way
    return app


def _check_tls(certificate: Path | None, key: Path | None) -> None:
    if key and not certificate:
        raise InputError("A TLS key needs its certificate. Give --tls-certificate too.")
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise InputError(
                f"Cannot use the TLS certificate {certificate}: {error}. Give a PEM chain, and its key "
                "without a password."
            ) from None


@contextmanager
def _exiting_on_sigterm() -> Iterator[None]:
    """Once it has shut down, uvicorn raises the signal again, which would skip every caller's cleanup."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
