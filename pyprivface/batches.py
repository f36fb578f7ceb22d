"""Working through many crops or photos in flat memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyprivface.errors import PhotoError
from pyprivface.kernels import as_crops, thread_count
from pyprivface.progress import track

MAX_WORKERS = 8  # each may hold a decoded photo


def batch_count(items: int, size: int) -> int:
    return math.ceil(items / size)


def spread_evenly(items: Any, *, at_most: int) -> Any:
    """Items of a list or an array at equal distances, from the first."""
    return items[:: max(1, batch_count(len(items), at_most))]


def batches(crops: Any, size: int) -> Iterator[NDArray[np.uint8]]:
    """Crops in batches of at most `size`, from an array or from any iterable of crops or of batches."""
    whole = hasattr(crops, "shape") or not isinstance(crops, Iterable)
    for part in [crops] if whole else crops:
        array = as_crops(part if whole or np.ndim(part) != 3 else [part])
        for start in range(0, len(array), size):
            yield array[start : start + size]


def map_batches(work: Callable[[Any], Any], crops: Any, size: int, label: str = "") -> NDArray[Any]:
    """work(batch) for the crops in batches, joined. With a label it shows its progress."""
    parts = batches(crops, size)
    shown = track(parts, label, batch_count(len(crops), size)) if label else parts
    return np.concatenate([work(part) for part in shown])


def threads_for_each(photos: int) -> int:
    """The threads that `each_photo` leaves to the work on one of so many photos."""
    return thread_count() // min(thread_count(), MAX_WORKERS, photos)


def each_photo[T, R](work: Callable[[T], R], photos: Iterable[T]) -> Iterator[R | PhotoError]:
    """work(photo) in order, on all cores and in flat memory. A bad photo gives its error as its result."""

    def attempt(photo: T) -> R | PhotoError:
        try:
            return work(photo)
        except PhotoError as error:
            return error.with_traceback(None)  # whose frames hold the pixels

    threads = min(thread_count(), MAX_WORKERS)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(attempt, photos, buffersize=4 * threads)
