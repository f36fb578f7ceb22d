#!/usr/bin/env bash
# Builds, checks and times the CUDA path on a GPU machine, offline: bash bench/gpu.sh [OUT]
# It needs the package's dependencies, torch, pytest, pybind11 and the CUDA toolkit.
# Its time limits add up to under eight minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-build/gpu}
mkdir -p "$out"
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 PYPRIVFACE_CUDA=on

PYPRIVFACE_CUDA_ARCHITECTURES=$(python -c 'import torch; print("%d%d" % torch.cuda.get_device_capability())')
export PYPRIVFACE_CUDA_ARCHITECTURES
timeout 100 python setup.py -q build_ext --inplace

tests=(python -m pytest -q -o addopts= --confcutdir tests/gpu tests/gpu/test_gpu_kernels.py)
python -c 'from pyprivface.kernels import cuda; cuda.require()'  # or the tests would be skipped
timeout 40 "${tests[@]}"
for tool in memcheck racecheck synccheck; do
  PYTORCH_NO_CUDA_MEMORY_CACHING=1 timeout 45 \
    compute-sanitizer --tool $tool --error-exitcode 1 "${tests[@]}" -k self_test
done

timeout 180 python -m pyprivface bench --devices cuda --batches 1,4,256 --compiled --json >"$out/kernel.json"
