"""Chromium, with the built browser package and a release. A missing tool skips its tests, except in CI."""

import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

WEB = Path(__file__).parents[2] / "clients/web"


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def chromium(release, tmp_path_factory):
    """chromium(name, *arguments) calls a function of clients/web/tests/probe.ts. Bytes go as hex."""
    missing = pytest.fail if os.environ.get("CI") else pytest.skip
    program = os.environ.get("PYPRIVFACE_CHROMIUM") or shutil.which("chromium")
    if not program:
        missing("chromium is not installed")
    if not (WEB / "build/probe.js").exists():
        missing("run `npm ci && npm run build` in clients/web")
    from playwright.sync_api import sync_playwright

    site = tmp_path_factory.mktemp("site")
    (site / "index.html").write_text('<!doctype html><script src="probe.js"></script>')
    for name, target in {
        "dist": WEB / "dist",
        "probe.js": WEB / "build/probe.js",
        "release": release.path,
    }.items():
        (site / name).symlink_to(target)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=["--disable-quic"]).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/", timeout=0)
        functions = page.evaluate_handle("(digest) => openProbe(digest)", release.digest)

        def call(name, *arguments):
            given = [part.hex() if isinstance(part, bytes) else part for part in arguments]
            return functions.evaluate(
                "(functions, [name, given]) => functions[name](...given)", [name, given]
            )

        yield call
        server.shutdown()
