// How host crops reach the GPU, and their values come back.
#pragma once

#include <algorithm>
#include <utility>

#include "core/mechanism.h"
#include "core/wipe.h"
#include "cuda/device.cuh"

namespace privface::cuda {

// The crops pass through our own pinned memory, since the driver's cannot be wiped.
struct Lane {
  Lane(size_t faces, size_t count)
      : stream(make_stream()),
        pinned_crops(allocate(faces * kCropBytes, Place::kPinnedHost)),
        pinned_values(allocate(faces * count, Place::kPinnedHost)),
        crops(allocate(faces * kCropBytes)),
        values(allocate(faces * count)) {}
  std::shared_ptr<void> stream, pinned_crops, pinned_values, crops, values;
};

// A lane during one call. Both copies of the crops are wiped however the call ends.
class Transit {
 public:
  explicit Transit(const Lane& lane) : lane_(lane), stream_(static_cast<cudaStream_t>(lane.stream.get())) {}
  Transit(const Transit&) = delete;
  ~Transit() {
    if (unwiped_on_device_) cudaMemsetAsync(lane_.crops.get(), 0, unwiped_on_device_, stream_);
    if (unwiped_on_device_ || destination_) cudaStreamSynchronize(stream_);
    wipe(lane_.pinned_crops.get(), unwiped_on_host_);
  }

  // Queues the crops, launch(crops, values, stream), the way back and the wiping.
  template <class Launch>
  void send(const uint8_t* crops, size_t crop_bytes, int8_t* values, size_t value_bytes,
            const Launch& launch) {
    unwiped_on_host_ = std::max(unwiped_on_host_, crop_bytes), unwiped_on_device_ = crop_bytes;
    memcpy(lane_.pinned_crops.get(), crops, crop_bytes);
    copy(lane_.crops, lane_.pinned_crops, crop_bytes, cudaMemcpyHostToDevice);
    launch(as<uint8_t>(lane_.crops), as<int8_t>(lane_.values), reinterpret_cast<uintptr_t>(stream_));
    copy(lane_.pinned_values, lane_.values, value_bytes, cudaMemcpyDeviceToHost);
    check(cudaMemsetAsync(lane_.crops.get(), 0, crop_bytes, stream_), "wiping crops");
    unwiped_on_device_ = 0, destination_ = values, value_bytes_ = value_bytes;
  }

  // Waits for what was sent, if anything, and hands over its values.
  void deliver() {
    if (!destination_) return;
    check(cudaStreamSynchronize(stream_), "running the kernel");
    memcpy(std::exchange(destination_, nullptr), lane_.pinned_values.get(), value_bytes_);
  }

 private:
  void copy(const std::shared_ptr<void>& to, const std::shared_ptr<void>& from, size_t bytes,
            cudaMemcpyKind kind) const {
    check(cudaMemcpyAsync(to.get(), from.get(), bytes, kind, stream_), "copying crops or values");
  }

  const Lane& lane_;
  const cudaStream_t stream_;
  size_t unwiped_on_host_ = 0, unwiped_on_device_ = 0, value_bytes_ = 0;
  int8_t* destination_ = nullptr;
};

}  // namespace privface::cuda
