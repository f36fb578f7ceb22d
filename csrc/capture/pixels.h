// The inner loops of resampling and levelling, compiled for each instruction set. All give the same bits.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/targets.h"
#include "maths/lanes.h"

namespace privface {

// A pixel's channels in the 16-bit fields of one integer, which then blends them together. From the lowest
// field: the first channel, the third, the second, and one to ignore.
using Fields = uint64_t;
constexpr Fields kOnes = 0x0001000100010001;

// `Words` is Fields, or a vector of them.
template <class Words>
PRIVFACE_INLINE Words spread(Words bytes) {
  return (bytes & 0x00ff00ff) | (bytes << 24 & 0x00ff00ff00000000);
}

// Bilinear samples on a line, of pixels with 3 or 4 bytes. Eight bytes can be read at each, and below it.
struct Line {
  static constexpr int kMaxCount = 128, kMaxStep = 128 << 16;  // so that positions fit an int32
  static constexpr int kGroup = 8;                             // the count is a multiple of it
  const uint8_t *pixel, *below;                                // to the first sample's upper and lower left
  int32_t stride, pixel_bytes;
  int32_t x, y, dx, dy;  // from that pixel, with 16 fraction bits
  int count;
};

// From Y, U and V as they are stored to R, G and B.
struct YuvToRgb {
  float black, luma_gain, red_v, green_u, green_v, blue_u;
};

// What levelling makes of a value.
struct Levelling {
  static constexpr float kBrightness = 128;  // the median of well-lit faces
  float gain, mean;

  PRIVFACE_INLINE uint8_t operator()(uint8_t value) const {
    const int levelled = int(kBrightness + gain * (float(value) - mean) + 0.5f);
    return uint8_t(clamp(levelled, 0, 255));
  }
};

struct PixelLoops {
  // Adds each sample, scaled by 16, to its sum.
  void (*add_line)(const Line&, Fields* sums);
  // `unit` takes a field to grey levels, with 20 fraction bits.
  void (*store_rgb)(const Fields* sums, int count, uint32_t unit, bool reversed, uint8_t* rgb);
  void (*store_yuv)(const Fields* sums, int count, uint32_t unit, YuvToRgb, uint8_t* rgb);
  // Writes Y, U, V and a zero for each of 2 * `pairs` pixels. `step` is the bytes between samples of U, or V.
  void (*pack_yuv)(const uint8_t* y, const uint8_t* u, const uint8_t* v, int step, int pairs, uint32_t* out);
  void (*greys)(const uint8_t* rgb, size_t count, uint8_t* greys);
  void (*level)(Levelling, uint8_t* values, size_t count);
};

const PixelLoops& pixel_loops();  // of the active target

}  // namespace privface
