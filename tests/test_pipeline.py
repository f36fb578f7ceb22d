"""From photo to match through the public names."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from multiprocessing.pool import ThreadPool

import numpy as np
import pytest

from pyprivface import Capture, Encoder, Gallery, Key, Packet
from pyprivface.people import list_photos


@pytest.fixture(scope="module")
def steps(release):
    return Capture(release).protect, Encoder(release, threads=2).encode


def test_members_are_named_and_strangers_are_not(release, all_faces, tmp_path):
    capture, encoder, key = Capture(release), Encoder(release), Key.generate()

    def signatures(person, numbers):
        sealed = [capture.protect(all_faces / f"s{person}/{n}.png").seal(key.public) for n in numbers]
        return encoder.encode([Packet.unseal(data, key) for data in sealed])

    # The release's twelve people support no lower rate. The demo's test covers the default one.
    with Gallery(tmp_path / "people.db", release, key, false_match_rate=0.05) as gallery:
        for person in range(21, 27):
            gallery.enroll(f"s{person}", signatures(person, [1, 2, 3]))
        members = [(f"s{p}", gallery.identify(s)) for p in range(21, 27) for s in signatures(p, range(4, 10))]
        strangers = [gallery.identify(s) for p in range(31, 41) for s in signatures(p, [1, 2, 3])]
    assert sum(bool(match) and match.name == name for name, match in members) >= len(members) / 2
    assert sum(map(bool, strangers)) <= 2


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("how", ["threads", "fork", "spawn"])
def test_the_objects_work_from_threads_and_processes(how, steps, face_folder):
    (protect, encode), photos = steps, [face_folder / f"s{n}/1.png" for n in range(1, 7)]
    expected = np.array([encode(protect(p)) for p in photos])  # so every thread pool exists before a fork
    with ThreadPool(6) if how == "threads" else multiprocessing.get_context(how).Pool(2) as pool:
        packets = pool.map_async(protect, photos, chunksize=1).get(120)
        found = pool.map_async(encode, packets, chunksize=3).get(120)
    assert list((np.array(found) @ expected.T).argmax(axis=1)) == list(range(6))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_objects_inherited_by_a_fork_work(steps, face_folder):
    def work():
        steps[1](steps[0](face_folder / "s1/1.png"))

    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_importing_the_package_and_asking_for_help_load_nothing_heavy():
    heavy = {"numpy", "cv2", "torch", "onnx", "onnxruntime"}
    code = f"import sys, pyprivface.cli; print(*{heavy} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def test_strays_in_a_folder_are_passed_over_and_names_are_composed(tmp_path):
    wanted = ["Zoe\u0308/a.JPG", "Zoe\u0308/trip/no extension", "李 明/1.heic"]
    strays = [
        ".DS_Store",
        "notes.txt",
        "李 明/Thumbs.db",
        "李 明/._1.heic",
        "李 明/1.AAE",
        "__MACOSX/x.jpg",
        ".git/x",
    ]
    for name in wanted + strays:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_photos(tmp_path) == [
        (n, tmp_path / w) for n, w in zip(["Zoë", "Zoë", "李 明"], wanted, strict=True)
    ]


@pytest.mark.skipif(not shutil.which("strace") and not os.environ.get("CI"), reason="strace is not installed")
def test_a_run_from_photo_to_match_opens_no_socket(release, face_folder, tmp_path):
    def sockets(code):
        trace = (
            "strace",
            "-f",
            "-qq",
            "--seccomp-bpf",
            "-e",
            "trace=socket,connect",
            "-e",
            "signal=none",
            "-o",
            tmp_path / "trace",
        )
        clean = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
        subprocess.run(
            [*trace, sys.executable, "-c", code, release.path, face_folder / "s1/1.png"],
            check=True,
            cwd=tmp_path,
            env=clean,
        )
        return (tmp_path / "trace").read_text()

    assert "AF_INET" in sockets("import socket; socket.socket()")
    assert not sockets("""if True:
        import sys, pyprivface as p
        release, key = p.Release.open(sys.argv[1]), p.Key.generate()
        packet = p.Packet.unseal(p.Capture(release).protect(sys.argv[2]).seal(key.public), key)
        signature = p.Encoder(release).encode(packet)
        with p.Gallery("people.db", release, key) as gallery:
            gallery.enroll("s1", signature)
            assert gallery.identify(signature).name == "s1"
    """)
