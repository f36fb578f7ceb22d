"""Requests that arrive while the database is busy share its next round trip and its next flush."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

_MAX_BATCH = 128


class Batcher[Item, Result]:
    """Runs `work` on one thread. It returns a result or an exception for each item, or raises for all.

    Batches start at least `spacing` seconds apart. An idle service never waits for that, and a busy one
    saves the fixed cost of many small batches.
    """

    def __init__(
        self, work: Callable[[list[Item]], Sequence[Result | Exception]], spacing: float = 0
    ) -> None:
        self._work, self._thread = work, ThreadPoolExecutor(1)
        self._spacing, self._next_start = spacing, 0.0
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Result:
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    def close(self) -> None:
        self._thread.shutdown()

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._waiting:
            if (early := self._next_start - loop.time()) > 0:
                await asyncio.sleep(early)
            self._next_start = loop.time() + self._spacing
            wanted = [(item, answer) for item, answer in self._waiting if not answer.cancelled()]
            batch, self._waiting = wanted[:_MAX_BATCH], wanted[_MAX_BATCH:]
            if not batch:
                return
            try:
                results = await loop.run_in_executor(self._thread, self._work, [item for item, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            for (_, answer), result in zip(batch, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)
