#!/usr/bin/env bash
# Builds, checks and times the CUDA path on a GPU machine, offline: bash bench/gpu.sh [OUT [CROPS.npy]]
# It needs torch, NumPy, pybind11 and the CUDA toolkit. Its time limits add up to under eight minutes.
set -euo pipefail
cd "$(dirname "$0")/.."
out=${1:-build/gpu}
mkdir -p "$out"
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 PYPRIVFACE_CUDA=on

PYPRIVFACE_CUDA_ARCHITECTURES=$(python -c 'import torch; print("%d%d" % torch.cuda.get_device_capability())')
export PYPRIVFACE_CUDA_ARCHITECTURES
timeout 100 python setup.py -q build_ext --inplace

timeout 40 python bench/gpu_check.py
for tool in memcheck racecheck synccheck; do
  timeout 45 compute-sanitizer --tool $tool --error-exitcode 1 python bench/gpu_check.py --kernels-only
done

timeout 180 python -m pyprivface bench --devices cuda --batches 1,4,256 --compiled --json >"$out/kernel.json"
