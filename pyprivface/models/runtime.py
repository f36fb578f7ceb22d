"""ONNX Runtime, with its telemetry off and no silent fall back from CUDA to the CPU."""

import os
from pathlib import Path
from typing import Any

from pyprivface.errors import DeviceError, ModelError, needs_extra
from pyprivface.kernels import cuda, thread_count


def onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as the library loads
    with needs_extra("cpu"):
        import onnxruntime
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def open_session(model: Any, threads: int | None = None, device: str = "cpu") -> Any:
    """An inference session for a ModelProto, its bytes or its file."""
    ort, gpu = onnxruntime(), cuda.device_index(device)
    if isinstance(model, str | os.PathLike):
        model = Path(model).read_bytes()
    elif not isinstance(model, bytes):
        model = model.SerializeToString()
    options = ort.SessionOptions()
    options.intra_op_num_threads = thread_count(threads)
    options.log_severity_level = 3
    # Threads that spin between runs would take the cores from the detector and the kernels.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers: list[Any] = ["CPUExecutionProvider"]
    if gpu is not None:
        if "CUDAExecutionProvider" not in ort.get_available_providers():
            raise DeviceError(
                "This ONNX Runtime has no CUDA provider. Uninstall onnxruntime and install the 'gpu' extra."
            )
        # TF32 would move signatures away from those that the thresholds were set on.
        providers = [("CUDAExecutionProvider", {"device_id": gpu, "use_tf32": 0})]
    try:
        session = ort.InferenceSession(model, options, providers=providers, enable_fallback=0)
    except Exception as error:  # its errors share no narrower base
        failure = ModelError if gpu is None else DeviceError
        raise failure(f"ONNX Runtime cannot load this model on {device}: {error}") from error
    if gpu is not None and "CUDAExecutionProvider" not in session.get_providers():
        raise DeviceError(
            "ONNX Runtime could not start CUDA; its log above names the cause, often a missing driver or "
            "cuDNN. Run `pyprivface doctor`."
        )
    return session
