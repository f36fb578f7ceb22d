"""How fast this machine runs the kernel, and each stage from photo to match."""

from pyprivface.bench.kernel import KernelRow, Sweep, time_kernel
from pyprivface.bench.stages import StageRow, time_stages

__all__ = ["KernelRow", "StageRow", "Sweep", "time_kernel", "time_stages"]
