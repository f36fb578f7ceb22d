#include <mutex>

#include "core/wipe.h"
#include "cuda/device.cuh"
#include "cuda/kernels.cuh"
#include "cuda/protect.h"

namespace privface::cuda {
namespace {

constexpr size_t kStagingBytes = 32 << 20;  // the most that host calls keep on the GPU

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

// Host crops on their way to the GPU. They pass through our own pinned memory, since the driver's cannot
// be wiped. Both copies are wiped however the call ends.
struct CropsInTransit {
  ~CropsInTransit() {
    cudaMemset(on_device, 0, bytes);
    cudaStreamSynchronize(nullptr);
    wipe(pinned, bytes);
  }
  uint8_t *pinned, *on_device;
  size_t bytes;
};

}  // namespace

// Kept between host calls, which take turns with it: allocating costs more than the kernel.
struct DeviceMechanism::Staging {
  std::mutex turn;
  size_t faces = 0;
  std::shared_ptr<void> pinned, crops, values;

  void reserve(size_t wanted, size_t count) {
    if (wanted <= faces) return;
    pinned = allocate(wanted * kCropBytes, Place::kPinnedHost);
    crops = allocate(wanted * kCropBytes);
    values = allocate(wanted * count);
    faces = wanted;
  }
};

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
    : device_(device),
      layout_(view.layout),
      count_(view.count),
      sampler_(view.sampler),
      staging_(std::make_shared<Staging>()) {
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
  // The launch reads the job in place, so this is our only copy of the key.
  Job job{key,
          sampler_,
          count_,
          slices_,
          first_face,
          crops,
          as<float>(gain_),
          as<float>(offset_),
          as<Tile>(tiles_),
          as<uint16_t>(slots_),
          as<Taps>(taps_),
          values};
  void* arguments[] = {&job};
  const auto kernel =
      compact ? reinterpret_cast<const void*>(protect_compact) : reinterpret_cast<const void*>(protect_dctdp);
  const cudaError_t status = cudaLaunchKernelExC(&launch, kernel, arguments);
  wipe(&job.key, sizeof job.key);
  check(status, "launching the kernel");
}

void DeviceMechanism::protect_host(const NoiseKey& key, const uint8_t* crops, size_t faces,
                                   int8_t* values) const {
  if (faces == 0) return;
  const std::lock_guard<std::mutex> turn(staging_->turn);
  const OnDevice current(device_);
  const size_t most = std::min(faces, kStagingBytes / (kCropBytes + count_));
  staging_->reserve(most, count_);
  const CropsInTransit transit{as<uint8_t>(staging_->pinned), as<uint8_t>(staging_->crops),
                               most * kCropBytes};
  int8_t* const out = as<int8_t>(staging_->values);
  for (size_t face = 0; face < faces; face += most) {
    const size_t n = std::min(most, faces - face);
    memcpy(transit.pinned, crops + face * kCropBytes, n * kCropBytes);
    check(cudaMemcpy(transit.on_device, transit.pinned, n * kCropBytes, cudaMemcpyHostToDevice),
          "copying crops");
    protect(key, transit.on_device, n, out, 1, face);
    check(cudaMemcpy(values + face * count_, out, n * count_, cudaMemcpyDeviceToHost), "running the kernel");
  }
}

}  // namespace privface::cuda
