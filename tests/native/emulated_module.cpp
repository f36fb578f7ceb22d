// The CUDA bindings over the emulated runtime, so that tests can drive the Python side without a GPU.
#define PRIVFACE_CUDA 1
#include "cuda/protect.cu"
#include "python/cuda.cpp"

PYBIND11_MODULE(emulated, module) {
  pybind11::register_local_exception_translator(privface::translate_error);
  privface::bind_cuda(module);
  module.def("last_stream", [] { return reinterpret_cast<uintptr_t>(emulation::last_stream); });
  module.def("fail_launches", [](bool fail) { emulation::launches_fail = fail; });
  module.def("allocations", [] { return emulation::allocations; });
  module.def("memory", [] {
    std::string all;
    for (const auto& [start, size] : emulation::allocated) all.append(static_cast<char*>(start), size);
    return pybind11::bytes(all);
  });
  module.def("has_context", [](int device) { return emulation::with_context.count(device) > 0; });
  module.def("current_device", [] { return emulation::context ? *emulation::context : -1; });
  module.def("set_device", [](int device) { cudaSetDevice(device); });
  module.def("drop_contexts", [] { emulation::with_context.clear(), emulation::context = nullptr; });
  module.attr("CAPTURING_STREAM") = emulation::kCapturingStream;
}
