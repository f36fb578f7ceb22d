"""Latency and throughput of Profile.protect, beside its floor and its peers."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from pyprivface import kernels
from pyprivface.bench import resident
from pyprivface.bench.floor import CROP_BYTES, Floor
from pyprivface.bench.peers import installed_peers
from pyprivface.bench.portrait import drawn_crops
from pyprivface.errors import InputError
from pyprivface.files import StrPath
from pyprivface.kernels import Layout, cuda
from pyprivface.profile import Profile
from pyprivface.timing import Timing, check_seconds, time_call

CROPS_IN_TURN = 256  # so that no call finds its crops in the nearest caches
USUAL_BATCHES = {Layout.COMPACT: (1, 256), Layout.DCTDP: (1,)}
LARGEST_PEER_BATCH = {Layout.COMPACT: 256, Layout.DCTDP: 4}  # and 16 times as many on a GPU
PAPER_EPSILON_MEAN = 0.5


@dataclass(frozen=True, kw_only=True)
class Sweep:
    """What to time. An empty sequence stands for what suits this machine."""

    layouts: Sequence[str] = ()
    targets: Sequence[str] = ()
    devices: Sequence[str] = ()
    batches: Sequence[int] = ()
    threads: Sequence[int] = ()
    profile: Profile | StrPath = "balanced"  # for its own layout; the other is calibrated on drawn crops
    seconds: float = 0.1  # for each row
    peers: bool = True
    compiled: bool = False  # also torch.compile, which takes long to start

    def __post_init__(self) -> None:
        check_seconds(self.seconds)
        for layout in self.layouts:
            Layout(layout)
        for threads in self.threads:
            kernels.thread_count(threads)
        for device in self.devices:
            if cuda.device_index(device) is not None:
                cuda.require()
        if min(self.batches, default=1) < 1:
            raise InputError(f"A batch of {min(self.batches)} holds no face. Pass 1 or more.")
        if unknown := set(self.targets) - set(_running_targets()):
            raise InputError(
                f"The target {min(unknown)!r} does not run here. Choose from {', '.join(_running_targets())}."
            )


@dataclass(frozen=True)
class KernelRow:
    """Times are for a whole batch."""

    layout: str
    device: str
    batch: int
    threads: int
    name: str = ""  # "ours" and the target, a peer, or "floor"
    p50_us: float = 0
    p99_us: float | None = None
    calls: int = 0
    device_us: float | None = None  # on the GPU alone
    faces_per_s: float = 0
    times_ours: float = 1  # against the first row of the same setting

    def timed(self, name: str, timing: Timing, device_us: float | None = None) -> KernelRow:
        times = replace(self, p50_us=timing.p50_us, p99_us=timing.p99_us, device_us=device_us)
        return replace(times, name=name, calls=timing.calls)


def _running_targets() -> list[str]:
    """The fastest first."""
    return [name for name, runs in reversed(kernels.built_targets().items()) if runs]


@contextmanager
def _forced(target: str) -> Iterator[None]:
    before = kernels.active_target()
    kernels.force_target(target)
    try:
        yield
    finally:
        kernels.force_target(before)


def _batches(crops: NDArray[np.uint8], batch: int, profile: Profile) -> list[NDArray[np.uint8]]:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    most = memory // 4 // (2 * CROP_BYTES + profile.span.size)
    if batch > most:
        raise InputError(
            f"A batch of {batch:,} in {profile.layout} takes too much of this machine's memory. "
            f"Pass at most {most:,}, or choose another layout."
        )
    order = np.random.default_rng(0).integers(len(crops), size=(max(2, CROPS_IN_TURN // batch), batch))
    return list(crops[order])


def _cpu_rows(
    setting: KernelRow, profile: Profile, inputs: list[NDArray[np.uint8]], sweep: Sweep, floor: Floor
) -> Iterator[KernelRow]:
    for target in sweep.targets or _running_targets():
        with _forced(target):
            timing = time_call(
                lambda crops: profile.protect(crops, threads=setting.threads), inputs, sweep.seconds
            )
        yield setting.timed(f"ours {target}", timing)
    if sweep.peers and setting.batch <= LARGEST_PEER_BATCH[profile.layout]:
        for name, peer in installed_peers(profile, "cpu", setting.threads, compiled=sweep.compiled):
            yield setting.timed(name, time_call(peer, inputs, sweep.seconds))
    least = floor.microseconds(profile) * setting.batch / setting.threads
    yield replace(setting, name="floor", p50_us=least)


def _gpu_rows(
    setting: KernelRow, profile: Profile, inputs: list[NDArray[np.uint8]], sweep: Sweep
) -> Iterator[KernelRow]:
    tensors = resident.upload(inputs, setting.device) if resident.available() else []
    if tensors:
        yield setting.timed("ours cuda", *resident.time_on_gpu(profile.protect, tensors, sweep.seconds))
    there_and_back = partial(profile.protect, device=setting.device)
    yield setting.timed("ours from host", time_call(there_and_back, inputs, sweep.seconds))
    if tensors and sweep.peers and setting.batch <= 16 * LARGEST_PEER_BATCH[profile.layout]:
        for name, peer in installed_peers(profile, setting.device, 1, compiled=sweep.compiled):
            yield setting.timed(name, *resident.time_on_gpu(peer, tensors, sweep.seconds))


def _with_ratios(rows: list[KernelRow]) -> Iterator[KernelRow]:
    for row in rows:
        yield replace(row, faces_per_s=1e6 * row.batch / row.p50_us, times_ours=row.p50_us / rows[0].p50_us)


def time_kernel(sweep: Sweep, crops: NDArray[np.uint8] | None = None) -> Iterator[KernelRow]:
    """Rows as they are measured, on (N, 112, 112, 3) crops or else on drawn ones."""
    crops = drawn_crops(CROPS_IN_TURN) if crops is None else kernels.as_crops(crops)
    if len(crops) < 2:
        raise InputError("The benchmark needs two crops or more. Pass more, or none for drawn ones.")
    given = sweep.profile if isinstance(sweep.profile, Profile) else Profile.load(sweep.profile)
    devices = sweep.devices or (["cpu"] if cuda.why_not() else ["cpu", "cuda"])
    floor = Floor.measure(sweep.seconds)
    for layout in map(Layout, sweep.layouts or Layout):
        profile = given
        if given.layout != layout:
            # A profile sends no colour if none varies, and the kernel would then skip two thirds of its work.
            calibration = drawn_crops(32, colours_vary=True)
            profile = Profile.calibrate(calibration, layout=layout, epsilon_mean=PAPER_EPSILON_MEAN)
        for device, batch in itertools.product(devices, sweep.batches or USUAL_BATCHES[layout]):
            inputs = _batches(crops, batch, profile)
            if device != "cpu":
                setting = KernelRow(layout, device, batch, threads=1)
                yield from _with_ratios(list(_gpu_rows(setting, profile, inputs, sweep)))
                continue
            for threads in sweep.threads or sorted({1, kernels.thread_count()}):
                setting = KernelRow(layout, device, batch, threads)
                yield from _with_ratios(list(_cpu_rows(setting, profile, inputs, sweep, floor)))
