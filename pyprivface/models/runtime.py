"""ONNX Runtime, with its telemetry off and no silent fall back from CUDA to the CPU."""

import io
import os
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from pyprivface.errors import DeviceError, ModelError, needs_extra
from pyprivface.kernels import cuda, thread_count

LOG_FATAL_ONLY = 4  # an error is also raised, and whoever catches it says what it means


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as the library loads
    with needs_extra("cpu"):
        import onnxruntime
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def _load_cuda_libraries(ort: Any) -> str:
    """Those that pip installs lie where the loader does not look. -> what could not be loaded."""
    with redirect_stdout(io.StringIO()) as printed:  # standard output may be carrying JSON
        ort.preload_dlls()
    return " ".join(line for line in printed.getvalue().splitlines() if line.startswith("Failed"))


def _cuda_failure(ort: Any, cause: object) -> DeviceError:
    causes = f"{cause} {_load_cuda_libraries(ort)}".strip()
    return DeviceError(
        f"ONNX Runtime cannot run this model with CUDA. {causes} Check the driver with nvidia-smi, and "
        "install the 'gpu' extra, which brings the CUDA and cuDNN libraries."
    )


def open_session(model: Any, threads: int | None = None, device: str = "cpu") -> Any:
    """An inference session for a ModelProto, its bytes or its file."""
    ort, gpu = onnxruntime(), cuda.device_index(device)
    if isinstance(model, str | os.PathLike):
        model = Path(model).read_bytes()
    elif not isinstance(model, bytes):
        model = model.SerializeToString()
    options = ort.SessionOptions()
    options.intra_op_num_threads = thread_count(threads)
    options.log_severity_level = LOG_FATAL_ONLY
    # Threads that spin between runs would take the cores from the detector and the kernels.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[Any] = ["CPUExecutionProvider"]
    if gpu is not None:
        _load_cuda_libraries(ort)
        if "CUDAExecutionProvider" not in ort.get_available_providers():
            raise DeviceError(
                "This ONNX Runtime has no CUDA provider. Uninstall onnxruntime and install the 'gpu' extra."
            )
        # TF32 would move signatures away from those that the thresholds were set on.
        providers = [("CUDAExecutionProvider", {"device_id": gpu, "use_tf32": 0})]
    try:
        session = ort.InferenceSession(model, options, providers=providers, enable_fallback=0)
    except Exception as error:  # its errors share no narrower base
        if gpu is not None:
            raise _cuda_failure(ort, error) from error
        raise ModelError(f"ONNX Runtime cannot load this model on {device}: {error}") from error
    if gpu is not None and "CUDAExecutionProvider" not in session.get_providers():
        raise _cuda_failure(ort, "Its provider did not start.")
    return session
