// The part of a profile that the kernels need, checked and laid out for them.
#pragma once

#include <string_view>
#include <vector>

#include "maths/chacha20.h"
#include "maths/dct.h"
#include "maths/noise.h"

namespace privface {

constexpr int kMaxSpan = 224;           // leaves room for noise at both ends of an int8
constexpr double kMinRate = 1.0 / 256;  // epsilon for one grid step
constexpr double kMinRange = 1e-9;
constexpr double kMaxBound = 4096;  // no coefficient of a uint8 crop comes near it

// Compact layout: a kept coefficient's place in the DCT of its row of blocks, and in the packet.
struct Pick {
  uint16_t source;  // (plane * 64 + 8 u + v) * 16 + block
  uint16_t target;
};

// Plain pointers, so that a kernel on any device can take it by value.
struct MechanismView {
  Layout layout;
  uint32_t count;  // values in a packet
  Sampler sampler;
  const float* gain;    // padded with zeros to whole groups
  const float* offset;  // likewise
  const Pick* picks;    // by row of blocks
  uint32_t row_start[kBlocks + 1];
  uint32_t wanted[kBlocks];  // bit plane * 8 + v: whether the row keeps anything there
};

PRIVFACE_INLINE constexpr size_t whole_groups(size_t count) { return (count + kGroup - 1) / kGroup * kGroup; }

Sampler make_sampler(double step_epsilon);

class Mechanism {
 public:
  // Reads the first section of a profile. The noise follows from the epsilon and the spans found there,
  // so no file can state one guarantee and deliver another.
  explicit Mechanism(std::string_view profile);
  Mechanism(const Mechanism&) = delete;
  Mechanism& operator=(const Mechanism&) = delete;

  const MechanismView& view() const { return view_; }
  double epsilon_total() const { return epsilon_total_; }
  size_t section_size() const { return section_size_; }

 private:
  MechanismView view_{};
  double epsilon_total_;
  size_t section_size_;
  std::vector<float> parameters_;
  std::vector<Pick> picks_;
};

}  // namespace privface
