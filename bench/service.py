"""The service under load: whole sign-ins and searches at a steady rate, beside an empty FastAPI route.

    python bench/service.py [--postgres URL] [--workers 1] [--people 100000] [--rate 500] [--seconds 60]

URL is a scratch database; the run works in a schema of its own and drops it. The signatures are synthetic. It
needs Linux, for the servers' memory and CPU time.
"""

import argparse
import asyncio
import base64
import gc
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import uvloop
from gallery import population, scratch_schema, synthetic_release
from service_load import Connections, at_rate, flat_out

from pyprivface import Gallery, Key, PersonalKey, Signature
from pyprivface.service import Role, Tokens

VISITORS = 5000  # of the people, spread evenly: those who come
ENROLMENTS_A_SECOND = 10
EMPTY_APP = """
from fastapi import FastAPI
app = FastAPI()
@app.post("/empty")
async def empty() -> dict[str, bool]:
    return {"ok": True}
"""


class Crowd:
    """`people` members with a personal key, who sign in, and as many without one, whom a kiosk searches."""

    def __init__(self, gallery, release, key, people):
        self._rng, self._release, self._public = np.random.default_rng(1), release, key.public
        # Made beforehand: a matrix product leaves the threads of NumPy's BLAS spinning on the server's core.
        self._newcomers = enumerate(itertools.cycle(self._faces(VISITORS)))
        plain = self._faces(people)
        locked = [PersonalKey.generate().lock(face) for face in self._faces(people)]
        gallery.enroll_many([f"member {n}" for n in range(people)], locked, insist=True)
        gallery.enroll_many([f"visitor {n}" for n in range(people)], plain, insist=True)
        chosen = self._rng.permutation(np.linspace(0, people - 1, VISITORS, dtype=int)).tolist()
        self._members = itertools.cycle([(f"member {n}", locked[n]) for n in chosen])
        self._visitors = itertools.cycle([(f"visitor {n}", plain[n]) for n in chosen])

    async def sign_in(self, backend):
        name, signature = next(self._members)
        challenge, sealed = await self._sealed(backend, signature)
        answer = await backend.post("/v1/verify", {"name": name, "challenge": challenge, "sealed": sealed})
        return answer.get("accepted")

    async def identify(self, kiosk):
        name, signature = next(self._visitors)
        challenge, sealed = await self._sealed(kiosk, signature)
        return (await kiosk.post("/v1/identify", {"challenge": challenge, "sealed": sealed})).get(
            "name"
        ) == name

    async def enroll(self, backend):
        number, face = next(self._newcomers)
        name = f"newcomer {number}"
        challenge, sealed = await self._sealed(backend, PersonalKey.generate().lock(face))
        return "key_id" in await backend.post(
            "/v1/enroll", {"name": name, "challenge": challenge, "sealed": [sealed]}
        )

    def _faces(self, count):
        return [Signature(vector, self._release.fingerprint) for vector in population(self._rng, count)]

    async def _sealed(self, connections, signature):
        challenge = (await connections.post("/v1/challenge", {})).get("challenge", "")
        return challenge, base64.b64encode(signature.seal(self._public, challenge.encode())).decode()


class Server:
    def __init__(self, process, port):
        self.process, self.port = process, port

    def usage(self):
        """CPU seconds and resident MB, with the workers'."""
        pid = self.process.pid
        family = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        stats = [Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split() for each in family]
        ticks, pages = sum(int(s[11]) + int(s[12]) for s in stats), sum(int(s[21]) for s in stats)
        return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def running(folder, workers, *command):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = folder / f"{port}.log"
    command = [sys.executable, "-m", *map(str, [*command, "--port", port, "--workers", workers])]
    with log.open("w") as file, subprocess.Popen(command, cwd=folder, stderr=file) as process:
        try:
            while log.read_text().count("startup complete") < workers or "running on" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield Server(process, port)
        finally:
            process.terminate()


async def measure(label, server, job, rate, seconds, meanwhile=None):
    await at_rate(job, rate, min(seconds, 3))  # to warm up
    beside = asyncio.create_task(at_rate(meanwhile, ENROLMENTS_A_SECOND, seconds)) if meanwhile else None
    load, own_before, samples = asyncio.create_task(at_rate(job, rate, seconds)), time.process_time(), []
    for _ in range(4):
        samples.append(server.usage())
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(load), seconds / 4)
    run = await load
    samples.append(server.usage())
    count = len(run.seconds)
    server_ms, own_ms = (
        1e3 * (samples[-1][0] - samples[0][0]) / count,
        1e3 * (time.process_time() - own_before) / count,
    )
    print(f"{label}: {run}")
    if beside:
        print(f"  enrolments meanwhile: {await beside}")
    print(f"  CPU for each: {server_ms:.2f} ms in the server, {own_ms:.2f} ms in the load generator")
    print(f"  the server's MB at each quarter: {', '.join(f'{memory:.0f}' for _, memory in samples)}")
    print(f"  flat out: {await flat_out(job, seconds / 6)}", flush=True)


async def measure_service(server, tokens, crowd, options):
    backend, kiosk = (Connections(server.port, tokens[role]) for role in (Role.BACKEND, Role.KIOSK))
    jobs = [
        ("challenge and verify", lambda: crowd.sign_in(backend), options.rate),
        ("challenge and identify", lambda: crowd.identify(kiosk), options.identify_rate),
    ]
    for label, job, rate in jobs:
        await measure(label, server, job, rate, options.seconds, lambda: crowd.enroll(backend))


async def measure_empty(server, options):
    connections = Connections(server.port, "none")

    async def twice():
        return await connections.post("/empty", {}) and await connections.post("/empty", {})

    await measure("two calls of an empty route", server, twice, options.rate, options.seconds)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--postgres", metavar="URL")
    for name, default in {
        "workers": 1,
        "people": 100_000,
        "rate": 500,
        "identify-rate": 250,
        "seconds": 60,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "release").mkdir()
        release, key = synthetic_release(folder / "release", np.random.default_rng(0)), Key.generate()
        key.save(folder / "key")
        place = scratch_schema(options.postgres, stack) if options.postgres else folder / "people.db"
        with Gallery(place, release, key) as gallery, Tokens(place, key) as made:
            crowd = Crowd(gallery, release, key, options.people)
            tokens = {role: made.create(role, role) for role in Role}
        gc.collect()
        gc.freeze()  # or the load generator's own pauses would count
        store = "PostgreSQL" if options.postgres else "SQLite"
        print(
            f"{store}, {options.workers} worker(s), {options.people:,} people with a key and as many without"
        )
        serve = "pyprivface", "serve", "--release", release.path, "--gallery", place, "--key", folder / "key"
        with running(folder, options.workers, *serve) as server:
            uvloop.run(measure_service(server, tokens, crowd, options))
        (folder / "empty.py").write_text(EMPTY_APP)
        with running(
            folder, options.workers, "uvicorn", "empty:app", "--no-access-log", "--timeout-keep-alive", 75
        ) as server:
            uvloop.run(measure_empty(server, options))


if __name__ == "__main__":
    main()
