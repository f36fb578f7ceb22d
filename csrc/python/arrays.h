// NumPy arrays at the boundary. The Python callers give the helpful errors; these checks guard memory.
#pragma once

#include <pybind11/numpy.h>

#include "core/error.h"
#include "core/mechanism.h"

namespace privface {

namespace py = pybind11;

using Crops = py::array_t<uint8_t, py::array::c_style>;
using Shape = std::vector<py::ssize_t>;

inline py::ssize_t face_count(const Crops& crops) {
  if (crops.ndim() != 4 || crops.shape(1) != kSide || crops.shape(2) != kSide || crops.shape(3) != 3) {
    throw Error(Error::kInput, "Crops must have the shape (N, 112, 112, 3).");
  }
  return crops.shape(0);
}

py::array_t<int8_t> protect_array(const Mechanism& mechanism, const NoiseKey& key, const Crops& crops,
                                  size_t threads);
py::array_t<uint32_t> random_array(const NoiseKey& key, uint64_t face, size_t count);
NoiseKey chosen_key(std::string_view bytes);

void bind_testing(py::module_& module);
void bind_cuda(py::module_& module);

}  // namespace privface
