"""A load generator that is light enough to share two cores with the server. `service.py` uses it."""

import asyncio
import json
import re
import time
from collections import deque
from dataclasses import dataclass

import numpy as np

MAX_CONNECTIONS = 256
FLAT_OUT_CALLERS = 32


class Connections:
    """Kept alive, and opened as the load needs them."""

    def __init__(self, port, token):
        self._port, self._idle, self._room = port, deque(), asyncio.Semaphore(MAX_CONNECTIONS)
        self._headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"

    async def post(self, path, body):
        text = json.dumps(body)
        request = f"POST {path} HTTP/1.1\r\n{self._headers}\r\nContent-Length: {len(text)}\r\n\r\n{text}"
        async with self._room:
            while self._idle and self._idle[0][0].at_eof():
                self._idle.popleft()[1].close()
            reader, writer = (
                self._idle.popleft() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
            )
            writer.write(request.encode())
            head = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            self._idle.append((reader, writer))
        return json.loads(answer)


@dataclass(frozen=True)
class Run:
    seconds: list[float]  # of each job
    failed: int
    elapsed: float

    def __str__(self):
        p50, p99, most = 1e3 * np.percentile(self.seconds, [50, 99, 100])
        rate = len(self.seconds) / self.elapsed
        latency = f"p50 {p50:.1f} ms, p99 {p99:.1f} ms, most {most:.0f} ms"
        return f"{rate:,.0f} a second, {latency}, {self.failed} failed"


class _Timer:
    def __init__(self):
        self.start, self._seconds, self._failed = time.perf_counter(), [], 0

    async def time(self, job, since):
        succeeded = await job()
        self._failed += not succeeded
        self._seconds.append(time.perf_counter() - since)

    def run(self):
        return Run(self._seconds, self._failed, time.perf_counter() - self.start)


async def at_rate(job, rate, seconds):
    """Jobs start on a schedule whatever the server does, and each is timed from when it was due."""
    timer = _Timer()
    async with asyncio.TaskGroup() as jobs:
        for number in range(round(rate * seconds)):
            due = timer.start + number / rate
            await asyncio.sleep(due - time.perf_counter())
            jobs.create_task(timer.time(job, min(due, time.perf_counter())))
    return timer.run()


async def flat_out(job, seconds):
    timer = _Timer()

    async def caller():
        while time.perf_counter() < timer.start + seconds:
            await timer.time(job, time.perf_counter())

    await asyncio.gather(*(caller() for _ in range(FLAT_OUT_CALLERS)))
    return timer.run()
