import os

import pytest

from pyprivface import PrivFaceError
from pyprivface.kernels.threads import thread_count, usable_cores


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/pod/app", {"pod/app/cpu.max": "max 100000\n", "pod/cpu.max": "350000 100000\n"}, 3),
        ("0::/", {"cpu.max": "50000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 64),
        (
            "3:cpu,cpuacct:/a",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"},
            2,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_threads_stay_within_the_cpu_quota(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    for name, text in {**files, "cgroup": f"4:memory:/other\n{membership}\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path, tmp_path / "cgroup") == cores


@pytest.mark.parametrize("threads", [0, -1, 1.5, 10**6])
def test_a_senseless_thread_count_is_refused(threads):
    with pytest.raises(PrivFaceError, match="1 to 1024"):
        thread_count(threads)
