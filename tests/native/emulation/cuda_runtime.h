// Just enough of CUDA to run csrc/cuda on the host. Each CUDA thread is a real thread, blocks run one after
// another, shared memory is a static array and device memory is the heap, so sanitizers watch all of them.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <set>
#include <thread>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static
#define __CUDA_ARCH_LIST__ 0
#define CUDART_VERSION 0

struct dim3 {
  explicit dim3(unsigned x = 1) : x(x) {}
  unsigned x;
};
struct alignas(8) uint2 {
  uint32_t x, y;
};

enum cudaError_t { cudaSuccess, cudaErrorInsufficientDriver, cudaErrorInvalidDevice, cudaErrorLaunchFailure };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
constexpr unsigned cudaStreamNonBlocking = 1;
using cudaStream_t = struct Stream*;
struct cudaLaunchConfig_t {
  dim3 gridDim{}, blockDim{};
  cudaStream_t stream;
};

namespace emulation {
constexpr uintptr_t kCapturingStream = 0xca9;
inline pthread_barrier_t barrier;
inline cudaStream_t last_stream;
inline bool launches_fail = false;

// As in CUDA 12, choosing a GPU or working on one makes a context there.
constexpr int kDevices = 2;
inline thread_local int* context = nullptr;
inline int devices[kDevices] = {0, 1};
inline std::set<int> with_context;
inline void* driver = devices;  // any handle but null

inline void bind(int device) { with_context.insert(*(context = devices + device)); }
inline void use_context() { bind(context ? *context : 0); }
inline int get_context(void** found) { return *found = context, 0; }
inline int set_context(void* given) { return context = static_cast<int*>(given), 0; }
inline void* driver_function(const char* name) {
  if (strcmp(name, "cuCtxGetCurrent") == 0) return reinterpret_cast<void*>(get_context);
  return strcmp(name, "cuCtxSetCurrent") == 0 ? reinterpret_cast<void*>(set_context) : nullptr;
}

inline std::map<void*, size_t> allocated;
inline size_t allocations = 0;
}  // namespace emulation

#define dlopen(name, flags) emulation::driver
#define dlsym(library, name) emulation::driver_function(name)

namespace privface::cuda {
struct Job;
}

inline thread_local dim3 threadIdx, blockIdx;

inline void __syncthreads() { pthread_barrier_wait(&emulation::barrier); }

inline int __ffs(uint32_t bits) { return __builtin_ffs(bits); }

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i)
    result |= uint32_t((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

template <class Job = privface::cuda::Job>  // every kernel's one parameter
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* function, void** arguments) {
  if (emulation::launches_fail) return cudaErrorLaunchFailure;
  const auto kernel = reinterpret_cast<void (*)(Job)>(const_cast<void*>(function));
  emulation::use_context();
  emulation::last_stream = launch->stream;
  pthread_barrier_init(&emulation::barrier, nullptr, launch->blockDim.x);
  std::vector<std::thread> threads;
  for (unsigned thread = 0; thread < launch->blockDim.x; ++thread) {
    threads.emplace_back([&, thread] {
      threadIdx.x = thread;
      for (blockIdx.x = 0; blockIdx.x < launch->gridDim.x; ++blockIdx.x) {
        kernel(*static_cast<Job*>(arguments[0]));
        __syncthreads();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  pthread_barrier_destroy(&emulation::barrier);
  return cudaSuccess;
}

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "an emulated error"; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = emulation::kDevices, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return emulation::use_context(), cudaSuccess; }

inline cudaError_t cudaGetDevice(int* device) {
  return *device = emulation::context ? *emulation::context : 0, cudaSuccess;
}

inline cudaError_t cudaSetDevice(int device) {
  return device < emulation::kDevices ? (emulation::bind(device), cudaSuccess) : cudaErrorInvalidDevice;
}

inline cudaError_t cudaMalloc(void** memory, size_t size) {
  emulation::use_context();
  *memory = memset(malloc(size), 0x5a, size);  // neither zeros nor what the test itself freed
  emulation::allocated[*memory] = size;
  return ++emulation::allocations, cudaSuccess;
}

inline cudaError_t cudaFree(void* memory) {
  emulation::use_context();
  emulation::allocated.erase(memory);
  return free(memory), cudaSuccess;
}

inline cudaError_t cudaMallocHost(void** memory, size_t size) { return cudaMalloc(memory, size); }
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
inline cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t) {
  return memset(to, value, size), cudaSuccess;
}

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind) {
  return memcpy(to, from, size), cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                                   cudaStream_t) {
  return cudaMemcpy(to, from, size, kind);
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return emulation::use_context(), *stream = static_cast<cudaStream_t>(malloc(1)), cudaSuccess;
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return free(stream), cudaSuccess; }

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatus(reinterpret_cast<uintptr_t>(stream) == emulation::kCapturingStream);
  return cudaSuccess;
}
