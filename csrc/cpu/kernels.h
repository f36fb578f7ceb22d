// What each instruction set provides: single-threaded pieces that cpu/protect.cpp spreads over threads.
#pragma once

#include "core/mechanism.h"
#include "cpu/targets.h"

namespace privface {

// A dctdp face splits into parts, one for each plane and horizontal frequency. A compact face is one part.
constexpr int part_count(Layout layout) { return layout == Layout::kCompact ? 1 : 24; }

// One thread's working memory; it stays in the core's cache.
struct alignas(64) Scratch {
  const uint8_t* crop = nullptr;  // whose colour plane `plane` is in `pixels`
  int plane = 0;
  alignas(64) float pixels[16 + kPixels + 16];
  float rows[kSide + kPixels + kSide];
  float coefficients[whole_groups(coefficient_count(Layout::kCompact)) + kLine];
  float lines[(kBlocks * kColumns + 1) * 8 * kLine];
};

struct Kernels {
  // `out` points at the face's output, not the part's.
  void (*transform)(Layout, const uint8_t* crop, int part, Scratch&, float* out);
  void (*protect)(const MechanismView&, const NoiseKey&, uint64_t face, const uint8_t* crop, int part,
                  Scratch&, int8_t* out);
  // The random words of a face's first `groups` groups of coefficients.
  void (*random_words)(const NoiseKey&, uint64_t face, size_t groups, uint32_t* out);
  // Adds to counts[output + 128] for each of the 2^24 words whose top byte is `top`.
  void (*count_outputs)(Sampler, int value, uint32_t top, uint64_t* counts);
};

const Kernels& active_kernels();

}  // namespace privface
