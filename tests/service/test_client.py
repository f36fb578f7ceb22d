"""The client with real photos, what it refuses to send, and the tutorial."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from pyprivface import PersonalKey
from pyprivface.errors import FormatError, InputError
from pyprivface.service import Client, ServiceError

TUTORIAL = Path(__file__).parents[2] / "docs/service-tutorial.md"


def test_the_tutorial_runs_as_it_is_written(release, all_faces, tmp_path, port):
    shutil.copytree(release.path, tmp_path / "release")
    shutil.copytree(all_faces, tmp_path / "faces")
    page = TUTORIAL.read_text().replace(":8000", f":{port}").replace("serve &", f"serve --port {port} &")
    script, expected = ["set -e"], []
    for language, code in re.findall(r"^```(\w+)[^\n]*\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        script.append(code if language == "sh" else f"python - <<'END'\n{code}END")
        expected += re.findall(r"print\(.*\)  # (.*)", code)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with (tmp_path / "out").open("w") as out:
        shell = subprocess.Popen(
            ["bash", "-c", "\n".join(script)], cwd=tmp_path, env=environment, stdout=out, process_group=0
        )
    try:
        assert shell.wait() == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    printed = iter((tmp_path / "out").read_text().splitlines())
    assert len(expected) > 4 and all(line in printed for line in expected), (tmp_path / "out").read_text()


def test_thin_clients_send_packets_and_get_the_release_without_its_audit(
    new_server, release, all_faces, tmp_path
):
    photos = [all_faces / f"s5/{number}.png" for number in (1, 2, 3)]
    with new_server(release=release).running("--thin-clients") as server:
        thin = server.client("backend", sends="packets", release=release.digest)
        thin.enroll("Ada", photos)
        assert thin.verify("Ada", photos[0]) and not thin.verify("Bob", photos[0])
        with pytest.raises(ServiceError, match="only locked"):
            server.client(thin.ticket("enroll", "Eve").ticket, sends="packets").enroll("Eve", photos)
        assert "audit.html" in release.manifest["files"]
        assert server.call("admin", f"/v1/release/{release.digest}/audit.html").status_code == 404
        (cached,) = tmp_path.rglob("encoder.onnx")
        cached.write_bytes(b"damaged")
        assert server.client("kiosk").release.read("encoder.onnx") == release.read("encoder.onnx")
        with pytest.raises(FormatError, match="not the pinned one"):
            server.client("backend", sends="packets", release="0" * 64).verify("Ada", photos[0])


def test_nothing_unlocked_or_unencrypted_leaves_by_default(faces, port):
    with pytest.raises(InputError, match="Without a personal key"):
        Client(f"http://127.0.0.1:{port}", "token").verify("Ada", faces())
    with pytest.raises(InputError, match="https"):
        Client("http://matcher.example", "token")
    with pytest.raises(InputError, match="Give a token"):
        Client(f"http://127.0.0.1:{port}", "token\r\nX: y")
    with pytest.raises(ServiceError, match="Cannot reach"):
        Client(f"http://127.0.0.1:{port}", "token").verify("Ada", faces(), PersonalKey.generate())


def test_the_token_follows_no_redirect():
    asked = []

    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(302)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Redirecting) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        with pytest.raises(ServiceError, match="status 302"):
            Client(f"http://127.0.0.1:{mock.server_port}", "token").people()
        mock.shutdown()
    assert asked == ["/v1/people?offset=0"]


def test_the_client_needs_none_of_the_servers_libraries():
    hidden = [
        "fastapi",
        "starlette",
        "uvicorn",
        "pydantic",
        "prometheus_client",
        "httpx",
        "psycopg",
        "scipy",
        "onnx",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({hidden})); from pyprivface.service import Client"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
