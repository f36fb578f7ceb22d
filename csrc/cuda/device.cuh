// Choosing a GPU, and owning memory for it.
#pragma once

#include <cuda_runtime.h>
#include <dlfcn.h>

#include <memory>
#include <string>

#include "core/error.h"

namespace privface::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next call does not inherit it
  throw Error(Error::kDevice, std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status) +
                                  ". `pyprivface doctor` shows what this install was built for.");
}

// Looked up at run time, so that the extension loads without a driver. Null if there is none.
template <class Function>
Function* driver_function(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver ? reinterpret_cast<Function*>(dlsym(driver, name)) : nullptr;
}

// Puts back the thread's context, or its lack of one. cudaSetDevice cannot: a thread without a context
// reports GPU 0, and since CUDA 12 choosing a GPU makes a context on it.
class CallersContext {
 public:
  CallersContext() {
    static const auto get = driver_function<int(void**)>("cuCtxGetCurrent");
    if (!get || get(&context_) != 0) context_ = nullptr;  // the driver has not been started
  }
  ~CallersContext() {
    static const auto set = driver_function<int(void*)>("cuCtxSetCurrent");
    if (set) set(context_);
  }
  CallersContext(const CallersContext&) = delete;
  CallersContext& operator=(const CallersContext&) = delete;

 private:
  void* context_ = nullptr;
};

// Makes a GPU current while it lives.
class OnDevice {
 public:
  explicit OnDevice(int device) { check(cudaSetDevice(device), "choosing the GPU"); }

 private:
  CallersContext callers_;
};

enum class Place { kDevice, kPinnedHost };

// Owns something of the current GPU. Any thread may drop it, so `release` runs with that GPU chosen again.
template <class Release>
std::shared_ptr<void> own(void* resource, const Release& release) {
  int device = 0;
  check(cudaGetDevice(&device), "choosing the GPU");
  return {resource, [device, release](void* owned) {
            const CallersContext callers;
            if (cudaSetDevice(device) == cudaSuccess)
              release(owned);  // or the process is ending, or was forked
          }};
}

inline std::shared_ptr<void> allocate(size_t bytes, Place place = Place::kDevice) {
  const bool on_device = place == Place::kDevice;
  void* memory = nullptr;
  check(on_device ? cudaMalloc(&memory, bytes) : cudaMallocHost(&memory, bytes), "allocating memory");
  return own(memory, on_device ? cudaFree : cudaFreeHost);
}

// One that does not wait for the caller's own work on the default stream.
inline std::shared_ptr<void> make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  return own(stream, [](void* made) { cudaStreamDestroy(static_cast<cudaStream_t>(made)); });
}

template <class T>
std::shared_ptr<void> upload(const T* items, size_t count) {
  auto memory = allocate(count * sizeof(T));
  check(cudaMemcpy(memory.get(), items, count * sizeof(T), cudaMemcpyHostToDevice), "copying the profile");
  return memory;
}

template <class T>
T* as(const std::shared_ptr<void>& memory) {
  return static_cast<T*>(memory.get());
}

}  // namespace privface::cuda
