// From a camera frame and five landmarks to the 112x112 RGB crop.
#pragma once

#include <cstddef>
#include <cstdint>

namespace privface {

enum class PixelFormat { kRgb, kBgr, kRgba, kNv21 };

struct Frame {
  const uint8_t* pixels;
  int width, height;
  ptrdiff_t stride;  // bytes from one row to the next
  PixelFormat format;
};

// Source pixels for each crop pixel, below which a face has too little detail to match: about 12 pixels
// between the eyes.
constexpr double kMinFaceScale = 1.0 / 3;

// `landmarks` holds x and y of the eyes, the nose tip and the mouth's corners, each pair from the left of
// the upright face as seen, with pixel centres at integers. Pixels outside the frame repeat its edge.
// Returns false, and writes nothing, for a face that is too small.
[[nodiscard]] bool align(const Frame& frame, const float landmarks[10], uint8_t* crop);

}  // namespace privface
