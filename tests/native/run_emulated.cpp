// run_emulated PROFILE KEY CROPS: writes the CUDA kernels' packet values to standard output.
#include "cuda/protect.cu"
#include "files.h"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const Inputs in(argv + 1);
  const privface::cuda::DeviceMechanism mechanism(in.mechanism.view(), 0, 1);
  std::vector<int8_t> values(in.faces * mechanism.count());
  // The lanes have room to spare, so the last face goes without them, where a sanitizer sees any overrun.
  const size_t last = in.faces - 1;
  mechanism.protect_host(in.key, in.crops.data(), last, values.data());
  mechanism.protect(in.key, &in.crops[last * privface::kCropBytes], 1, &values[last * mechanism.count()], 1,
                    last);
  write_out(values);
}
