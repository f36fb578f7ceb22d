// The CUDA path, for code that is compiled without the CUDA toolkit.
#pragma once

#include <memory>
#include <string>

#include "core/mechanism.h"

namespace privface::cuda {

// Why no GPU can be used, or "".
std::string problem();
std::string architectures();

// A mechanism's tables on one GPU. A stream is a cudaStream_t, or 1 for the default stream. Work on a stream
// that is being captured into a graph is refused, as each replay would repeat the key.
class DeviceMechanism {
 public:
  DeviceMechanism(const MechanismView& view, int device, uintptr_t stream);

  int device() const { return device_; }
  size_t count() const { return count_; }
  Layout layout() const { return layout_; }

  // Device memory; returns once the launch is queued. The key must never be used again.
  void protect(const NoiseKey& key, const uint8_t* crops, size_t faces, int8_t* values, uintptr_t stream,
               uint64_t first_face = 0) const;
  // Host memory; returns once the values are back and our copies of the crops are wiped.
  void protect_host(const NoiseKey& key, const uint8_t* crops, size_t faces, int8_t* values) const;

 private:
  struct Staging;

  int device_;
  Layout layout_;
  uint32_t count_, slices_ = 0;
  Sampler sampler_;
  std::shared_ptr<void> gain_, offset_, tiles_, slots_, taps_, sent_;
  std::shared_ptr<Staging> staging_;
};

}  // namespace privface::cuda
