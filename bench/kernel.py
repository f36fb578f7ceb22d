"""Latency and throughput of Profile.protect, beside its peers and the hardware's floor.

    python bench/kernel.py [--layouts ...] [--batches ...] [--threads ...] [--json] [--plot FILE]

The crops are real and change between calls. Peers run at batches of up to 4 (dctdp) and 256 (compact).
"""

import argparse
import itertools
import json
import os
import sys
import tempfile
import time
from functools import partial

import numpy as np
import peers
import torch

from pyprivface import Profile, kernels, samples
from pyprivface.kernels import cuda

PEERS = {
    "dctdp": {
        "eager PyTorch": peers.eager_torch,
        "lean PyTorch": partial(peers.eager_torch, lean=True),
        "compiled PyTorch": peers.compiled_torch,
    },
    "compact": {
        "SciPy + NumPy": peers.scipy_numpy,
        "JPEG": peers.jpeg,
        "compiled PyTorch": peers.compiled_torch,
    },
}
PEER_BATCH = {"dctdp": 4, "compact": 256}
CROP_BYTES = 112 * 112 * 3
COLUMNS = {
    "layout": "<8",
    "batch": ">5",
    "threads": ">7",
    "device": "<6",
    "name": "<16",
    "median_us": ">12,.1f",
    "p99_us": ">12,.1f",
    "faces_per_s": ">12,.0f",
    "device_us": ">9.1f",
    "times_ours": ">10.2f",
}


def load_crops(source):
    if source and source.endswith(".npy"):
        return np.load(source)
    from pyprivface.capture import Detector
    from pyprivface.people import load_people

    with tempfile.TemporaryDirectory() as folder:
        return load_people(source or samples.write_faces(folder), Detector(samples.detector())).crops


def timed(call, inputs, seconds, wait=lambda: None):
    """Microseconds for each call, after two to warm up."""
    times, deadline = [], None
    for item in itertools.cycle(inputs):
        start = time.perf_counter()
        call(item)
        wait()
        times.append(1e6 * (time.perf_counter() - start))
        deadline = start + seconds + times[-1] / 1e6 if len(times) == 2 else deadline
        if len(times) >= 5 and time.perf_counter() > deadline:
            return np.array(times[2:])


def device_time(call, inputs):
    """Between two events, behind a busy GPU, so that the host's launch is not counted."""
    times = []
    for item in itertools.islice(itertools.cycle(inputs), 20):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(2_000_000)
        start.record()
        call(item)
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end))
    return float(np.median(times))


def floor_rates():
    """Bytes a microsecond on one core: of our ChaCha20 into the cache, and of a copy through memory."""
    source, target = np.ones((2, 1 << 27), np.uint8)
    chacha = 4 * 65536 / timed(kernels.random_words, [65536], 0.2).min()
    return chacha, 2 * source.size / timed(lambda _: np.copyto(target, source), [0], 0.2).min()


def measure(layout, profile, inputs, threads, device, options):
    """Rows for one setting; the first is ours at its fastest target."""
    batch, gpu = len(inputs[0]), device == "cuda"

    def row(name, call):
        times = timed(call, inputs, options.seconds, torch.cuda.synchronize if gpu else lambda: None)
        found = {
            "name": name,
            "median_us": np.median(times),
            "p99_us": np.quantile(times, 0.99),
            "calls": len(times),
        }
        return found | ({"device_us": device_time(call, inputs)} if gpu else {})

    rows = []
    for target in ["cuda"] if gpu else options.targets:
        if not gpu:
            kernels.force_target(target)
        rows.append(row(f"ours {target}", lambda crops: profile.protect(crops, threads=threads)))
    torch.set_num_threads(threads)
    for name, peer in PEERS[layout].items():
        if (
            batch <= PEER_BATCH[layout] * (16 if gpu else 1)
            and options.peers
            and (not gpu or "PyTorch" in name)
        ):
            rows.append(row(name, peer(profile, device)))
    if not gpu:
        chacha, memory = options.rates
        per_face = max(4 * profile.span.size / chacha, (CROP_BYTES + profile.span.size) / memory)
        rows.append({"name": "floor", "median_us": per_face * batch / threads})
    setting = {"layout": layout, "batch": batch, "threads": threads, "device": device}
    for found in rows:
        ratio = found["median_us"] / rows[0]["median_us"]
        yield setting | found | {"faces_per_s": 1e6 * batch / found["median_us"], "times_ours": ratio}


