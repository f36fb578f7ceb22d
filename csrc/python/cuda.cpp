#include "core/entropy.h"
#include "cuda/protect.h"
#include "python/arrays.h"

namespace privface {

#if PRIVFACE_CUDA
namespace {

// The start of a DLManagedTensor, whose layout the DLPack standard fixes.
struct DlpackTensor {
  uint8_t* data;
  int32_t device_type, device_id, ndim;
  uint8_t type_code, type_bits;
  uint16_t type_lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

// Borrows contiguous bytes on a GPU. The capsule is never marked as used, so it frees the tensor itself.
struct Tensor {
  explicit Tensor(py::capsule exported) : capsule(std::move(exported)) {
    const auto* tensor = static_cast<DlpackTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (!tensor) throw py::error_already_set();
    bool usable = (tensor->device_type == 2 || tensor->device_type == 13) && tensor->type_bits == 8;
    bool dense = true;
    for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
      dense &= !tensor->strides || tensor->shape[axis] == 1 || tensor->strides[axis] == int64_t(size);
      size *= size_t(tensor->shape[axis]);
    }
    if (!usable || !(dense || size == 0))
      throw Error(Error::kInput, "A tensor must be contiguous bytes on a CUDA device.");
    data = tensor->data + tensor->byte_offset;
    device = tensor->device_id;
  }
  py::capsule capsule;
  uint8_t* data;
  size_t size = 1;
  int device;
};

void protect(const cuda::DeviceMechanism& mechanism, const Tensor& crops, const Tensor& values,
             uintptr_t stream) {
  const size_t faces = crops.size / kCropBytes;
  if (crops.device != mechanism.device() || values.device != crops.device ||
      values.size != faces * mechanism.count()) {
    throw Error(Error::kInput, "Crops and values must be on the profile's GPU, and of matching sizes.");
  }
  mechanism.protect(FreshKey(), crops.data, faces, reinterpret_cast<int8_t*>(values.data), stream);
}

py::array_t<int8_t> protect_host(const cuda::DeviceMechanism& mechanism, const NoiseKey& key,
                                 const Crops& crops) {
  const py::ssize_t faces = face_count(crops);
  return filled<int8_t>(values_shape(mechanism.layout(), faces, mechanism.count()),
                        [&](int8_t* out) { mechanism.protect_host(key, crops.data(), faces, out); });
}

}  // namespace

void bind_cuda(py::module_& module) {
  using Device = cuda::DeviceMechanism;
  module.attr("CUDA_ARCHITECTURES") = cuda::architectures();
  module.def("cuda_problem", cuda::problem);
  py::class_<Tensor>(module, "Tensor", py::module_local())
      .def(py::init<py::capsule>())
      .def_property_readonly("pointer",
                             [](const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data); })
      .def_readonly("device", &Tensor::device);
  py::class_<Device>(module, "CudaMechanism", py::module_local())
      .def(py::init([](const Mechanism& mechanism, int device, uintptr_t stream) {
        return Device(mechanism.view(), device, stream);
      }))
      .def("protect", protect, py::call_guard<py::gil_scoped_release>())
      .def("protect_host",
           [](const Device& self, const Crops& crops) { return protect_host(self, FreshKey(), crops); })
      .def("testing_protect", [](const Device& self, std::string_view key, const Crops& crops) {
        return protect_host(self, chosen_key(key), crops);
      });
}

#else

void bind_cuda(py::module_& module) {
  module.attr("CUDA_ARCHITECTURES") = "";
  module.def("cuda_problem", [] {
    return "this install was built without it. Install again with nvcc on PATH and PYPRIVFACE_CUDA=on.";
  });
}

#endif

}  // namespace privface
