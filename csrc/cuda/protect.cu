#include <mutex>

#include "cuda/device.cuh"
#include "cuda/kernels.cuh"
#include "cuda/lanes.cuh"
#include "cuda/protect.h"

namespace privface::cuda {
namespace {

constexpr size_t kLaneBytes = 1 << 20;  // few enough for the host's cache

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

}  // namespace

// Kept between host calls, which take turns with it: allocating costs more than the kernel. While the GPU
// works on one lane, the host empties and fills the other.
struct DeviceMechanism::Staging {
  explicit Staging(size_t count)
      : faces(std::max<size_t>(1, kLaneBytes / (kCropBytes + count))),
        lanes{{faces, count}, {faces, count}} {}
  const size_t faces;  // in a lane
  const Lane lanes[2];
  std::mutex turn;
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
    : device_(device), layout_(view.layout), count_(view.count), sampler_(view.sampler) {
  const OnDevice current(device);
  uncaptured(stream);
  staging_ = std::make_shared<Staging>(count_);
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
    sent_ = upload(view.sent, kChannels);
  }
  check(cudaStreamSynchronize(nullptr), "copying the profile");  // other streams do not wait for this one
}

void DeviceMechanism::protect(const NoiseKey& key, const uint8_t* crops, size_t faces, int8_t* values,
                              uintptr_t stream, uint64_t first_face) const {
  const bool compact = layout_ == Layout::kCompact;
  const size_t blocks = faces * (compact ? slices_ : kDctdpBlocks);
  if (blocks == 0) return;
  const auto aligned = [](const void* start) { return reinterpret_cast<uintptr_t>(start) % 8 == 0; };
  if (blocks > INT32_MAX || !aligned(crops) || !(compact || aligned(values))) {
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
          as<bool>(sent_),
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
  Transit transits[] = {Transit(staging_->lanes[0]), Transit(staging_->lanes[1])};
  size_t parts = 0;
  for (size_t first = 0; first < faces; first += staging_->faces) {
    const size_t n = std::min(staging_->faces, faces - first);
    Transit& transit = transits[parts++ % 2];
    transit.deliver();
    transit.send(
        crops + first * kCropBytes, n * kCropBytes, values + first * count_, n * count_,
        [&](const uint8_t* in, int8_t* out, uintptr_t stream) { protect(key, in, n, out, stream, first); });
  }
  transits[parts % 2].deliver();
  transits[(parts + 1) % 2].deliver();
}

}  // namespace privface::cuda
