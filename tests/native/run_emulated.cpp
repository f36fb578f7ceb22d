// run_emulated PROFILE KEY CROPS: writes the CUDA kernels' packet values to standard output.
#include "cuda/protect.cu"
#include "files.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const Inputs in(argv + 1);
  std::vector<int8_t> values(in.faces * in.mechanism.view().count);
  privface::cuda::DeviceMechanism(in.mechanism.view(), 0, 1)
      .protect_host(in.key, in.crops.data(), in.faces, values.data());
  write_out(values);
}
