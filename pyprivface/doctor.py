"""What this install can do, and what stands in its way."""

import platform
from importlib import metadata
from typing import Any

import numpy as np

from pyprivface import _native
from pyprivface.errors import MissingExtraError, PrivFaceError
from pyprivface.kernels import CROP_SHAPE, active_target, built_targets, cuda, thread_count
from pyprivface.models.runtime import onnxruntime, open_session
from pyprivface.profile import Profile

# The packages of each family install the same module over one another.
FAMILIES = {
    "ONNX Runtime": [f"onnxruntime{s}" for s in ("", "-gpu", "-directml", "-openvino", "-qnn", "-training")],
    "OpenCV": [f"opencv{contrib}-python{s}" for contrib in ("", "-contrib") for s in ("", "-headless")],
}
GPU_PROVIDERS = "CUDAExecutionProvider", "TensorrtExecutionProvider"
MAX_GREY_LEVELS = 0.5  # between the pictures that the CPU and the GPU draw from one packet


def _installed(names: list[str]) -> dict[str, str]:
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


def _kernel_problem() -> str | None:
    """A profile's first use on a GPU compares the kernel's output with the CPU's."""
    if problem := cuda.why_not():
        return problem
    try:
        Profile.load("balanced").protect(np.zeros((1, *CROP_SHAPE), np.uint8), device="cuda")
    except PrivFaceError as error:
        return str(error)
    return None


def _graph_problem(providers: list[str]) -> str | None:
    """A listed provider may still lack its libraries. A stem needs both cuBLAS and cuDNN."""
    if "CUDAExecutionProvider" not in providers:
        return "ONNX Runtime's CUDA provider is not installed. Install the 'gpu' extra in place of 'cpu'."
    profile = Profile.load("balanced")
    values = np.zeros((1, *profile.shape), np.int8)
    try:
        sessions = (open_session(profile.stem, device=device) for device in ("cuda", "cpu"))
        found, expected = (each.run(None, {each.get_inputs()[0].name: values})[0] for each in sessions)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        return str(error)
    if not np.abs(found - expected).max() <= MAX_GREY_LEVELS:
        return "A graph gives other results on the GPU than on the CPU. Update the driver, or use the CPU."
    return None


def examine() -> dict[str, Any]:
    packages = {family: _installed(names) for family, names in FAMILIES.items()}
    problems = [
        f"{' and '.join(found)} overwrite each other. Uninstall them all, then install one."
        for found in packages.values()
        if len(found) > 1
    ]
    try:
        providers = onnxruntime().get_available_providers()
    except MissingExtraError:
        providers = []
    except (ImportError, AttributeError) as error:
        providers = []
        problems.append(f"ONNX Runtime does not load ({error}). Uninstall it and install it again.")
    kernel_problem, graph_problem = _kernel_problem(), _graph_problem(providers)
    if cuda.why_not() is None:  # with a GPU, whatever was installed for it must work
        failures = [kernel_problem, graph_problem if "CUDAExecutionProvider" in providers else None]
        problems += [failure for failure in failures if failure]
    return {
        "version": _installed(["pyprivface"]).get("pyprivface"),
        "python": platform.python_version(),
        "machine": platform.machine(),
        "targets": built_targets(),
        "active_target": active_target(),
        "threads": thread_count(),
        "cuda_built_for": _native.CUDA_ARCHITECTURES,
        "cuda_problem": kernel_problem or graph_problem,
        "cuda_kernel_problem": kernel_problem,
        "cuda_graph_problem": graph_problem,
        "packages": packages,
        "providers": [name for name in providers if not (graph_problem and name in GPU_PROVIDERS)],
        "problems": problems,
    }
