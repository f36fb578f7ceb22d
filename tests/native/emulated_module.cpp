// The CUDA bindings over the emulated runtime, so that tests can drive the Python side without a GPU.
#define PRIVFACE_CUDA 1
#include "cuda/protect.cu"
#include "python/cuda.cpp"

PYBIND11_MODULE(emulated, module) {
  pybind11::register_local_exception_translator(privface::translate_error);
  privface::bind_cuda(module);
  module.def("last_stream", [] { return reinterpret_cast<uintptr_t>(emulation::last_stream); });
  module.attr("CAPTURING_STREAM") = emulation::kCapturingStream;
}
