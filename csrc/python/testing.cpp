// Entry points that take a chosen key or chosen words. Only pyprivface.testing calls them.
#include <pybind11/stl.h>

#include "cpu/kernels.h"
#include "cpu/parallel.h"
#include "python/arrays.h"

namespace privface {

namespace {

std::array<uint64_t, 256> count_outputs(double step_epsilon, int8_t value, size_t threads) {
  if (!(step_epsilon >= kMinRate)) throw Error(Error::kInput, "A grid step's epsilon is at least 1/256.");
  std::vector<std::array<uint64_t, 256>> parts(256);
  parallel_for(256, threads, [&](size_t top, size_t) {
    active_kernels().count_outputs(make_sampler(step_epsilon), value, uint32_t(top), parts[top].data());
  });
  std::array<uint64_t, 256> counts{};
  for (const auto& part : parts) {
    for (int output = 0; output < 256; ++output) counts[output] += part[output];
  }
  return counts;
}

}  // namespace

void bind_testing(py::module_& module) {
  module.def("testing_protect",
             [](const Mechanism& mechanism, std::string_view key, const Crops& crops, size_t threads) {
               return protect_array(mechanism, chosen_key(key), crops, threads);
             });
  module.def("testing_words", [](std::string_view key, uint64_t face, size_t count) {
    return random_array(chosen_key(key), face, count);
  });
  module.def("testing_count_outputs", count_outputs, py::call_guard<py::gil_scoped_release>());
}

}  // namespace privface
