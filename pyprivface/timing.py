"""Timing a call."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyprivface.errors import InputError

WARM_UP_CALLS = 2
MIN_CALLS = 3


@dataclass(frozen=True)
class Timing:
    """In microseconds. With under 100 calls, p99 is close to the slowest."""

    p50_us: float
    p99_us: float
    fastest_us: float
    calls: int


def check_seconds(seconds: float) -> None:
    if not 0 <= seconds < math.inf:
        raise InputError(f"seconds is {seconds}. Pass the time to spend on each row, such as 0.5.")


def time_call(call: Callable[[Any], object], inputs: Sequence[Any], seconds: float) -> Timing:
    """Warms up, then calls on each input in turn for about that long."""
    items = itertools.cycle(inputs)
    for _ in range(WARM_UP_CALLS):
        call(next(items))
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < MIN_CALLS or time.perf_counter() < deadline:
        item = next(items)
        start = time.perf_counter()
        call(item)
        times.append(1e6 * (time.perf_counter() - start))
    return Timing(float(np.median(times)), float(np.quantile(times, 0.99)), min(times), len(times))
