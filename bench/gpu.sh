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

# The kernels' time does not depend on the pixels, so random crops serve where there are no real ones.
crops=${2:-build/random-crops.npy}
[ $# -ge 2 ] || python -c "import numpy as np; np.save('$crops', np.random.randint(0, 256, (256, 112, 112, 3), 'u1'))"
timeout 180 python bench/kernel.py --devices cuda --faces "$crops" --seconds 0.2 --json >"$out/kernel.json"