def sweep(options):
    crops = load_crops(options.faces)
    for layout, device in itertools.product(options.layouts, options.devices):
        profile = (
            Profile.load(options.profile)
            if layout == "compact"
            else Profile.calibrate(crops[::8], layout=layout, epsilon_mean=0.5)
        )
        memory = (
            torch.cuda.mem_get_info()[0]
            if device == "cuda"
            else os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        )
        for batch in options.batches:
            if batch * profile.span.size > memory / 8:
                continue
            order = np.random.default_rng(0).integers(len(crops), size=(max(2, 256 // batch), batch))
            inputs = list(crops[order] if device == "cpu" else torch.from_numpy(crops[order]).cuda())
            for threads in options.threads if device == "cpu" else [1]:
                yield from measure(layout, profile, inputs, threads, device, options)


def plot(rows, path):
    from matplotlib.figure import Figure

    panels = list(dict.fromkeys((row["layout"], row["device"]) for row in rows))
    figure = Figure((5.5 * len(panels), 4.5), layout="constrained")
    for (layout, device), axes in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True):
        shown = [row for row in rows if (row["layout"], row["device"]) == (layout, device)]
        threads = min(row["threads"] for row in shown)
        for name in dict.fromkeys(row["name"] for row in shown):
            points = [
                (r["batch"], 1e6 / r["faces_per_s"])
                for r in shown
                if (r["name"], r["threads"]) == (name, threads)
            ]
            axes.loglog(*zip(*points, strict=True), "o-" if name.startswith("ours") else "s--", label=name)
        axes.set(
            title=f"{layout}, {device}, {threads} thread(s)",
            xlabel="faces in a batch",
            ylabel="microseconds a face",
        )
        axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    targets = [name for name, runs in kernels.built_targets().items() if runs][::-1]
    parser.add_argument("--layouts", nargs="+", choices=list(PEERS), default=["compact", "dctdp"])
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 4, 256, 4096])
    parser.add_argument("--threads", nargs="+", type=int, default=sorted({1, kernels.thread_count()}))
    parser.add_argument("--targets", nargs="+", choices=targets, default=targets)
    parser.add_argument(
        "--devices",
        nargs="+",
        choices=["cpu", "cuda"],
        default=["cpu"] if cuda.why_not() or not torch.cuda.is_available() else ["cpu", "cuda"],
    )
    parser.add_argument("--profile", default="balanced", help="for the compact layout")
    parser.add_argument("--faces", help="a folder of people or an .npy of crops; by default the sample faces")
    parser.add_argument("--seconds", type=float, default=0.4, help="for each row")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    parser.add_argument("--json", action="store_true", help="print JSON, and the table on standard error")
    parser.add_argument("--plot", metavar="FILE")
    options = parser.parse_args()
    options.rates = floor_rates()

    table, rows = sys.stderr if options.json else sys.stdout, []
    print(
        "One core: ChaCha20 {:.1f} GB/s, memory {:.1f} GB/s".format(*np.divide(options.rates, 1e3)),
        file=table,
    )
    widths = {name: spec.split(".")[0].rstrip(",") for name, spec in COLUMNS.items()}
    print(*(format(name, width) for name, width in widths.items()), file=table)
    for row in sweep(options):
        rows.append(row)
        cells = (
            format(row[name], spec) if name in row else format("", widths[name])
            for name, spec in COLUMNS.items()
        )
        print(*cells, file=table, flush=True)
    if options.json:
        print(json.dumps(rows, indent=1))
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
