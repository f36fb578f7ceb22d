// Just enough of CUDA to run csrc/cuda on the host. Each CUDA thread is a real thread, blocks run one after
// another, shared memory is a static array and device memory is the heap, so sanitizers watch all of them.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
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

enum cudaError_t { cudaSuccess, cudaErrorInsufficientDriver, cudaErrorInvalidDevice };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
using cudaStream_t = struct Stream*;
struct cudaLaunchConfig_t {
  dim3 gridDim{}, blockDim{};
  cudaStream_t stream;
};

namespace emulation {
constexpr uintptr_t kCapturingStream = 0xca9;
inline pthread_barrier_t barrier;
inline cudaStream_t last_stream;
}  // namespace emulation

inline thread_local dim3 threadIdx, blockIdx;

inline void __syncthreads() { pthread_barrier_wait(&emulation::barrier); }

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i)
    result |= uint32_t((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* launch, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  emulation::last_stream = launch->stream;
  pthread_barrier_init(&emulation::barrier, nullptr, launch->blockDim.x);
  std::vector<std::thread> threads;
  for (unsigned thread = 0; thread < launch->blockDim.x; ++thread) {
    threads.emplace_back([&, thread] {
      threadIdx.x = thread;
      for (blockIdx.x = 0; blockIdx.x < launch->gridDim.x; ++blockIdx.x) {
        kernel(arguments...);
        __syncthreads();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  pthread_barrier_destroy(&emulation::barrier);
  return cudaSuccess;
}

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "invalid device ordinal"; }
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaSetDevice(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }
inline cudaError_t cudaMalloc(void** memory, size_t size) { return *memory = malloc(size), cudaSuccess; }
inline cudaError_t cudaFree(void* memory) { return free(memory), cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind) {
  return memcpy(to, from, size), cudaSuccess;
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatus(reinterpret_cast<uintptr_t>(stream) == emulation::kCapturingStream);
  return cudaSuccess;
}
