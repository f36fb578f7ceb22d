// run_kernel TARGET PROFILE KEY CROPS: writes the packet values, then the DCT, to standard output.
//
// It serves where the Python extension cannot: under qemu, and under valgrind, to which it declares the key
// and the pixels undefined, so that any branch or address that depends on them is reported.
#include "cpu/protect.h"
#include "cpu/targets.h"
#include "files.h"
#include "secrets.h"

using namespace privface;

int main(int argc, char** argv) {
  if (argc < 5) return 2;
  force_target(argv[1]);
  const Inputs in(argv + 2);
  VALGRIND_MAKE_MEM_UNDEFINED(&in.key, sizeof in.key);
  VALGRIND_MAKE_MEM_UNDEFINED(in.crops.data(), in.crops.size());

  const MechanismView& view = in.mechanism.view();
  std::vector<int8_t> values(in.faces * view.count);
  std::vector<float> coefficients(in.faces * coefficient_count(view.layout));
  cpu::protect(view, in.key, in.crops.data(), in.faces, 2, values.data());
  cpu::transform(view.layout, in.crops.data(), in.faces, 2, coefficients.data());
  if (argc > 5 && values[0] > 0) fputs("a planted branch on a secret\n", stderr);

  VALGRIND_MAKE_MEM_DEFINED(values.data(), values.size());
  VALGRIND_MAKE_MEM_DEFINED(coefficients.data(), 4 * coefficients.size());
  write_out(values);
  write_out(coefficients);
}
