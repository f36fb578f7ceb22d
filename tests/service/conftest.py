"""Real servers on loopback, and a PostgreSQL of their own that a test may restart."""

import base64
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from pyprivface import Key, PersonalKey
from pyprivface.service import Client, Role, Tokens

PATIENCE = 120


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(name="wait_for")
def wait_for_fixture():
    return wait_for


@pytest.fixture
def port():
    return free_port()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def cluster():
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not programs and not os.environ.get("CI"):
        pytest.skip("PostgreSQL is not installed")
    import psycopg

    owner = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)

        def run(program, *arguments):
            command = [Path(programs).with_name(program), "-D", folder, *arguments]
            subprocess.run(command, user=owner, cwd="/", check=True, stdout=subprocess.DEVNULL)

        def new_gallery():
            schema, url = f"s{secrets.token_hex(8)}", f"postgresql://test@127.0.0.1:{port}/postgres"
            with psycopg.connect(url) as connection:
                connection.execute(f"CREATE SCHEMA {schema}")
            return f"{url}?options=-csearch_path%3D{schema}"

        port = free_port()
        options = f"-h 127.0.0.1 -p {port} -k {folder}"
        cluster = SimpleNamespace(
            start=lambda: run("pg_ctl", "-l", f"{folder}/log", "-o", options, "-w", "-t", "300", "start"),
            crash=lambda: run("pg_ctl", "-m", "immediate", "stop"),
            new_gallery=new_gallery,
        )
        run("initdb", "-U", "test", "-A", "trust", "--no-sync")
        cluster.start()
        yield cluster
        cluster.crash()


class Server:
    def __init__(self, folder, gallery, release):
        self.gallery, self.release, self.log = gallery, release, folder / "log"
        self.key_file, self.key = folder / "key", Key.generate()
        self.key.save(self.key_file)
        self.places = ["--gallery", gallery, "--key", self.key_file]
        self.tokens = {role: self.new_token(role, role) for role in Role}

    def new_token(self, role, label=None):
        with Tokens(self.gallery, self.key) as tokens:
            return tokens.create(label or secrets.token_hex(4), role)

    @contextmanager
    def running(self, *options, workers=1):
        command = [sys.executable, "-m", "pyprivface", "serve", "--release", self.release.path, "--port", 0]
        command += ["--gallery", self.gallery, "--key", self.key_file, "--workers", workers, *options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, process_group=0)
        try:
            self.url = wait_for(lambda: self._logged(r"running on (\S+)"))[0]
            wait_for(lambda: len(self._logged("startup complete")) == workers)
            with httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False) as self.http:
                yield self
        finally:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(PATIENCE)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def _logged(self, pattern):
        assert self.process.poll() is None, self.log.read_text()
        return re.findall(pattern, self.log.read_text())

    def workers(self):
        """The two that are alive, once both listen."""

        def both():
            started = list(map(int, self._logged(r"Started server process \[(\d+)")))
            alive = [pid for pid in started if Path(f"/proc/{pid}").exists()]
            return len(alive) == 2 and len(self._logged("startup complete")) == len(started) and alive

        return wait_for(both)

    @contextmanager
    def each_worker(self):
        """A connection to each. One is accepted while the other worker is held, and is then kept alive."""
        with ExitStack() as stack:
            connections = []
            for other in reversed(self.workers()):
                limits = httpx.Limits(max_connections=1, keepalive_expiry=None)
                http = httpx.Client(base_url=self.url, timeout=PATIENCE, limits=limits, trust_env=False)
                connections.append(stack.enter_context(http))
                os.kill(other, signal.SIGSTOP)
                try:
                    wait_for(lambda other=other: ") T " in Path(f"/proc/{other}/stat").read_text())
                    http.get("/nothing")
                finally:
                    os.kill(other, signal.SIGCONT)
            yield connections

    def client(self, who, **options):
        return Client(self.url, self.tokens.get(who, who), **options)

    def call(self, who, path, body=None, *, http=None, headers=()):
        headers = {"Authorization": f"Bearer {self.tokens.get(who, who)}", **dict(headers)}
        return (http or self.http).request(
            "GET" if body is None else "POST", path, json=body, headers=headers
        )

    def sealed(self, who, *, http=None, **fields):
        """An attempt's body: the fields, with a fresh challenge and with each signature sealed to it."""
        challenge = self.call(who, "/v1/challenge", {}, http=http).json()["challenge"]

        def seal(item):
            if isinstance(item, list):
                return list(map(seal, item))
            if not hasattr(item, "seal"):
                return item
            return base64.b64encode(item.seal(self.key.public, challenge.encode())).decode()

        return {"challenge": challenge} | {name: seal(value) for name, value in fields.items()}

    def attempt(self, who, action, *, http=None, **fields):
        return self.call(who, f"/v1/{action}", self.sealed(who, http=http, **fields), http=http)


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def store(request):
    return request.param


@pytest.fixture(scope="session")
def new_server(request, tmp_path_factory, bare_release):
    """Gives a server with a token of each role, which is not running yet."""

    def make(store="sqlite", release=bare_release):
        folder = tmp_path_factory.mktemp("service")
        if store == "postgres":
            return Server(folder, request.getfixturevalue("cluster").new_gallery(), release)
        return Server(folder, str(folder / "people.db"), release)

    return make


@pytest.fixture(scope="session")
def shared_server(new_server, store):
    server = new_server(store)
    with server.running(
        "--name-failures", 3, "--token-failures", 8, "--origin", "https://shop.example", workers=2
    ):
        yield server


@pytest.fixture
def server(shared_server):
    """Two workers, with tokens that have no failures yet. Whoever a test enrols is forgotten after it."""
    shared_server.tokens = {role: shared_server.new_token(role) for role in Role}
    yield shared_server
    admin = shared_server.client("admin")
    for person in admin.people():
        admin.forget(person.name)


@pytest.fixture
def member(faces):
    """member(server) enrols someone under a personal key. `visit()` is a new locked signature of them."""

    def enrol(server, name=None):
        name, face, key = name or f"Ada {secrets.token_hex(8)}", faces(), PersonalKey.generate()
        server.client("backend").enroll(name, face, key)
        return SimpleNamespace(name=name, face=face, key=key, visit=lambda: key.lock(faces(like=face)))

    return enrol


@pytest.fixture
def rows():
    """rows(server, kind): the annex's rows of one kind, read behind the service's back."""

    def read(server, kind=b""):
        query = "SELECT id, tag, data FROM pyprivface_service"
        if "://" in server.gallery:
            from psycopg import connect

            place = server.gallery
        else:
            from sqlite3 import connect

            place = f"{server.gallery}.service"
        connection = connect(place)
        found = connection.execute(query).fetchall()
        connection.close()
        return [row for row in found if row[0].startswith(kind)]

    return read
