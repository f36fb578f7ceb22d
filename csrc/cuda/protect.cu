#include "core/error.h"
#include "cuda/kernels.cuh"
#include "cuda/protect.h"

namespace privface::cuda {
namespace {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next call does not inherit it
  throw Error(Error::kDevice, std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status) +
                                  ". `pyprivface doctor` shows what this install was built for.");
}

// Makes a GPU current, and puts the caller's back.
class OnDevice {
 public:
  explicit OnDevice(int device) : device_(device) {
    check(cudaGetDevice(&before_), "starting");
    check(cudaSetDevice(device), "choosing the GPU");
  }
  ~OnDevice() {
    if (before_ != device_) cudaSetDevice(before_);
  }

 private:
  int device_, before_ = 0;
};

cudaStream_t uncaptured(uintptr_t handle) {
  const auto stream = reinterpret_cast<cudaStream_t>(handle);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "checking the stream");
  if (status != cudaStreamCaptureStatusNone) {
    throw Error(
        Error::kDevice,
        "This stream is being captured into a CUDA graph, whose replays would all draw the same noise. "
        "Call protect outside the graph.");
  }
  return stream;
}

std::shared_ptr<void> allocate(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating memory");
  return {memory, [](void* allocated) { cudaFree(allocated); }};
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

}  // namespace

std::string problem() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  cudaGetLastError();
  if (status == cudaErrorInsufficientDriver) {
    return "there is no NVIDIA driver, or it is older than CUDA " + std::to_string(CUDART_VERSION / 1000) +
           ". Install a current one.";
  }
  if (status == cudaSuccess && count > 0) return "";
  return std::string("no GPU is available (") + cudaGetErrorString(status) +
         "). Check nvidia-smi and CUDA_VISIBLE_DEVICES, and start workers by spawning, not forking.";
}

std::string architectures() {
  std::string names;
  for (const int code : {__CUDA_ARCH_LIST__}) names += "sm_" + std::to_string(code / 10) + " ";
  return names + "and PTX";
}

DeviceMechanism::DeviceMechanism(const MechanismView& view, int device, uintptr_t stream)
    : device_(device), layout_(view.layout), count_(view.count), sampler_(view.sampler) {
  const OnDevice current(device);
  uncaptured(stream);
  gain_ = upload(view.gain, whole_groups(count_));
  offset_ = upload(view.offset, whole_groups(count_));
  if (layout_ == Layout::kCompact) {
    const Plan plan = make_plan(view);
    slices_ = plan.slices;
    tiles_ = upload(plan.tiles.data(), plan.tiles.size());
    slots_ = upload(plan.slots.data(), plan.slots.size());
  } else {
    const Taps taps = fold_taps();
    taps_ = upload(&taps, 1);
  }
  check(cudaStreamSynchronize(nullptr), "copying the profile");  // other streams do not wait for this one
}

void DeviceMechanism::protect(const NoiseKey& key, const uint8_t* crops, size_t faces, int8_t* values,
                              uintptr_t stream, uint64_t first_face) const {
  const bool compact = layout_ == Layout::kCompact;
  const size_t blocks = faces * (compact ? slices_ : kDctdpBlocks);
  if (blocks == 0) return;
  if (blocks > INT32_MAX || reinterpret_cast<uintptr_t>(crops) % 8 != 0) {
    throw Error(Error::kInput,
                "Crops on a GPU must start at a multiple of 8 bytes and fit one grid. Copy or split them.");
  }
  const OnDevice current(device_);
  cudaLaunchConfig_t launch{};
  launch.gridDim = dim3(unsigned(blocks));
  launch.blockDim = dim3(compact ? kCompactThreads : kDctdpThreads);
  launch.stream = uncaptured(stream);
  const Job job{key, sampler_, count_, first_face, crops, as<float>(gain_), as<float>(offset_), values};
  check(compact ? cudaLaunchKernelEx(&launch, protect_compact, job, slices_, as<const Tile>(tiles_),
                                     as<const uint16_t>(slots_))
                : cudaLaunchKernelEx(&launch, protect_dctdp, job, as<const Taps>(taps_)),
        "launching the kernel");
}

void DeviceMechanism::protect_host(const NoiseKey& key, const uint8_t* crops, size_t faces,
                                   int8_t* values) const {
  if (faces == 0) return;
  const OnDevice current(device_);
  const size_t most = std::min(faces, (size_t(256) << 20) / (kCropBytes + count_));
  const auto in = allocate(most * kCropBytes), out = allocate(most * count_);
  for (size_t face = 0; face < faces; face += most) {
    const size_t n = std::min(most, faces - face);
    check(cudaMemcpy(in.get(), crops + face * kCropBytes, n * kCropBytes, cudaMemcpyHostToDevice),
          "copying crops");
    protect(key, as<uint8_t>(in), n, as<int8_t>(out), 1, face);
    check(cudaMemcpy(values + face * count_, out.get(), n * count_, cudaMemcpyDeviceToHost),
          "running the kernel");
  }
}

}  // namespace privface::cuda
