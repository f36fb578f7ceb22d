"""Builds pyprivface._native with ninja. docs/install.md lists the settings."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCES = Path(__file__).parent.resolve() / "csrc"

# Contraction into FMA would make the noise depend on the target.
FLAGS = "-std=c++17 -O3 -fPIC -fvisibility=hidden -ffp-contract=off -pthread -Wall -Wextra"
CUDA_FLAGS = "-std=c++17 -O3 --fmad=false --threads 2 -Xcompiler -fPIC,-fvisibility=hidden"
CUDA_ARCHITECTURES = "75 80 86 87 89 90 100 120"


def instruction_sets() -> dict[str, str]:
    """Compiler flags for each target that csrc/cpu/targets.h declares."""
    if platform.machine() == "x86_64":
        avx512 = "-mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512"
        return {"baseline": "", "avx2": "-mavx2", "avx512": avx512}
    return {"neon" if platform.machine() in ("aarch64", "arm64") else "baseline": ""}


def find_nvcc() -> str | None:
    wanted = os.environ.get("PYPRIVFACE_CUDA", "auto").lower()
    if wanted not in ("auto", "on", "off"):
        sys.exit(f"PYPRIVFACE_CUDA is {wanted!r}; set it to auto, on or off.")
    toolkit = os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc", path=f"{toolkit}/bin" if toolkit else None)
    if wanted == "on" and not nvcc:
        sys.exit("PYPRIVFACE_CUDA=on, but nvcc was not found. Put it on PATH or set CUDA_HOME.")
    return None if wanted == "off" else nvcc


def cuda_architectures(nvcc: str) -> str:
    """Machine code for each architecture that this nvcc knows, and PTX for later ones."""
    known = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
    usual = [a for a in CUDA_ARCHITECTURES.split() if f"sm_{a}" in known]
    chosen = os.environ.get("PYPRIVFACE_CUDA_ARCHITECTURES", "").split() or usual
    codes = [f"-gencode arch=compute_{a},code=sm_{a}" for a in chosen]
    return " ".join([*codes, f"-gencode arch=compute_{chosen[-1]},code=compute_{chosen[-1]}"])


def cuda_libraries(nvcc: str) -> str:
    """nvcc may be a wrapper script far from its toolkit, so ask it where it links from."""
    plan = subprocess.run([nvcc, "--dryrun", "any.o"], capture_output=True, text=True, check=True).stderr
    folders = re.findall(r"^#\$ LIBRARIES=(.*)$", plan, re.MULTILINE)[0]
    return f"{folders} -lcudart_static -ldl -lrt -Wl,--exclude-libs,ALL"


def ninja_path(path: Path) -> str:
    return re.sub(r"([$ :])", r"$\1", str(path))


def ninja_file(library: Path) -> str:
    nvcc = find_nvcc()
    compiler = os.environ.get("CXX", "c++")
    include = f"-I{shlex.quote(str(SOURCES))}"
    cxx = f"{compiler} {FLAGS} {include} {os.environ.get('CXXFLAGS', '')} -DPRIVFACE_CUDA={int(bool(nvcc))}"
    python = shlex.join(["-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")])
    link = "-undefined dynamic_lookup" if sys.platform == "darwin" else "-s"

    objects: dict[str, tuple[Path, str]] = {}
    for source in sorted(SOURCES.glob("*/*.cpp")):
        name = f"{source.parent.name}_{source.stem}"
        if source.stem.endswith("_target"):
            for target, flags in instruction_sets().items():
                objects[f"{name}_{target}.o"] = source, f"{cxx} {flags} -DPRIVFACE_TARGET={target}"
        elif source.parent.name != "capi":
            objects[f"{name}.o"] = source, f"{cxx} {python}"
    if nvcc:
        command = f"{shlex.quote(nvcc)} {CUDA_FLAGS} {include} {cuda_architectures(nvcc)}"
        objects |= {f"cuda_{source.stem}.o": (source, command) for source in SOURCES.glob("cuda/*.cu")}
        link += " " + cuda_libraries(nvcc)

    lines = [
        "rule compile\n  command = $compiler -MD -MF $out.d -c $in -o $out",
        "  description = Compiling $out\n  depfile = $out.d\n  deps = gcc",
        f"rule link\n  command = {compiler} -shared -pthread $in -o $out {link}\n  description = Linking",
        *(f"build {o}: compile {ninja_path(s)}\n  compiler = {c}" for o, (s, c) in objects.items()),
        f"build {ninja_path(library)}: link {' '.join(objects)}",
    ]
    return "\n".join(lines) + "\n"


class NinjaBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        folder = Path(self.build_temp)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "build.ninja").write_text(ninja_file(Path(self.get_ext_fullpath(ext.name)).resolve()))
        subprocess.run(["ninja", "-C", folder], check=True)


setup(ext_modules=[Extension("pyprivface._native", [])], cmdclass={"build_ext": NinjaBuild})
