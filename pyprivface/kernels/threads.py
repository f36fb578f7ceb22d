"""How many threads this process can keep busy."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pyprivface.errors import InputError


def _quotas(root: Path, memberships: Path) -> Iterator[float]:
    """The CPU quota, in cores, of each control group (version 1 or 2) around this process."""
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        for folder in (Path(group), *Path(group).parents):
            files = [root / controllers / folder.relative_to("/") / name for name in names]
            if all(os.access(file, os.R_OK) for file in files):
                quota, period = " ".join(file.read_text() for file in files).split()
                if quota.isdigit():
                    yield int(quota) / int(period)


@cache
def usable_cores(root: Path = Path("/sys/fs/cgroup"), memberships: Path = Path("/proc/self/cgroup")) -> int:
    return max(1, int(min([os.process_cpu_count() or 1, *_quotas(root, memberships)])))


@cache
def _default() -> int:
    setting = os.environ.get("PYPRIVFACE_THREADS", "").strip()
    if setting and not (setting.isdecimal() and 1 <= int(setting) <= 1024):
        raise InputError(
            f"PYPRIVFACE_THREADS is {setting!r}. Set it to a number from 1 to 1024, or unset it."
        )
    return int(setting) if setting else usable_cores()


def thread_count(threads: int | None = None) -> int:
    """The caller's choice, else PYPRIVFACE_THREADS, else the cores that affinity and CPU quota allow."""
    if threads is None:
        return _default()
    if not isinstance(threads, int) or not 1 <= threads <= 1024:
        raise InputError(f"threads is {threads!r}. Pass a whole number from 1 to 1024, or None.")
    return threads
