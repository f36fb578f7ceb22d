"""Progress bars on standard error. A library is silent until its caller asks for them."""

import sys
from collections.abc import Iterable

_shown = False


def show(on: bool = True) -> None:
    global _shown
    _shown = on


def note(line: str) -> None:
    """Print a line on standard error, above any bar."""
    from tqdm import tqdm

    tqdm.write(line, file=sys.stderr)


def track[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    if not _shown:
        return items
    from tqdm import tqdm

    interval = 0.1 if sys.stderr.isatty() else 5  # a log gets a line now and then
    return tqdm(items, desc=label, total=total, leave=False, delay=0.5, mininterval=interval)
