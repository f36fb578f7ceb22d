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
CUDA_FLAGS = (
    "-std=c++17 -O3 --fmad=false --threads 0 -Wno-deprecated-gpu-targets -Xcompiler -fPIC,-fvisibility=hidden"
)
CUDA_ARCHITECTURES = "75 80 86 87 89 90 100 101 110 120"  # Jetson Thor is 101 before CUDA 13, and 110 since


def instruction_sets() -> dict[str, str]:
    """Compiler flags for each target that csrc/cpu/targets.h declares."""
    macros = dict(re.findall(r"#define PRIVFACE_(\w+)\(.*?\)(.*)", (SOURCES / "cpu/targets.h").read_text()))
    processor = platform.machine().replace("arm64", "aarch64")
    names = re.findall(r"X\((\w+)\)", macros.get(f"TARGETS_{processor}", macros["TARGETS_other"]))
    words = {name: re.findall(r'"(.*?)"', macros[f"FLAGS_{name}"]) for name in names}
    return {name: " ".join(f"-m{word}" for word in words[name]) for name in names}


def cuda_wish() -> str:
    wish = os.environ.get("PYPRIVFACE_CUDA", "auto").lower()
    if wish not in ("auto", "on", "off"):
        sys.exit(f"PYPRIVFACE_CUDA is {wish!r}; set it to auto, on or off.")
    return wish


def find_nvcc() -> str | None:
    toolkit = os.environ.get("CUDA_HOME")
    nvcc = shutil.which("nvcc", path=f"{toolkit}/bin" if toolkit else None)
    if cuda_wish() == "on" and not nvcc:
        sys.exit("PYPRIVFACE_CUDA=on, but nvcc was not found. Put it on PATH or set CUDA_HOME.")
    return None if cuda_wish() == "off" else nvcc


def cuda_architectures(nvcc: str) -> str:
    """Machine code for each architecture, and PTX, from which a driver compiles for any later GPU.

    The PTX of the oldest architecture that this nvcc knows serves every GPU that has no code of its own.
    """
    listed = subprocess.check_output([nvcc, "--list-gpu-code"], text=True)
    known = sorted(re.findall(r"sm_(\d+)\b", listed), key=int)
    usual = [a for a in CUDA_ARCHITECTURES.split() if a in known]
    chosen = os.environ.get("PYPRIVFACE_CUDA_ARCHITECTURES", "").split() or usual
    codes = [f"-gencode arch=compute_{a},code=sm_{a}" for a in chosen]
    portable = [f"-gencode arch=compute_{a},code=compute_{a}" for a in dict.fromkeys([known[0], chosen[-1]])]
    return " ".join(codes + portable)


def cuda_libraries(nvcc: str) -> str:
    """nvcc may be a wrapper script far from its toolkit, so ask it where it links from."""
    plan = subprocess.run([nvcc, "--dryrun", "any.o"], capture_output=True, text=True, check=True).stderr
    folders = re.findall(r"^#\$ LIBRARIES=(.*)$", plan, re.MULTILINE)[0]
    return f"{folders} -lcudart_static -ldl -lrt -Wl,--exclude-libs,ALL"


def commands(library: Path, nvcc: str | None) -> dict[str, str]:
    """The shell command that makes each file, the library last."""
    compiler = os.environ.get("CXX", "c++")
    include = f"-I{shlex.quote(str(SOURCES))}"
    cxx = f"{compiler} {FLAGS} {include} {os.environ.get('CXXFLAGS', '')}"
    python = shlex.join(["-isystem", pybind11.get_include(), "-isystem", sysconfig.get_path("include")])
    link = "-undefined dynamic_lookup" if sys.platform == "darwin" else "-s"

    objects: dict[str, tuple[Path, str]] = {}
    for source in sorted(SOURCES.glob("*/*.cpp")):
        name = f"{source.parent.name}_{source.stem}"
        if source.stem.endswith("_target"):
            for target, flags in instruction_sets().items():
                objects[f"{name}_{target}.o"] = source, f"{cxx} {flags} -DPRIVFACE_TARGET={target}"
        elif source.parent.name not in ("capi", "wasm"):
            with_cuda = f"-DPRIVFACE_CUDA={int(bool(nvcc))}" if name == "python_cuda" else ""
            objects[f"{name}.o"] = source, f"{cxx} {python} {with_cuda}"
    if nvcc:
        command = f"{shlex.quote(nvcc)} {CUDA_FLAGS} {include} {cuda_architectures(nvcc)}"
        objects |= {f"cuda_{source.stem}.o": (source, command) for source in SOURCES.glob("cuda/*.cu")}
        link += " " + cuda_libraries(nvcc)

    steps = {o: f"{c} -MD -MF {o}.d -c {shlex.quote(str(s))} -o {o}" for o, (s, c) in objects.items()}
    return steps | {
        str(library): f"{compiler} -shared -pthread {' '.join(objects)} -o {shlex.quote(str(library))} {link}"
    }


def ninja_file(steps: dict[str, str]) -> str:
    *objects, library = steps
    lines = ["rule run\n  command = $line\n  description = Building $out\n  depfile = $headers"]
    for name, command in steps.items():
        escaped = re.sub(r"([$ :])", r"$\1", name)
        lines.append(f"build {escaped}: run {' '.join(objects) if name == library else ''}")
        lines.append(f"  line = {command.replace('$', '$$')}")
        lines.append("" if name == library else f"  headers = {name}.d")
    return "\n".join(lines) + "\n"


def build(folder: Path, steps: dict[str, str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "build.ninja").write_text(ninja_file(steps))
    # pip brings ninja. An offline GPU machine may have none, and then the steps run one by one.
    for command in ["ninja"] if shutil.which("ninja") else steps.values():
        subprocess.run(command, shell=True, cwd=folder, check=True)


class NinjaBuild(build_ext):
    def build_extension(self, ext: Extension) -> None:
        library, nvcc = Path(self.get_ext_fullpath(ext.name)).resolve(), find_nvcc()
        library.parent.mkdir(parents=True, exist_ok=True)
        try:
            build(Path(self.build_temp), commands(library, nvcc))
        except subprocess.CalledProcessError:
            if not nvcc or cuda_wish() == "on":
                raise
            self.warn("the build with CUDA failed; building for the CPU alone")
            build(Path(self.build_temp), commands(library, None))


setup(
    license="Apache-2.0",
    ext_modules=[Extension("pyprivface._native", [])],
    cmdclass={"build_ext": NinjaBuild},
)
