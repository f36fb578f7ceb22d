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

inline Shape values_shape(Layout layout, py::ssize_t faces, size_t count) {
  return layout == Layout::kCompact ? Shape{faces, py::ssize_t(count)}
                                    : Shape{faces, kChannels, kSide, kSide};
}

// A new array, which fill(data) writes while other Python threads run.
template <class T, class Fill>
py::array_t<T> filled(const Shape& shape, const Fill& fill) {
  py::array_t<T> array(shape);
  T* data = array.mutable_data();
  {
    py::gil_scoped_release released;
    fill(data);
  }
  return array;
}

inline NoiseKey chosen_key(std::string_view bytes) {
  NoiseKey key;
  if (bytes.size() != sizeof key) throw Error(Error::kInput, "A noise key has 32 bytes.");
  memcpy(&key, bytes.data(), sizeof key);
  return key;
}

inline void translate_error(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Error& error) {
    constexpr const char* names[] = {"InputError", "FormatError", "EntropyError", "DeviceError",
                                     "ModelError"};
    py::set_error(py::module_::import("pyprivface.errors").attr(names[error.kind]), error.what());
  }
}

py::array_t<int8_t> protect_array(const Mechanism& mechanism, const NoiseKey& key, const Crops& crops,
                                  size_t threads);
py::array_t<uint32_t> random_array(const NoiseKey& key, uint64_t face, size_t count);

void bind_capture(py::module_& module);
void bind_sealing(py::module_& module);
void bind_testing(py::module_& module);
void bind_cuda(py::module_& module);

}  // namespace privface
