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

// Compact layout: where a coefficient lies. `column` is plane * 8 + v.
struct Position {
  PRIVFACE_INLINE explicit Position(uint32_t index) {
    const int channel = int(index) / (kBlocks * kBlocks), frequency = channel + channel / 63 + 1;
    column = frequency / 64 * 8 + frequency % 8, u = frequency / 8 % 8;
    row = int(index) / kBlocks % kBlocks, block = int(index) % kBlocks;
  }
  int column, u, row, block;
};

// The CPU transforms a face into lines, each of one frequency along a row of blocks. It makes only the lines
// that are needed, by row, then column, then u.
constexpr int kLine = 16;  // floats, of which kBlocks are used
constexpr int kColumns = 24;

// Kept coefficients that are neighbours both in a line and in the packet.
struct Run {
  uint16_t source;  // among the lines
  uint16_t target;
};

// Plain pointers, so that a kernel on any device can take it by value.
struct MechanismView {
  Layout layout;
  uint32_t count;  // values in a packet
  Sampler sampler;
  const float* gain;     // padded with zeros to whole groups
  const float* offset;   // likewise
  const uint16_t* kept;  // compact: the index of each value's coefficient
  const Run* runs;       // in the packet's order
  uint32_t run_count;
  uint8_t heights[kBlocks][kColumns];  // lines in each column of each row: its highest kept u, plus 1
  bool sent[kChannels];                // dctdp: whether any of a channel's coefficients has a span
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
  std::vector<uint16_t> kept_;
  std::vector<Run> runs_;
};

}  // namespace privface
