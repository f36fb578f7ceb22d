"""What this install can do, and what stands in its way."""

import platform
from importlib import metadata
from typing import Any

from pyprivface import _native
from pyprivface.errors import MissingExtraError
from pyprivface.kernels import active_target, built_targets, cuda, thread_count
from pyprivface.models.runtime import onnxruntime

# The packages of each family install the same module over one another.
FAMILIES = {
    "ONNX Runtime": [f"onnxruntime{s}" for s in ("", "-gpu", "-directml", "-openvino", "-qnn", "-training")],
    "OpenCV": [f"opencv{contrib}-python{s}" for contrib in ("", "-contrib") for s in ("", "-headless")],
}


def _installed(names: list[str]) -> dict[str, str]:
    return {name: found.version for name in names for found in metadata.distributions(name=name)}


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
    return {
        "version": _installed(["pyprivface"]).get("pyprivface"),
        "python": platform.python_version(),
        "machine": platform.machine(),
        "targets": built_targets(),
        "active_target": active_target(),
        "threads": thread_count(),
        "cuda_built_for": _native.CUDA_ARCHITECTURES,
        "cuda_problem": cuda.why_not(),
        "packages": packages,
        "providers": providers,
        "problems": problems,
    }
