"""The browser package beside @vladmandic/face-api, in one Chromium: python bench/browser.py

It needs the 'test' extra, chromium and npm, and `npm run build` in clients/web. The peer is installed in a
temporary folder. Both run dlib's ResNet on one thread, on WebAssembly with SIMD, and without the mirror.
"""

import argparse
import runpy
import shutil
import subprocess
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from pyprivface import Key, Release, samples
from pyprivface.export import export_release

WEB = Path(__file__).resolve().parents[1] / "clients/web"
PEER = ["@vladmandic/face-api@1.7.15", "@tensorflow/tfjs-backend-wasm@4.22.0"]
CALIBRATION_PEOPLE = 8  # thresholds do not bear on speed
write_film = runpy.run_path(str(WEB / "tests/film.py"))["write_film"]


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def build_site(site, release):
    faces = samples.write_faces(site / "faces")
    if release is None:
        for person in range(1, CALIBRATION_PEOPLE + 1):
            shutil.copytree(faces / f"s{person}", site / f"calibration/s{person}")
        models = {"backbone": samples.backbone(), "detector": samples.detector(), "mirror": False}
        private = {"ledger": site / "ledger", "key": Key.generate()}
        export_release(site / "release", faces=site / "calibration", precision="int8", **models, **private)
    else:
        shutil.copytree(release, site / "release")
    subprocess.run(["npm", "install", "--silent", "--legacy-peer-deps", "--prefix", site, *PEER], check=True)
    shutil.copytree(WEB / "dist", site / "dist")
    shutil.copy(Path(__file__).with_suffix(".js"), site)
    (site / "index.html").write_text('<!doctype html><script type="module" src="browser.js"></script>')
    write_film(site / "alone.y4m", [faces / "s25/1.png"])
    write_film(site / "two.y4m", [faces / "s25/1.png", faces / "s22/1.png"])
    write_film(site / "empty.y4m", [])
    return Release.open(site / "release")


def measure(site, release, rounds, seconds):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    camera = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={site}/camera.y4m"]
    with server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=camera)
        page = browser.new_page(permissions=["camera"])
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.evaluate("(given) => bench.load(...given)", [release.digest, bytes(Key.generate().public).hex()])
        print(f"Chromium {browser.version}; core.wasm has {(site / 'dist/core.wasm').stat().st_size:,} bytes")

        print("\nGuidance from a 640x480 camera at 30 frames a second")
        for film, label in {"empty": "nobody", "two": "two faces", "alone": "one face"}.items():
            shutil.copy(site / f"{film}.y4m", site / "camera.y4m")
            rates = page.evaluate("(seconds) => bench.guidance(seconds)", seconds)
            print(
                f"  {label:10} {rates['guided']:5.1f} a second, of {rates['camera']:.1f} that the camera gave"
            )

        mirror = release.manifest["mirror"]
        print(f"\nOne 640x480 frame, {'with' if mirror else 'without'} the mirror: medians of {rounds} turns")
        times = page.evaluate("(given) => bench.frame(...given)", [rounds, mirror])
        ours = np.median(times["pyprivface, to a locked and sealed signature"])
        for name, milliseconds in times.items():
            print(f"  {name:50} {np.median(milliseconds):7.1f} ms  {np.median(milliseconds) / ours:5.2f}x")
        server.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--release", type=Path, help="one with dlib's ResNet; if it mirrors, so does the peer"
    )
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--seconds", type=float, default=10, help="of guidance, for each film")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        release = build_site(Path(folder), options.release)
        measure(Path(folder), release, options.rounds, options.seconds)
