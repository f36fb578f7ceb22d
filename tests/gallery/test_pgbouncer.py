"""Behind a pooler, which drops a URL's options and gives all its clients the same session."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from urllib.parse import quote

import pytest

from pyprivface import Gallery
from pyprivface.gallery import GalleryError


@pytest.fixture(params=["options", ""], ids=["ignoring options", "refusing options"])
def pooled(request, new_schema, tmp_path):
    """Gives the URL of a new schema, through a PgBouncer with one session."""
    from psycopg.conninfo import conninfo_to_dict

    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program and not os.environ.get("CI"):
        pytest.skip("pgbouncer is not installed")
    server = conninfo_to_dict(os.environ["PYPRIVFACE_TEST_POSTGRES"])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "pgbouncer.ini").write_text(
        f"[databases]\npooled = {' '.join(f'{name}={value}' for name, value in server.items())}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = transaction\ndefault_pool_size = 1\nignore_startup_parameters = {request.param}\n"
    )
    user = ["-u", "nobody"] if os.getuid() == 0 else []  # it refuses to run as root
    with subprocess.Popen([program, "-q", *user, tmp_path / "pgbouncer.ini"]) as process:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.01)
        yield lambda: f"postgresql://any@127.0.0.1:{port}/pooled?options={new_schema().split('options=')[1]}"
        process.terminate()


def test_galleries_in_two_schemas_stay_apart(pooled, bare_release, key, faces, tmp_path):
    ada, guest = faces(2)
    with Gallery(pooled(), bare_release, key) as staff, Gallery(pooled(), bare_release, key) as guests:
        staff.enroll("Ada", ada)
        guests.enroll("guest", guest)
        assert staff.identify(guest) is None and guests.identify(ada) is None
        staff.rotate(tmp_path / "new.key")
        staff.check()
        assert (staff.forget("guest"), guests.forget("guest"), staff.identify(ada).name) == (0, 1, "Ada")


def test_a_search_path_that_another_client_left_behind_moves_nothing(pooled, bare_release, key, faces):
    import psycopg

    url, other = pooled(), pooled().split("application_name=")[1]
    with Gallery(url, bare_release, key) as gallery:
        gallery.enroll("Ada", faces())
        with psycopg.connect(url.split("?")[0], autocommit=True) as careless:
            careless.execute(f"SET search_path = {other}")
        assert "Ada" in gallery
        with Gallery(url, None, key) as again:
            assert "Ada" in again


def test_a_mistyped_schema_is_an_error(pooled, bare_release, key):
    with pytest.raises(GalleryError, match="CREATE SCHEMA"):
        Gallery(pooled().replace("test_", "tset_"), bare_release, key)


@pytest.mark.parametrize(
    "form", ["-c search_path={}", "--search-path={}", "-cSEARCH_PATH=missing,\\ {},public"]
)
def test_every_way_to_name_a_schema_leads_to_it(pooled, bare_release, key, faces, form):
    url = pooled()
    with Gallery(url, bare_release, key) as gallery:
        gallery.enroll("Ada", faces())
    options = quote(form.format(url.split("application_name=")[1]))
    with Gallery(f"{url.split('?')[0]}?options={options}", None, key) as again:
        assert "Ada" in again
