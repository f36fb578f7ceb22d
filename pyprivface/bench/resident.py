"""Timing calls on tensors that live on a GPU, through PyTorch."""

import itertools
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.timing import Timing, time_call

EVENT_PAIRS = 20
BUSY_CYCLES = 2_000_000


def available() -> bool:
    if not find_spec("torch"):
        return False
    import torch

    return torch.cuda.is_available()


def upload(batches: Sequence[NDArray[np.uint8]], device: str) -> list[Any]:
    import torch

    return [torch.from_numpy(batch).to(device) for batch in batches]


def time_on_gpu(call: Callable[[Any], object], inputs: Sequence[Any], seconds: float) -> tuple[Timing, float]:
    """Until the GPU is done, and the GPU's own microseconds: behind a busy GPU, the launch is not counted."""
    import torch

    def finish(item: Any) -> None:
        call(item)
        torch.cuda.synchronize()

    with torch.cuda.device(inputs[0].device):
        timing, times = time_call(finish, inputs, seconds), []
        for item in itertools.islice(itertools.cycle(inputs), EVENT_PAIRS):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            torch.cuda._sleep(BUSY_CYCLES)
            start.record()
            call(item)
            end.record()
            end.synchronize()
            times.append(1e3 * start.elapsed_time(end))
    return timing, float(np.median(times))
