"""What only a server has. test_contract.py runs on it too."""

import secrets
import socket
import traceback
from urllib.parse import quote

import pytest

from pyprivface import Gallery
from pyprivface.gallery import GalleryError, StoreError


@pytest.fixture
def location(new_schema):
    return new_schema()


def test_a_server_without_space_loses_nothing(gallery, faces, sql):
    gallery.enroll("Ada", ada := faces())
    sql("CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
    sql("CREATE TRIGGER fail BEFORE UPDATE ON pyprivface_gallery FOR EACH ROW EXECUTE FUNCTION fail()")
    with pytest.raises(StoreError, match="disk_full"):
        gallery.enroll("Bob", faces())  # its chunk has replaced Ada's when the header fails
    assert gallery.identify(ada).name == "Ada" and len(gallery) == 1
    gallery.check()


def test_a_commit_is_flushed_whatever_the_server_prefers(location, bare_release, key):
    lax = location.replace("options=", "options=-csynchronous_commit%3Doff%20")
    with Gallery(lax, bare_release, key) as gallery:
        store = gallery._vault.store
        store.peek(0)
        assert store._run("SHOW synchronous_commit") == [("off",)]
        with store.transaction(write=True):
            assert store._run("SHOW synchronous_commit") == [("on",)]


def test_errors_keep_the_password_to_themselves(key):
    password = "open" + "sesame"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        port = closed.getsockname()[1]
        for url in f"user:{password}@127.0.0.1:{port}/db", f"user:{password}%zz@127.0.0.1:{port}/db":
            with pytest.raises(GalleryError) as caught:
                Gallery(f"postgresql://{url}", None, key)
            assert password not in "".join(traceback.format_exception(caught.value))


def test_a_schemas_name_is_only_a_name(location, bare_release, key, faces):
    import psycopg

    name = f'Staff "é"? 100%s {{x}}; {secrets.token_hex(4)}'
    quoted = psycopg.sql.Identifier(name).as_string()
    options = quote("-csearch_path=" + quoted.replace(" ", "\\ "))
    with psycopg.connect(location, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {quoted}")
        try:
            with Gallery(f"{location.split('options=')[0]}options={options}", bare_release, key) as gallery:
                gallery.enroll("Ada", faces())
            assert admin.execute(f"SELECT count(*) FROM {quoted}.pyprivface_gallery").fetchone() == (2,)
        finally:
            admin.execute(f"DROP SCHEMA {quoted} CASCADE")
