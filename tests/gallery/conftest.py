"""A place for a gallery in each store."""

import os
import secrets
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

import pytest

from pyprivface import Gallery, Key
from pyprivface.gallery import backups, replica


@pytest.fixture
def key():
    return Key.generate()


@pytest.fixture
def small_chunks(monkeypatch):
    """64 rows to a chunk."""
    monkeypatch.setattr(replica, "CHUNK_BYTES", 0)


@pytest.fixture
def new_schema():
    """Gives the URL of a new schema on the server that PYPRIVFACE_TEST_POSTGRES names."""
    server = os.environ.get("PYPRIVFACE_TEST_POSTGRES")
    if not server:
        pytest.skip("no PostgreSQL server: set PYPRIVFACE_TEST_POSTGRES to the URL of a scratch database")
    import psycopg

    with psycopg.connect(server, autocommit=True) as admin:
        schemas = []

        def make():
            schemas.append(name := f"test_{secrets.token_hex(8)}")
            admin.execute(f"CREATE SCHEMA {name}")
            options = quote(f"-csearch_path={name}")
            return f"{server}{'&' if '?' in server else '?'}options={options}&application_name={name}"

        yield make
        for name in schemas:
            admin.execute(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("new_schema")()
    return str(tmp_path / "gallery" / "people.db")


@pytest.fixture
def gallery(location, bare_release, key, small_chunks):
    with Gallery(location, bare_release, key) as opened:
        yield opened


@pytest.fixture
def sql(location):
    """Runs a statement on the store behind the gallery's back."""

    def run(statement, *values):
        if "://" not in location:
            with closing(sqlite3.connect(location)) as connection, connection:
                return connection.execute(statement, values).fetchall()
        import psycopg

        with psycopg.connect(location) as connection:
            cursor = connection.execute(statement.replace("?", "%s"), values)
            return cursor.fetchall() if cursor.description else []

    return run


@pytest.fixture
def blobs(sql):
    return lambda: dict(sql("SELECT id, data FROM pyprivface_gallery"))


@pytest.fixture
def reopen(location, bare_release, key):
    return lambda key=key, **options: Gallery(location, bare_release, key, **options)


@pytest.fixture
def later(monkeypatch):
    def advance(delay):
        moment = replica.now() + delay // timedelta(milliseconds=1)
        for module in replica, backups:
            monkeypatch.setattr(module, "now", lambda: moment)

    return advance


@pytest.fixture
def elsewhere(location, request, tmp_path):
    """Gives a new place in the same kind of store."""
    if "://" in location:
        return request.getfixturevalue("new_schema")
    return lambda: str(tmp_path / f"{secrets.token_hex(4)}.db")


@pytest.fixture
def read_only():
    """Makes a gallery read-only, even for root, and gives its location."""

    def make(place):
        if "://" in place:
            return place.replace("options=", "options=-cdefault_transaction_read_only%3Don%20")
        with Path(place).open("r+b") as file:
            file.seek(18)  # SQLite only reads a file whose "write version" it does not know
            file.write(b"\3")
        return place

    return make
